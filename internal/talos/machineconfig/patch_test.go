package machineconfig

import (
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func patches(t testing.TB, texts ...string) []Patch {
	t.Helper()
	var all []Patch
	for _, text := range texts {
		patch, err := ParsePatch("patch.yaml", []byte(text))
		require.NoError(t, err)
		all = append(all, patch)
	}
	return all
}

func lines(changes []Change) []string {
	var all []string
	for _, change := range changes {
		all = append(all, change.String())
	}
	return all
}

const patchBase = `version: v1alpha1
machine:
  type: controlplane # the role
  token: abc.def
  certSANs: [a.example, b.example]
  kubelet:
    extraArgs: {v: "2"}
    extraConfig: {maxPods: 110, featureGates: {A: true}}
  network:
    interfaces:
      - interface: eth0
        addresses: [10.0.0.2/24]
        vlans: [{vlanId: 7, dhcp: true}]
      - deviceSelector: {driver: igb}
        mtu: 1500
  files:
    - {path: /var/a, op: create, permissions: 0o644, content: one}

  # Kernel parameters.
  sysctls:
    vm.swappiness: "1"
cluster:
  network:
    podSubnets: [10.244.0.0/16]
  apiServer:
    admissionControl:
      - name: PodSecurity
        configuration: {exemptions: {namespaces: [kube-system]}}
    auditPolicy: {kind: Policy, rules: [{level: Metadata}]}
`

const patchDocuments = `---
apiVersion: v1alpha1
kind: ExtensionServiceConfig
name: nut
configFiles: [{mountPath: /a, content: one}]
environment: [A=1]
---
apiVersion: v1alpha1
kind: NetworkRuleConfig
name: kubelet
portSelector: {ports: [10250], protocol: tcp}
ingress: [{subnet: 10.0.0.0/8}]
`

// Talos's own patcher is the reference for the first application. The second must change nothing.
func TestPatchesMeanWhatTheyMeanToTalos(t *testing.T) {
	const header = "apiVersion: v1alpha1\nkind: "
	for name, c := range map[string]struct{ documents, patch string }{
		"maps":            {patchDocuments, "machine: {sysctls: {vm.swappiness: 10, fs.file-max: 1}, kubelet: {extraConfig: {featureGates: {B: false}}}}"},
		"lists append":    {patchDocuments, "machine: {certSANs: [c.example], files: [{path: /var/b, op: create, permissions: 420, content: two}]}"},
		"a word twice":    {"", "machine: {kubelet: {extraConfig: {args: [-v, a, -v, b]}}}"},
		"empty values":    {"", `machine: {type: "", token: "", certSANs: [], kubelet: null, sysctls: {}}`},
		"replaced":        {"", "cluster: {network: {podSubnets: [10.0.0.0/16]}, apiServer: {auditPolicy: {rules: [{level: None}]}}}"},
		"interfaces":      {"", "machine: {network: {interfaces: [{interface: eth0, addresses: [10.0.0.3/24], vlans: [{vlanId: 7, mtu: 1400}]}, {deviceSelector: {driver: igb}, mtu: 9000}, {interface: eth1, dhcp: true}]}}"},
		"admission":       {"", "cluster: {apiServer: {admissionControl: [{name: PodSecurity, configuration: {exemptions: {namespaces: [longhorn]}}}]}}"},
		"repeated flag":   {"", "machine: {kubelet: {extraArgs: {v: [a, b]}}}"},
		"delete a field":  {patchDocuments, "machine: {kubelet: {extraArgs: {$patch: delete}}, sysctls: {vm.swappiness: {$patch: delete}}}"},
		"delete an item":  {"", "machine: {network: {interfaces: [{interface: eth0, $patch: delete}]}}"},
		"new document":    {patchDocuments, header + "HostnameConfig\nhostname: a\n---\nmachine: {nodeLabels: {a: \"\"}}"},
		"merged document": {patchDocuments, header + "ExtensionServiceConfig\nname: nut\nconfigFiles: [{mountPath: /a, content: two}]\nenvironment: [B=2]"},
		"firewall":        {patchDocuments, header + "NetworkRuleConfig\nname: kubelet\nportSelector: {ports: [1]}\ningress: [{subnet: 10.1.0.0/16}]"},
		"delete document": {patchDocuments, header + "NetworkRuleConfig\nname: kubelet\n$patch: delete"},
		"JSON add":        {"", `[{"op": "add", "path": "/machine/certSANs/-", "value": "c.example"}, {"op": "add", "path": "/machine/certSANs/0", "value": "z.example"}]`},
		"JSON escapes":    {"", "- {op: add, path: /machine/nodeLabels, value: {}}\n- {op: add, path: /machine/nodeLabels/a.example~1b, value: c}"},
		"JSON replace":    {"", "- {op: test, path: /machine/type, value: controlplane}\n- {op: replace, path: /machine/network/interfaces/1/mtu, value: 9000}"},
		"JSON remove":     {"", "- {op: remove, path: /cluster/apiServer/admissionControl}\n- {op: remove, path: /machine/certSANs/1}"},
		"JSON move, copy": {"", "- {op: move, from: /machine/sysctls, path: /machine/sysfs}\n- {op: copy, from: /machine/certSANs, path: /cluster/apiServer/certSANs}"},
	} {
		t.Run(name, func(t *testing.T) {
			reference, err := configpatcher.LoadPatch([]byte(c.patch))
			require.NoError(t, err)
			output, err := configpatcher.Apply(configpatcher.WithBytes([]byte(patchBase+c.documents)), []configpatcher.Patch{reference})
			require.NoError(t, err)
			want, err := output.Bytes()
			require.NoError(t, err)

			once, err := parse(t, patchBase+c.documents).Settled(patches(t, c.patch))
			require.NoError(t, err)
			assert.Empty(t, lines(Compare(parse(t, string(want)), once)))

			twice, err := once.Patched(patches(t, c.patch))
			require.NoError(t, err)
			assert.Equal(t, string(once.Bytes()), string(twice.Bytes()))
		})
	}
}

func TestPatchesOverALiveConfig(t *testing.T) {
	for name, c := range map[string]struct{ patches, want []string }{
		"an edited file takes the place of the old one": {
			[]string{"machine: {files: [{path: /var/a, op: create, permissions: 420, content: two}]}"},
			[]string{"~ machine.files[/var/a].content: (hidden)"},
		},
		"what is there in another spelling stays": {
			[]string{`machine: {files: [{content: "one", permissions: 420, op: create, path: /var/a}], certSANs: ["b.example"]}`}, nil,
		},
		"what is gone need not be deleted": {
			[]string{
				"machine: {udev: {rules: {$patch: delete}}, disks: [{device: /dev/b, $patch: delete}]}",
				"{kind: HostnameConfig, $patch: delete}", "{kind: ResolverConfig, hostDNS: {$patch: delete}}", "[{op: remove, path: /machine/time}]",
			}, nil,
		},
		"talhelper's doubled dollar": {
			[]string{"machine: {sysctls: {$$patch: delete}}"}, []string{"- machine.sysctls.vm.swappiness: 1"},
		},
		"JSON6902 on several documents, into a missing section": {
			[]string{"[{op: add, path: /machine/time/servers/-, value: ntp.example}]"}, []string{"+ machine.time.servers[]: ntp.example"},
		},
		"the last patch wins": {
			[]string{"machine: {sysctls: {vm.swappiness: 5}}", "machine: {sysctls: {vm.swappiness: 9}}"},
			[]string{"~ machine.sysctls.vm.swappiness: 1 -> 9"},
		},
		"a list is deleted and written anew": {
			[]string{"machine: {certSANs: {$patch: delete}}", "machine: {certSANs: [b.example]}"}, []string{"- machine.certSANs[0]: a.example"},
		},
		"an unknown document": {
			[]string{"{apiVersion: v9, kind: FutureConfig, list: [a]}", "{apiVersion: v9, kind: FutureConfig, list: [b]}"},
			[]string{"+ FutureConfig.list: (hidden)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			live := parse(t, patchBase+patchDocuments)
			patched, err := live.Settled(patches(t, c.patches...))
			require.NoError(t, err)
			assert.Equal(t, c.want, lines(Compare(live, patched)))
		})
	}
}

func TestPatchKeepsTheTextAroundIt(t *testing.T) {
	patched, err := parse(t, `# Node one.
machine:
  type: 'worker' # the role
  time:
    servers: [a]

  # Kernel parameters.
  sysctls:
    a: "1"

  # examples follow
--- # unknown to hop
kind:   FutureConfig
---
kind: HostnameConfig
`).Patched(patches(t, "machine:\n  time: {$patch: delete}\n  sysctls:\n    b: \"2\"\n--- {kind: HostnameConfig, $patch: delete}\n---\nkind: ZswapConfig\n"))
	require.NoError(t, err)
	assert.Equal(t, `# Node one.
machine:
  type: 'worker' # the role

  # Kernel parameters.
  sysctls:
    a: "1"
    b: "2"

  # examples follow
--- # unknown to hop
kind:   FutureConfig
---
kind: ZswapConfig
`, string(patched.Bytes()))
}

func TestBadPatches(t *testing.T) {
	for text, want := range map[string]string{
		"machine:\n  token: a: MARKER":                    "patch.yaml: line 2: mapping values are not allowed in this context",
		"MARKER":                                          "patch.yaml: line 1: a patch must be a part of a machine config, or a list of JSON6902 operations",
		"machine:\n  time: {$patch: replace}":             "patch.yaml: line 2: the only directive that Talos knows is `$patch: delete`",
		"machine:\n  files:\n    - $patch: delete":        "patch.yaml: line 3: `$patch: delete` in a list needs a field that names the item",
		"$patch: delete":                                  "patch.yaml: line 1: `$patch: delete` needs the apiVersion and kind of the document to delete",
		"apiVersion: v1alpha1\nauto: stable":              "patch.yaml: line 1: this document has an apiVersion and no kind",
		"- {op: ad, path: /a, value: MARKER}":             `patch.yaml: line 1: unknown op "ad"; did you mean "add"?`,
		"- {op: add, path: machine.a, value: MARKER}":     "patch.yaml: line 1: `path` must start with a slash, as in /machine/sysctls",
		"- {op: add, path: /a}":                           "patch.yaml: line 1: op add needs a `value`",
		"- {op: remove, path: /a}\n---\nmachine: {}":      "patch.yaml: it mixes JSON6902 operations with a merge patch; give each a patch of its own",
		"\n- {op: replace, path: /a, value: MARKER}":      "patch.yaml: line 2: the config has no /a to replace; use op add",
		"- {op: test, path: /machine/token, value: MARK}": "patch.yaml: line 1: the test of /machine/token failed",
		"- {op: add, path: /machine/files/5, value: a}":   "patch.yaml: line 1: the list /machine/files has no position 5",
		"- {op: remove, path: /machine/certSANs/0}": "the patches would change machine.certSANs again on every run; " +
			"address a list's item by name with `$patch: delete`, or replace the whole list, and not by position",
	} {
		patch, err := ParsePatch("patch.yaml", []byte(text))
		if err == nil {
			_, err = parse(t, patchBase).Settled([]Patch{patch})
		}
		assert.EqualError(t, err, want, text)
	}
}
