package machineconfig

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	plainNode = "version: v1alpha1\nmachine: {type: controlplane, token: a.b, install: {disk: /dev/sda}}\ncluster: {controlPlane: {endpoint: 'https://a.example:6443'}}\n"
	v1        = "apiVersion: v1alpha1\nkind: "
)

// looselySpelt are patches as people write them, and not as Talos stores them.
var looselySpelt = []string{
	`machine: {files: [{op: create, path: /etc/cri/conf.d/20-customization.part, content: "# x"}]}`,
	`machine: {files: [{op: append, path: /etc/hosts, content: a}, {op: append, path: /etc/hosts, content: b, permissions: 420}]}`,
	`machine: {files: [{op: create, path: /etc/cri/conf.d/20-customization.part, content: "# y", permissions: 0644}]}`,
	`machine: {network: {interfaces: [{interface: eth0, dhcp: yes, mtu: 0, routes: [{gateway: 10.0.0.1, metric: 0}]}]}}`,
	`machine: {network: {interfaces: [{interface: eth0, vlans: [{vlanId: 7, routes: [{network: 10.7.0.0/16}]}]}]}}`,
	`machine: {network: {interfaces: [{deviceSelector: {physical: true}, bond: {mode: 802.3ad, miimon: 0x64}}]}}`,
	`machine: {network: {extraHostEntries: [{ip: 10.0.0.2, aliases: [a]}], kubespan: {enabled: on, mtu: 1_400}}}`,
	`machine: {disks: [{device: /dev/sdb, partitions: [{mountpoint: /var/mnt/a, size: 1000MB}, {mountpoint: /var/mnt/b}]}]}`,
	`machine: {install: {diskSelector: {size: ">= 100GB"}, wipe: no}, time: {bootTimeout: 90s}}`,
	`machine: {systemDiskEncryption: {state: {provider: luks2, keys: [{nodeID: {}}]}}}`,
	`machine: {registries: {config: {a.example: {auth: {username: 1, password: 2.50}, tls: {insecureSkipVerify: yes}}}}}`,
	`machine: {sysctls: {a: 1, b: 1.30, c: 010}, nodeLabels: {d: true}, kubelet: {extraConfig: {maxPods: 0xff, ratio: 1.50}}}`,
	`machine: {kubelet: {extraMounts: [{destination: /var/a, source: /var/a, uidMappings: [{size: 1}]}], extraArgs: {v: "2"}}}`,
	`machine: {logging: {destinations: [{endpoint: "tcp://a.example:1"}]}, kernel: {modules: [{name: nbd}]}}`,
	`cluster: {apiServer: {extraVolumes: [{hostPath: /a, mountPath: /a, readonly: false}], resources: {requests: {cpu: 1}}}}`,
	`cluster: {adminKubeconfig: {certLifetime: 600s}, discovery: {enabled: true}, inlineManifests: [{name: a}]}`,
	v1 + "UserVolumeConfig\nname: a\nprovisioning: {diskSelector: {match: \"disk.transport=='nvme'\"}, minSize: 1024MiB}",
	v1 + "NetworkRuleConfig\nname: a\nportSelector: {ports: [80-80, 443], protocol: tcp}\ningress: [{subnet: 'FD00:0::/8'}]",
	v1 + "LinkConfig\nname: eth1\naddresses: [{address: 'FD00:0::1/64'}]\nroutes: [{gateway: 'fd00:0::2', metric: 0}]",
	v1 + "ResolverConfig\nnameservers: [{address: '2001:DB8:0::1'}]",
	v1 + "WatchdogTimerConfig\ndevice: /dev/watchdog0\ntimeout: 120s",
	v1 + "ExtensionServiceConfig\nname: a\nconfigFiles: [{mountPath: /a}]",
}

func TestAPatchThatTalosHasAppliedIsNoChange(t *testing.T) {
	check := func(texts ...string) {
		t.Helper()
		theirs, err := configpatcher.LoadPatches(texts)
		require.NoError(t, err)
		applied, err := configpatcher.Apply(configpatcher.WithBytes([]byte(plainNode)), theirs)
		require.NoError(t, err)
		stored, err := applied.Bytes()
		require.NoError(t, err)

		live := parse(t, string(stored))
		wanted, err := live.Settled(patches(t, texts...))
		require.NoError(t, err)
		require.Empty(t, lines(Compare(live, wanted)), "%s\nover\n%s", texts, stored)
		require.Empty(t, Replaced(live, wanted))
	}
	for _, text := range looselySpelt {
		check(text)
		rendered, err := parse(t, plainNode).Patched(patches(t, text))
		require.NoError(t, err)
		require.NotEmpty(t, Compare(parse(t, plainNode), rendered), text)
	}
	check(`[{op: add, path: /machine/files, value: [{op: append, path: /etc/a, content: a}]}, {op: add, path: /machine/files/-, value: {op: append, path: /etc/a, content: b}}]`)
	for seed := range uint64(100) {
		var texts []string
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(looselySpelt))[:6] {
			texts = append(texts, looselySpelt[i])
		}
		check(texts...)
	}
}

func TestADefaultIsNoChange(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     []string
	}{
		{"cluster: {proxy: {disabled: false}, network: {dnsDomain: cluster.local}}", "cluster: {}", nil},
		{"{kind: KubeProxyConfig}", "{kind: KubeProxyConfig, enabled: true}", nil},
		{"debug: true", "debug: false", []string{"~ debug: true -> false"}},
		{"cluster: {proxy: {disabled: true}}", "cluster: {}", []string{"- cluster.proxy.disabled: true"}},
		{"{kind: KubeProxyConfig}", "{kind: KubeProxyConfig, enabled: false}", []string{"+ KubeProxyConfig.enabled: false"}},
	} {
		assert.Equal(t, c.want, lines(Compare(parse(t, c.from), parse(t, c.to))), c.from)
	}
}

func TestTheSameDiskInOtherWords(t *testing.T) {
	for _, c := range []struct {
		install, match string
		same           bool
	}{
		{"diskSelector: {model: X}", `disk.model == "X"`, true},
		{"diskSelector: {model: X}", `"X"==disk.model && !disk.readonly && disk.transport != ""`, true},
		{"diskSelector: {model: X}", `disk.model == "Y"`, false},
		{"diskSelector: {model: X}", `disk.model == "X" || disk.rotational`, false},
		{"diskSelector: {model: 'WD*'}", `glob('WD*', disk.model)`, true},
		{"diskSelector: {model: 'WD*'}", `disk.model == 'WD*'`, false},
		{"diskSelector: {size: '>= 100GB', type: nvme, busPath: /a}", `disk.transport == "nvme" && (100u * GB <= disk.size) && disk.bus_path == "/a"`, true},
		{"diskSelector: {size: '>= 100GB'}", `disk.size >= 100u * GiB`, false},
		{"diskSelector: {type: ssd}, disk: /dev/sda", `!disk.rotational`, true},
		{"disk: /dev/sda", `disk.dev_path == '/dev/sda'`, true},
		{"disk: /dev/disk/by-id/a", `"/dev/disk/by-id/a" in disk.symlinks`, true},
		{"disk: /dev/sda", `system_disk`, true},
		{"disk: /dev/sda", `disk.dev_path == "/dev/sdb"`, false},
	} {
		from := parse(t, "machine: {install: {"+c.install+"}}")
		to := parse(t, fmt.Sprintf("machine: {}\n--- {kind: UnattendedInstallConfig, provisioning: {wipe: false, diskSelector: {match: %q}}}", c.match))
		assert.Equal(t, c.same, len(Replaced(from, to)) == 0, "%s and %s", c.install, c.match)
		assert.Equal(t, c.same, len(dropped(from, to)) == 0, "%s and %s", c.install, c.match)
	}
}

func TestPatchingGrowsInStepWithItsInput(t *testing.T) {
	// Allocations stand for the work, since they do not depend on how busy the machine is.
	work := func(n int) float64 {
		var names, settings []string
		for i := range n {
			names, settings = append(names, fmt.Sprintf("n%d.example", i)), append(settings, fmt.Sprintf("k%d: a", i))
		}
		patch := patches(t, fmt.Sprintf("machine: {certSANs: [%s], sysctls: {%s}}", strings.Join(names, ", "), strings.Join(settings, ", ")))
		live := parse(t, "machine:\n  certSANs: [a]\n  sysctls:\n    a: b\n")
		return testing.AllocsPerRun(1, func() {
			wanted, err := live.Settled(patch)
			require.NoError(t, err)
			require.Len(t, Paths(Compare(live, wanted)), n+1)
		})
	}
	assert.Less(t, work(2000)/work(500), 5.0)
}

func TestLimitsHoldAfterExpansion(t *testing.T) {
	began := time.Now()
	aliases := "{kind: A, name: n%d, a: &a [" + strings.Repeat("x, ", 40) + "], b: &b [" + strings.Repeat("*a, ", 40) + "], c: [" + strings.Repeat("*b, ", 40) + "]}\n---\n"
	var documents string
	for i := range 1000 {
		documents += fmt.Sprintf(aliases, i)
	}
	_, err := ParsePatch("patch", []byte(documents))
	require.ErrorContains(t, err, "larger than 200000 values")

	var doubling []string
	for i := range 60 {
		doubling = append(doubling, fmt.Sprintf("{op: copy, from: /machine, path: /machine/k%d}", i))
	}
	_, err = parse(t, plainNode).Patched(patches(t, "["+strings.Join(doubling, ",")+"]"))
	require.ErrorContains(t, err, "larger than 200000 values")
	assert.Less(t, time.Since(began), time.Minute)
}
