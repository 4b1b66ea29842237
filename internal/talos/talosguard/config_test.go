package talosguard

import (
	"encoding/base64"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

const configPEM = "-----BEGIN KEY-----\nMARKER\n-----END KEY-----\n"

var configLegacy = strings.ReplaceAll(`
machine:
  type: controlplane
  token: MARKER
  ca: {crt: PEM, key: PEM}
  install: {disk: /dev/sda, wipe: false}
  kubelet: {extraMounts: [{destination: /var/lib/longhorn}, {destination: /var/mnt}]}
  sysctls: {vm.swappiness: "1"}
  systemDiskEncryption: {state: {provider: luks2, keys: [{slot: 0, nodeID: {}}]}}
cluster:
  id: MARKER
  secret: MARKER
  token: MARKER
  secretboxEncryptionSecret: MARKER
  ca: {crt: PEM, key: PEM}
  aggregatorCA: {crt: PEM, key: PEM}
  serviceAccount: {key: PEM}
  etcd: {ca: {crt: PEM, key: PEM}}
  network: {cni: {name: none}, podSubnets: [10.244.0.0/16]}
  apiServer: {extraVolumes: [{mountPath: /audit}]}
--- {kind: UserVolumeConfig, name: data, encryption: {provider: luks2}}
`, "PEM", base64.StdEncoding.EncodeToString([]byte(configPEM)))

// configMoved is configLegacy's node in 1.14's documents.
var configMoved = strings.NewReplacer("B64", base64.StdEncoding.EncodeToString([]byte(configPEM)), "PEM", strconv.Quote(configPEM)).Replace(`
machine: {type: controlplane, token: MARKER, ca: {crt: B64, key: B64}}
cluster: {token: MARKER, etcd: {ca: {crt: B64, key: B64}}}
--- {kind: DiscoveryIdentityConfig, clusterID: MARKER, clusterSecret: MARKER}
--- {kind: KubeAPIServerCAConfig, issuingCA: {cert: PEM, key: PEM}}
--- {kind: KubeAggregatorCAConfig, issuingCA: {cert: PEM, key: PEM}}
--- {kind: KubeServiceAccountConfig, issuer: {privateKey: PEM}}
--- {kind: KubeEtcdEncryptionConfig, config: {resources: [{resources: [secrets], providers: [{secretbox: {keys: [{name: key2, secret: MARKER}]}}, {identity: {}}]}]}}
--- {kind: UnattendedInstallConfig, provisioning: {wipe: false, diskSelector: {match: 'disk.dev_path == "/dev/sda"'}}}
--- {kind: VolumeConfig, name: STATE, encryption: {provider: luks2, keys: [{slot: 0, nodeID: {}}]}}
`)

func configFrom(t *testing.T, text string, patches ...string) *machineconfig.Config {
	t.Helper()
	config, err := machineconfig.Parse([]byte(text))
	require.NoError(t, err)
	for _, text := range patches {
		patch, err := machineconfig.ParsePatch("patch", []byte(text))
		require.NoError(t, err)
		config, err = config.Patched([]machineconfig.Patch{patch})
		require.NoError(t, err)
	}
	return config
}

func configOnTwoNodes(t *testing.T, wanted *machineconfig.Config) []NodeConfig {
	live := configFrom(t, configLegacy)
	return []NodeConfig{{Node: "cp-1", Live: live, Wanted: wanted}, {Node: "cp-2", Live: live, Wanted: wanted}}
}

// configSaid is each finding's level and first line.
func configSaid(t *testing.T, findings []guard.Finding) string {
	var lines []string
	for _, finding := range findings {
		assert.NotEmpty(t, finding.Next)
		assert.NotContains(t, finding.String(), "MARKER")
		lines = append(lines, string(finding.Level)+" "+strings.TrimSuffix(finding.String(), "\n"+finding.Next))
	}
	return strings.Join(lines, "\n")
}

func TestConfigReinstall(t *testing.T) {
	const (
		disk       = ": The install disk of cp-1, cp-2 would change, and the next install would overwrite another disk."
		wipe       = ": The next install would wipe the disk of cp-1, cp-2."
		encryption = ": Disk encryption would change on cp-1, cp-2. A volume that no longer matches its config does not open until it is wiped."
		secret     = ": This secret or CA would be replaced on cp-1, cp-2, and what was issued with it would stop working."
		keys       = ": The keys that encrypt Secrets in etcd, or their names or order, would change on cp-1, cp-2. Stored Secrets would be unreadable."
	)
	for _, c := range []struct{ base, patch, want string }{
		{configLegacy, "machine: {type: init, sysctls: {a: b}, install: {extraKernelArgs: [quiet]}}", ""},
		{configLegacy, "{kind: UserVolumeConfig, name: more, encryption: {provider: luks2}}", ""},
		{configLegacy, "{kind: UserVolumeConfig, name: data, encryption: {allowDiscards: true}}", ""},
		{configMoved, "machine: {}", ""},

		{configLegacy, "machine: {install: {disk: /dev/sdb}}", "machine.install" + disk},
		{configLegacy, "machine: {install: {diskSelector: {type: nvme}}}", "machine.install" + disk},
		{configMoved, "{kind: UnattendedInstallConfig, provisioning: {diskSelector: {match: 'true'}}}", "UnattendedInstallConfig.provisioning.diskSelector" + disk},
		{configLegacy, "machine: {install: {wipe: true}}", "machine.install.wipe" + wipe},
		{configMoved, "{kind: UnattendedInstallConfig, provisioning: {wipe: {$patch: delete}}}", "UnattendedInstallConfig.provisioning.wipe" + wipe},
		{configLegacy, "machine: {systemDiskEncryption: {$patch: delete}}", "machine.systemDiskEncryption.state" + encryption},
		{configLegacy, "machine: {systemDiskEncryption: {state: {keys: [{slot: 0, tpm: {}}]}}}", "machine.systemDiskEncryption.state" + encryption},
		{configLegacy, "{kind: VolumeConfig, name: EPHEMERAL, encryption: {provider: luks2}}", "VolumeConfig/EPHEMERAL.encryption" + encryption},
		{configLegacy, "{kind: UserVolumeConfig, name: data, encryption: {$patch: delete}}", "UserVolumeConfig/data.encryption" + encryption},
		{configLegacy, "machine: {type: worker}", "machine.type: The role of cp-1, cp-2 would change, which takes a reset."},
		{configLegacy, "machine: {token: x, ca: {crt: x, key: x}}", "machine.token, machine.ca.crt, machine.ca.key" + secret},
		{configLegacy, "cluster: {id: x, secret: x, token: x}", "cluster.token, cluster.id, cluster.secret" + secret},
		{configLegacy, "cluster: {ca: {crt: eA==, key: x}, serviceAccount: {key: x}}", "cluster.ca.key, cluster.serviceAccount.key, cluster.ca.crt" + secret},
		{configLegacy, "cluster: {etcd: {ca: {$patch: delete}}, aggregatorCA: {key: x}}", "cluster.etcd.ca.crt, cluster.etcd.ca.key, cluster.aggregatorCA.key" + secret},
		{configMoved, "{kind: KubeServiceAccountConfig, issuer: {privateKey: x}}", "KubeServiceAccountConfig.issuer.privateKey" + secret},
		{configLegacy, "cluster: {secretboxEncryptionSecret: x}", "cluster.secretboxEncryptionSecret" + keys},
		{strings.Replace(configLegacy, "secretbox", "aescbc", 1), "machine: {}", "cluster.secretboxEncryptionSecret" + keys},
		{strings.Replace(configMoved, "key2", "key1", 1), "machine: {}", "KubeEtcdEncryptionConfig" + keys},
	} {
		if c.want != "" {
			c.want = "refuse [reinstall] " + c.want
		}
		assert.Equal(t, c.want, configSaid(t, ConfigReinstall(configOnTwoNodes(t, configFrom(t, c.base, c.patch)))), c.patch)
	}
}

func TestConfigDrops(t *testing.T) {
	for patch, subject := range map[string]string{
		"machine: {sysctls: {vm.swappiness: '2', a: b}}":                               "",
		"machine: {install: {wipe: {$patch: delete}}}":                                 "",
		"machine: {sysctls: {$patch: delete}}":                                         "machine.sysctls",
		"machine: {kubelet: {extraMounts: [{destination: /var/mnt, $patch: delete}]}}": "machine.kubelet.extraMounts[/var/mnt]",
		"cluster: {apiServer: {extraVolumes: {$patch: delete}, certSANs: [a]}}":        "cluster.apiServer.extraVolumes",
		"cluster: {apiServer: {extraVolumes: {$patch: delete}}}":                       "cluster.apiServer.extraVolumes",
		"{kind: UserVolumeConfig, name: data, $patch: delete}":                         "UserVolumeConfig/data",
	} {
		var want string
		if subject != "" {
			want = "block [config-dropped] " + subject + ": It is set on cp-1, cp-2 now, and would vanish."
		}
		assert.Equal(t, want, configSaid(t, ConfigDrops(configOnTwoNodes(t, configFrom(t, configLegacy, patch)))), patch)
	}
}

func TestConfigDropsNamesOnlyWhatTheNewFormatLoses(t *testing.T) {
	moved := configFrom(t, configMoved, "{kind: SysctlConfig, params: {vm.swappiness: 1}}", "{kind: KubeNetworkConfig, podSubnets: [10.244.0.0/16]}")
	var subjects []string
	for _, finding := range ConfigDrops(configOnTwoNodes(t, moved)) {
		subjects = append(subjects, finding.Subject)
	}
	assert.Equal(t, []string{
		"machine.kubelet.extraMounts", "cluster.apiServer.extraVolumes", "UserVolumeConfig/data",
	}, subjects)
}

func TestConfigDropsWhatSomeoneStaged(t *testing.T) {
	const staged, other = "machine: {env: {A: MARKER}}", "machine: {sysctls: {a: b}}"
	config := NodeConfig{Node: "cp-1", Live: configFrom(t, configLegacy), Staged: configFrom(t, configLegacy, staged)}

	config.Wanted = configFrom(t, configLegacy, other)
	assert.Equal(t, "block [config-dropped] cp-1: Someone staged a config for its next boot, and this hop would discard what that changes: machine.env.A.",
		configSaid(t, ConfigDrops([]NodeConfig{config})))

	config.Wanted = configFrom(t, configLegacy, other, staged)
	assert.Empty(t, ConfigDrops([]NodeConfig{config}))
}

func TestConfigRejections(t *testing.T) {
	const (
		newer    = "machine: {install: {grubUseUKICmdline: true}}\n--- {kind: HostnameConfig, auto: stable}"
		needs    = "machine.install.grubUseUKICmdline needs Talos 1.12; HostnameConfig needs Talos 1.12."
		contract = "Render the configs for the oldest Talos that runs: `talosctl gen config --talos-version v1.11`"
	)
	for name, c := range map[string]struct{ talos, live, wanted, answer, want, next string }{
		"accepted":       {talos: "1.11.0", wanted: "machine: {sysctls: {a: b}}"},
		"has it already": {talos: "1.12.6", live: newer, wanted: newer},
		"too new for the node": {
			talos: "1.11.0", wanted: newer, answer: "unknown keys found during decoding:\nmachine:\n  install:\n    grubUseUKICmdline: true\n",
			want: "Talos v1.11.0 on cp-1 rejects the config: unknown keys found during decoding: machine.install.grubUseUKICmdline.\n" + needs, next: contract,
		},
		"too new for another node": {
			talos: "1.12.6", wanted: newer,
			want: "The cluster still runs Talos v1.11.0, which would reject the config of cp-1: " + needs, next: contract,
		},
		"misspelt": {
			talos: "1.11.0", wanted: "machine: {tokn: MARKER}", answer: "unknown keys found during decoding:\nmachine:\n  tokn: MARKER\n",
			want: "Talos v1.11.0 on cp-1 rejects the config: unknown keys found during decoding: machine.tokn.", next: "Check the spelling. " + contract,
		},
		"invalid": {
			talos: "1.11.0", answer: `invalid token "MARKER"`,
			want: "Talos v1.11.0 on cp-1 rejects the config: invalid token (hidden).", next: "Correct the configs or patches.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			findings := ConfigRejections([]NodeConfig{{
				Node: "cp-1", Talos: version.MustParse(c.talos), Rejected: c.answer,
				Live: configFrom(t, configLegacy, c.live), Wanted: configFrom(t, configLegacy, c.wanted),
			}}, version.MustParse("1.11.0"))
			if c.want == "" {
				assert.Empty(t, findings)
				return
			}
			require.Equal(t, "refuse [config-rejected] "+c.want, configSaid(t, findings))
			assert.Contains(t, findings[0].Next, c.next)
		})
	}
}

func TestConfigHazards(t *testing.T) {
	const (
		isolation = "{kind: SecurityProfileConfig, workloadIsolation: true}"
		isolated  = "[config-hazard] SecurityProfileConfig.workloadIsolation: With workload isolation on cp-1, Longhorn cannot reach the host's iSCSI daemon, and its volumes do not attach."
		mark      = "machine: {sysctls: {net.ipv4.conf.all.src_valid_mark: 1}}"
		marked    = "[config-hazard] net.ipv4.conf.all.src_valid_mark: With this sysctl at 1 on cp-1, IPv4 lookups time out for pods under a Cilium DNS policy"
		hostDNS   = "machine: {features: {hostDNS: {enabled: true, forwardKubeDNSToHost: true}}}"
		flannel   = "cluster: {network: {cni: {name: flannel}}}"
	)
	policies := Exposure{Cilium: true, DNSPolicies: []string{"web/egress", "db/egress"}}
	for name, c := range map[string]struct {
		live, wanted string
		exposure     Exposure
		want         string
	}{
		"nothing to break":           {"", isolation + "\n---\n" + mark + "\n---\n" + hostDNS + "\n---\n" + flannel, Exposure{}, ""},
		"isolation with Longhorn":    {"", isolation, Exposure{Longhorn: true}, "block " + isolated},
		"isolation that is on":       {isolation, isolation, Exposure{Longhorn: true}, "warn " + isolated},
		"isolation turned off":       {isolation, "", Exposure{Longhorn: true}, ""},
		"the mark with DNS policies": {"", mark, policies, "block " + marked + ": web/egress, and 1 more."},
		"the mark with none":         {"", mark, Exposure{Cilium: true}, "warn " + marked + ". There is no such policy yet."},
		"the mark at 0":              {mark, strings.Replace(mark, ": 1", ": 0", 1), policies, ""},
		"host DNS": {"", hostDNS, Exposure{BPFHostRouting: true}, "block [config-hazard] hostDNS.forwardKubeDNSToHost: " +
			"CoreDNS on cp-1 forwards to the host's resolver, which Cilium's BPF host routing cannot reach: external names time out."},
		"a second CNI":    {"", flannel, policies, "block [config-hazard] flannel: The config of cp-1 would have Talos deploy Flannel beside Cilium."},
		"one more subnet": {"", "cluster: {network: {podSubnets: [10.244.0.0/16, 'fd00::/56']}}", Exposure{}, ""},
		"another subnet": {"", "cluster: {network: {podSubnets: [10.0.0.0/16]}}", Exposure{}, "block [config-hazard] 10.244.0.0/16: " +
			"Pods or Services have their addresses from this subnet, and the config of cp-1 would no longer list it."},
	} {
		t.Run(name, func(t *testing.T) {
			config := NodeConfig{Node: "cp-1", Live: configFrom(t, configLegacy, c.live), Wanted: configFrom(t, configLegacy, c.wanted)}
			assert.Equal(t, c.want, configSaid(t, ConfigHazards([]NodeConfig{config}, c.exposure)))
		})
	}
}
