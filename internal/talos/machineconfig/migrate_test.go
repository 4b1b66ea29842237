package machineconfig

import (
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	talosgenerate "github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// migrate names the files a, b and so on, and requires that a second run changes nothing.
func migrate(t *testing.T, options MigrateOptions, texts ...string) []Migrated {
	t.Helper()
	var files []File
	for i, text := range texts {
		files = append(files, File{string(rune('a' + i)), []byte(text)})
	}
	first, err := Migrate(files, options)
	require.NoError(t, err)
	for i := range files {
		files[i] = first[i].File
	}
	second, err := Migrate(files, options)
	require.NoError(t, err)
	for i := range files {
		require.Equal(t, string(first[i].Text), string(second[i].Text), "the second run")
	}
	return first
}

func generated(t *testing.T, contract *config.VersionContract, role machine.Type) string {
	t.Helper()
	input, err := talosgenerate.NewInput("c", "https://10.0.0.1:6443", "1.35.2", talosgenerate.WithVersionContract(contract),
		talosgenerate.WithInstallDisk("/dev/sda"), talosgenerate.WithInstallImage("a.example/installer:v1.13.9"))
	require.NoError(t, err)
	provider, err := input.Config(role)
	require.NoError(t, err)
	raw, err := provider.EncodeBytes(encoder.WithComments(encoder.CommentsAll))
	require.NoError(t, err)
	return string(raw)
}

func commentsOf(c *Config) (texts []string) {
	for _, comment := range newSource(c.raw).comments(c.documents) {
		texts = append(texts, comment.text)
	}
	return texts
}

func TestGeneratedConfigsMigrate(t *testing.T) {
	for _, role := range []machine.Type{machine.TypeControlPlane, machine.TypeWorker} {
		for contract, kept := range map[*config.VersionContract][]Kept{
			config.TalosVersion1_11: {{"machine.install", "UnattendedInstallConfig acts as if machine.install.grubUseUKICmdline were true; set that first"}},
			config.TalosVersion1_13: nil,
		} {
			t.Run(role.String()+" "+contract.String(), func(t *testing.T) {
				text := generated(t, contract, role)
				got := migrate(t, MigrateOptions{}, text)[0]
				before, after := parse(t, text), parse(t, string(got.Text))
				assert.Equal(t, kept, got.Kept)
				assert.Empty(t, differences(before, after))
				assert.Empty(t, after.Flaws(Host{}))
				assert.ElementsMatch(t, commentsOf(before), commentsOf(after))
				assert.Subset(t, got.Moved, []string{"machine.kubelet", "cluster.network", "cluster.ca", "cluster.discovery"})
				for _, kind := range []string{"KubeAPIServerConfig", "KubeFlannelCNIConfig", "KubeNodeConfig", "KubeEtcdEncryptionConfig"} {
					assert.Equal(t, role == machine.TypeControlPlane, after.tree(kind) != nil, kind)
				}
				// The library in hop is 1.13's, so it can read only what that has.
				for _, doc := range after.documents {
					if len((&Config{documents: []document{doc}}).NewerThan(talos(13))) == 0 {
						_, err := configloader.NewFromBytes([]byte(encode(doc.tree)))
						assert.NoError(t, err, doc.id)
					}
				}
			})
		}
	}
}

func TestEverySectionOfTheTableMigrates(t *testing.T) {
	text := strings.NewReplacer(
		"  type: controlplane\n", "  type: controlplane\n  token: a\n",
		`deviceSelector: {hardwareAddr: "AA:BB:CC:00:00:01"}`, "interface: eth0",
		"  apiServer:\n", "  apiServer:\n    image: a.example/a:v1\n",
		"podSubnets:", "serviceSubnets: [10.96.0.0/12], podSubnets:",
	).Replace(wholeLegacy)
	got := migrate(t, MigrateOptions{Links: true}, text)[0]
	assert.Empty(t, got.Kept)
	after := parse(t, string(got.Text))
	assert.Equal(t, "{version: v1alpha1, debug: false, machine: {type: controlplane, token: a, features: {rbac: true, apidCheckExtKeyUsage: true}}}", flow(after.tree("")))
	assert.Empty(t, differences(parse(t, text), after))
	assert.Equal(t, `glob("X", disk.model) && disk.transport != "" && !disk.readonly && !disk.cdrom`, after.text(at("UnattendedInstallConfig", "provisioning", "diskSelector", "match")))

	assert.Equal(t, []Kept{{interfaces, "a link document turns DHCP off on every link that has none; pass --links if the node uses no other link"}},
		migrate(t, MigrateOptions{}, text)[0].Kept)
}

const head = "apiVersion: v1alpha1\nkind: "

func TestPatchesMigrate(t *testing.T) {
	for name, c := range map[string]struct{ patch, want string }{
		"comments follow their values": {
			"# the file\n---\nmachine:\n  certSANs: [a] # stays\n  # tuning\n  sysctls: # all\n    # why a\n    a: '#1' # one\n    b: 2\n    # c: 3\n",
			"# the file\n---\nmachine:\n  certSANs: [a] # stays\n---\n# tuning\n# all\n# why a\n" + head + "SysctlConfig\nparams:\n  a: '#1' # one\n  # c: 3\n  b: 2\n",
		},
		"a # in a text is no comment": {
			"cluster:\n  inlineManifests:\n    - name: a # mine\n      contents: | # text\n        # inside\n        b: c\n",
			"# mine\n" + head + "KubeInlineManifestConfig\nname: a\nmanifest: | # text\n  # inside\n  b: c\n",
		},
		"an alias outlives its anchor": {
			"cluster:\n  apiServer:\n    certSANs: &names [a] # both\nmachine:\n  certSANs: *names\n",
			"machine:\n  certSANs: [a] # both\n---\n" + head + "KubeAPIServerConfig\ncertExtraSANs: [a]\n",
		},
		"a merge key": {
			"machine:\n  nodeLabels: &l {a: b}\n  nodeAnnotations:\n    <<: *l\n    c: d\n",
			head + "KubeNodeConfig\nannotations:\n  c: d\n  a: b\nlabels: {a: b}\n",
		},
		"a document that is there gains the field": {
			"machine:\n  features:\n    hostDNS: {enabled: true}\n---\n" + head + "ResolverConfig # mine\nnameservers: [{address: 10.0.0.1}]\n",
			head + "ResolverConfig # mine\nnameservers: [{address: 10.0.0.1}]\nhostDNS: {enabled: true}\n",
		},
		"JSON":             {`{"machine": {"sysctls": {"a": "1"}, "certSANs": ["b"]}}`, "\"machine\":\n  \"certSANs\": [\"b\"]\n---\n" + head + "SysctlConfig\nparams: {\"a\": \"1\"}\n"},
		"a deleted label":  {"machine:\n  nodeLabels:\n    a:\n      $patch: delete\n", head + "KubeNodeConfig\nlabels:\n  a:\n    $patch: delete\n"},
		"a deleted plugin": {"cluster: {apiServer: {admissionControl: [{name: PodSecurity, $patch: delete}]}}", head + "KubeAdmissionControlConfig\nname: PodSecurity\n$patch: delete\n"},
		"no CNI":           {"cluster: {network: {cni: {name: none}}}", head + "KubeFlannelCNIConfig\n$patch: delete\n"},
		"no kube-proxy":    {"cluster: {proxy: {disabled: true}}", head + "KubeProxyConfig\nenabled: false\n"},
		"no KubePrism":     {"machine: {features: {kubePrism: {enabled: false}}}", head + "KubePrismConfig\n$patch: delete\n"},
		"no taint":         {"cluster: {allowSchedulingOnControlPlanes: true}", head + "KubeNodeConfig\ntaints:\n  " + controlPlaneRole + ":\n    $patch: delete\n"},
		"a hostname":       {"machine: {network: {hostname: '${NAME}'}}", head + "HostnameConfig\nauto: \"off\"\nhostname: '${NAME}'\n"},
	} {
		t.Run(name, func(t *testing.T) {
			got := migrate(t, MigrateOptions{}, c.patch)[0]
			assert.Empty(t, got.Kept)
			assert.Equal(t, c.want, string(got.Text))
		})
	}
}

func TestASectionStaysWholeAndSaysWhy(t *testing.T) {
	for patch, why := range map[string]string{
		"machine: {kubelet: {extraArgs: {a: b}, extraMounts: [{destination: /a}]}}":       "machine.kubelet.extraMounts has no new home",
		"machine: {kubelet: {extraArg: {a: b}}}":                                          "machine.kubelet.extraArg has no new home",
		"machine: {kubelet: {$patch: delete}}":                                            "the `$patch: delete` in machine.kubelet",
		"machine: {kubelet: 7}":                                                           "machine.kubelet has no new home",
		"machine: {install: {disk: /dev/sdb, extraKernelArgs: [a]}}":                      "machine.install.extraKernelArgs has no new home",
		"machine: {files: [{op: create, path: /var/a, content: hunter2}]}":                "machine.files[/var/a] has no new home",
		"machine: {disks: [{device: /dev/sdb}]}":                                          "machine.disks has no new home",
		"machine: {network: {interfaces: [{deviceSelector: {driver: a}, dhcp: true}]}}":   "may match several links",
		"machine: {registries: {config: {a.example: {tls: {ca: hunter2}}}}}":              "is not PEM in base64",
		"machine: {features: {kubePrism: {port: 7446}}}":                                  "does not say whether it is enabled",
		"cluster: {apiServer: {extraArgs: {oidc-client-id: hunter2}}}":                    "rejects the flag oidc-client-id",
		"cluster: {apiServer: {admissionControl: {$patch: delete}}}":                      "the `$patch: delete` in cluster.apiServer.admissionControl",
		"cluster: {controlPlane: {endpoint: 'https://a.example'}}":                        "the issuer of tokens follows",
		"cluster: {proxy: {extraArgs: {metrics-bind-address: a}}}":                        "ignores most of cluster.proxy.extraArgs",
		"cluster: {discovery: {registries: {kubernetes: {disabled: false}}}}":             "kubernetes is on, and has no new home",
		"cluster: {inlineManifests: [{name: a, contents: b}, {name: a, contents: c}]}":    "needs a name of its own",
		"machine: {sysctls: {a: b}}\n---\n" + head + "SysctlConfig\nparams: {a: hunter2}": "the file also sets SysctlConfig.params.a",
	} {
		got := migrate(t, MigrateOptions{Links: true}, patch)[0]
		assert.Equal(t, patch, string(got.Text))
		if assert.Len(t, got.Kept, 1, patch) {
			assert.Contains(t, got.Kept[0].Why, why)
			assert.NotContains(t, got.Kept[0].Why, "hunter2")
		}
	}
}

func TestWhatAPatchKeepsStaysInEveryFile(t *testing.T) {
	base := generated(t, config.TalosVersion1_13, machine.TypeControlPlane)
	got := migrate(t, MigrateOptions{}, base, "machine: {kubelet: {extraMounts: [{destination: /a}]}}", "machine: {kubelet: {extraArgs: {a: b}, nodeIP: {validSubnets: [10.0.0.0/8]}}}")
	elsewhere := []Kept{{"machine.kubelet", "it stays in b, and a config cannot have it in both forms"}}
	assert.Equal(t, elsewhere, got[0].Kept)
	assert.Equal(t, elsewhere, got[2].Kept)
	assert.Equal(t, []string{"machine.kubelet.nodeIP"}, got[2].Moved)

	mounted := strings.Replace(base, "    kubelet:\n", "    kubelet:\n        extraMounts: [{destination: /a}]\n", 1)
	got = migrate(t, MigrateOptions{}, base, mounted)
	assert.Empty(t, got[0].Kept, "two whole configs never meet")
	assert.Len(t, got[1].Kept, 1)
}

func TestAPatchIsComparedOverTheConfigsBesideIt(t *testing.T) {
	// A selector wins over a path, but one expression replaces another.
	base := strings.Replace(generated(t, config.TalosVersion1_13, machine.TypeWorker), "disk: /dev/sda", "diskSelector: {model: X}", 1)
	got := migrate(t, MigrateOptions{}, base, "machine: {install: {disk: /dev/sdb}}")
	require.Len(t, got[1].Kept, 1)
	assert.Contains(t, got[1].Kept[0].Why, "over a, the documents would differ in")
	assert.False(t, slices.Contains(got[0].Moved, "machine.install"))
}

func TestASectionStaysBesideOneThatNeedsIt(t *testing.T) {
	const named = "clusterName: c, controlPlane: {endpoint: 'https://a.example:6443'"
	for needs, cluster := range map[string]string{
		"cluster.serviceAccount":                  named + "}, serviceAccount: {key: '${KEY}'}",
		"cluster.controlPlane.localAPIServerPort": named + ", localAPIServerPort: 443}, apiServer: {extraVolumes: [{hostPath: /a}]}",
		"cluster.discovery":                       "id: a, secret: b, discovery: {enabled: true}",
	} {
		got := migrate(t, MigrateOptions{}, "machine: {type: controlplane, token: a}\ncluster: {"+cluster+"}")[0]
		assert.Empty(t, got.Moved)
		require.Len(t, got.Kept, 2)
		assert.Equal(t, needs+" stays in a, and needs it in the legacy form", got.Kept[1].Why)
	}
}

func TestOneValueMayGoToSeveralDocuments(t *testing.T) {
	got := migrate(t, MigrateOptions{Links: true}, `
machine: {type: worker, token: a, network: {interfaces: [{interface: eth0, dhcp: true, dhcpOptions: {ipv6: true, routeMetric: 7}}]}}
cluster: {extraManifests: ["https://me:hunter2@a.example/a.yaml", "https://a.example/b.yaml?hunter2"], extraManifestHeaders: {A: b}}`)[0]
	assert.Empty(t, got.Kept)
	assert.Equal(t, 2, strings.Count(string(got.Text), "routeMetric: 7"))
	assert.Equal(t, 2, strings.Count(string(got.Text), "headers: {A: b}"))
	assert.Equal(t, []string{"a-example-a-yaml", "a-example-b-yaml"}, parse(t, string(got.Text)).ManifestNames())
}

func TestAPatchForControlPlanesSaysSo(t *testing.T) {
	got := migrate(t, MigrateOptions{}, "cluster: {network: {cni: {name: none}, dnsDomain: a}, proxy: {disabled: true}}")[0]
	assert.Equal(t, []string{"KubeFlannelCNIConfig", "KubeProxyConfig"}, got.ControlPlaneOnly)
}

func TestMigrateNamesEachFileThatItCannotRead(t *testing.T) {
	_, err := Migrate([]File{
		{"a", []byte("- {op: remove, path: /cluster/proxy}")}, {"b", []byte("machine: {}")},
		{"c", []byte("machine: {}\nsops: {}")}, {"d", []byte("machine: {token: {{ token }}}")}, {"e", []byte("machine: {type: Worker}")},
	}, MigrateOptions{})
	require.Error(t, err)
	assert.Regexp(t, "^a: it is a JSON6902 patch.*\nc: .*SOPS.*\nd: line 1: .*template.*\ne: line 1: machine.type must be.*$", err.Error())
}
