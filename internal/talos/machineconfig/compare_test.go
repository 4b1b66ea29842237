package machineconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		want     []string
	}{
		"another encoder": {
			from: `{debug: false, persist: true, machine: {certSANs: [], registries: {}, ca: {crt: a, key: ""}, install: {wipe: false},
				sysctls: {a: 1}, files: [{path: /a, permissions: 0o644}], time: {bootTimeout: 1h, disabled: True}}}`,
			to: `{machine: {time: {disabled: true, bootTimeout: 1h0m0s}, files: [{permissions: 420, path: "/a"}], sysctls: {a: "1"}, ca: {crt: a}}}`,
		},
		"empty values that mean something": {
			"machine: {nodeLabels: {a: ''}, network: {interfaces: [{interface: br0}]}, kubelet: {extraConfig: {maxPods: '250'}}}",
			"machine: {network: {interfaces: [{interface: br0, bridge: {}}]}, kubelet: {extraConfig: {maxPods: 250}}}",
			[]string{`~ machine.kubelet.extraConfig.maxPods: "250" -> 250`, "+ machine.network.interfaces[br0].bridge: {}", `- machine.nodeLabels.a: ""`},
		},
		"items by name": {
			"machine: {kubelet: {extraMounts: [{destination: /a, options: [bind]}, {destination: /b, type: bind}]}}",
			"machine: {kubelet: {extraMounts: [{destination: /c}, {destination: /a, options: [bind, rw]}]}}",
			[]string{
				"+ machine.kubelet.extraMounts[/a].options[]: rw",
				"- machine.kubelet.extraMounts[/b]: {destination: /b, type: bind}",
				"+ machine.kubelet.extraMounts[/c]: {destination: /c}",
			},
		},
		"a nameless item in the place of another": {
			"machine: {network: {nameservers: [10.0.0.1, 10.0.0.2]}}", "machine: {network: {nameservers: [10.0.0.1, 10.0.0.3]}}",
			[]string{"~ machine.network.nameservers[1]: 10.0.0.2 -> 10.0.0.3"},
		},
		"order in a list": {
			"machine: {network: {nameservers: [a, b]}}", "machine: {network: {nameservers: [b, a]}}",
			[]string{"~ machine.network.nameservers: in another order"},
		},
		"documents": {
			"{kind: A}\n--- {kind: HostnameConfig, auto: stable}\n--- {kind: LinkConfig, name: eth0, mtu: 1500}",
			"{kind: LinkConfig, name: eth0, mtu: 9000}\n--- {kind: A}\n--- {kind: KubeFlannelCNIConfig}",
			[]string{"- HostnameConfig.auto: stable", "~ LinkConfig/eth0.mtu: 1500 -> 9000", "+ KubeFlannelCNIConfig"},
		},
		"what moves to 1.14's documents is not lost": {
			"{machine: {sysctls: {a: 1, b: 2}, kubelet: {clusterDNS: [c], extraMounts: [{destination: /a}]}}, cluster: {serviceAccount: {key: LS0tLS1CRUdJTgo=}}}",
			"{machine: {}}\n--- {kind: SysctlConfig, params: {a: '1', b: '3'}}\n--- {kind: KubeletConfig, clusterDNS: [c]}\n" +
				"--- {kind: KubeServiceAccountConfig, issuer: {privateKey: -----BEGIN}}",
			[]string{
				"~ machine.kubelet: moves to KubeletConfig",
				"~ machine.sysctls: moves to SysctlConfig",
				"~ cluster.serviceAccount.key: moves to KubeServiceAccountConfig",
				"- machine.kubelet.extraMounts[/a]: {destination: /a}",
				"~ SysctlConfig.params.b: 2 -> 3",
			},
		},
		"order of authorizers": {
			"{kind: KubeAuthorizerConfig, name: a}\n--- {kind: KubeAuthorizerConfig, name: b}",
			"{kind: KubeAuthorizerConfig, name: b}\n--- {kind: KubeAuthorizerConfig, name: a}",
			[]string{"~ KubeAuthorizerConfig: in another order"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			from, to := parse(t, c.from), parse(t, c.to)
			assert.Equal(t, c.want, lines(Compare(from, to)))
			assert.Equal(t, c.want == nil, string(from.Canonical()) == string(to.Canonical()))
		})
	}
}

func TestWhatAChangeTakes(t *testing.T) {
	for text, want := range map[string]Takes{
		"machine: {files: [{path: /var/a}]}":                                      Boot,
		"machine: {env: {A: b}}":                                                  Boot,
		"machine: {sysctls: {a: b}}":                                              Nothing,
		"cluster: {apiServer: {extraArgs: {v: 2}}}":                               Restart,
		"machine: {}\n--- {kind: SecurityProfileConfig, workloadIsolation: true}": Boot,
		"machine: {}\n--- {kind: EtcFileConfig, name: a, contents: b}":            Nothing,
	} {
		changes := Compare(parse(t, "machine: {}"), parse(t, text))
		require.Len(t, changes, 1)
		assert.Equal(t, want, changes[0].Takes, text)
	}
}

func TestChangesThatShowLater(t *testing.T) {
	var got []string
	for _, change := range Compare(parse(t, "machine: {}"), parse(t, `
machine: {install: {extraKernelArgs: [quiet]}, registries: {mirrors: {a: {skipFallback: true}}, config: {a: {auth: {username: b}}}}}
--- {kind: KubeProxyConfig, mode: nftables}`)) {
		got = append(got, change.Delay)
	}
	assert.Equal(t, []string{untilGRUB, "", untilReboot, untilSync}, got)
}

// secretPlaces has a marker wherever a secret can hide.
const secretPlaces = `
machine:
  token: MARKER
  ca: {crt: MARKER, key: MARKER}
  env: {https_proxy: MARKER, TOKEN=MARKER: }
  files: [{path: /var/a, content: MARKER}, {path: /var/b, op: append, content: MARKER}]
  pods: [{metadata: {name: a}, spec: {containers: [{name: a, args: [MARKER]}]}}]
  baseRuntimeSpecOverrides: {process: {env: [MARKER]}}
  tokn: MARKER
  install:
    extraKernelArgs: ["siderolink.api=grpc://omni.example?jointoken=MARKER", talos.environment=A=MARKER, talos.config.inline=MARKER, iscsi.password=MARKER]
  kubelet:
    credentialProviderConfig: {providers: [{name: a, args: [MARKER]}]}
    extraConfig: {staticPodURLHeader: {X: [MARKER]}}
  logging: {destinations: [{endpoint: "tcp://u:MARKER@logs.example:1", extraTags: {x: MARKER}}]}
  network:
    interfaces:
      - {interface: wg0, wireguard: {privateKey: MARKER, peers: [{publicKey: MARKER}]}}
      - {interface: eth0, vip: {hcloud: {apiToken: MARKER}}}
  registries:
    mirrors: {docker.io: {endpoints: ["https://u:MARKER@mirror.example"]}}
    config: {r.example: {auth: {username: MARKER, password: MARKER}, tls: {clientIdentity: {key: MARKER}}}}
  systemDiskEncryption: {state: {keys: [{slot: 0, static: {passphrase: MARKER}}]}}
cluster:
  id: MARKER
  secret: MARKER
  token: MARKER
  secretboxEncryptionSecret: MARKER
  serviceAccount: {key: MARKER}
  etcd: {ca: {key: MARKER}, extraArgs: {auth-token: MARKER}}
  inlineManifests: [{name: a, contents: "kind: Secret\ndata: MARKER\n"}]
  extraManifests: ["https://git.example/a.yaml?sig=MARKER"]
  extraManifestHeaders: {X: MARKER}
  apiServer:
    env: {A: MARKER}
    extraArgs: {oidc-client-secret: MARKER, etcd-servers: "u:MARKER@db.example:2379"}
    authorizationConfig: [{name: a, webhook: {x: MARKER}}]
--- {kind: ExtensionServiceConfig, name: a, environment: [MARKER], configFiles: [{mountPath: /a, content: MARKER}]}
--- {kind: WireguardConfig, name: wg0, privateKey: MARKER, peers: [{presharedKey: MARKER}]}
--- {kind: RegistryAuthConfig, name: r.example, username: MARKER}
--- {kind: SideroLinkConfig, apiUrl: MARKER}
--- {kind: HCloudVIPConfig, name: a, apiToken: MARKER}
--- {kind: UserVolumeConfig, name: a, encryption: {keys: [{slot: 1, static: {passphrase: MARKER}}]}}
--- {kind: EnvironmentConfig, variables: {A: MARKER}}
--- {kind: EtcFileConfig, name: a, contents: MARKER}
--- {kind: ContainerConfig, name: a, args: [MARKER]}
--- {kind: KubeInlineManifestConfig, name: a, manifest: MARKER}
--- {kind: KubeExternalManifestConfig, name: a, headers: {X: MARKER}}
--- {kind: KubeEtcdEncryptionConfig, config: {resources: [{providers: [{secretbox: {keys: [{name: key2, secret: MARKER}]}}]}]}}
--- {kind: DiscoveryIdentityConfig, clusterID: MARKER}
--- {kind: FutureConfig, a: MARKER, b: {MARKER: 1}, files: [{path: MARKER}]}
`

func TestNoChangeShowsASecret(t *testing.T) {
	none := parse(t, "version: v1alpha1")
	one, other := parse(t, secretPlaces), parse(t, strings.ReplaceAll(secretPlaces, "MARKER", "MARKER2"))
	for _, changes := range [][]Change{Compare(none, one), Compare(one, none), Compare(one, other)} {
		assert.Greater(t, len(changes), 45)
		for _, change := range changes {
			assert.NotContains(t, change.String()+change.Whole, "MARKER")
		}
	}
	assert.Subset(t, lines(Compare(one, other)), []string{
		"~ machine.registries.config.r.example.auth.password: (hidden)",
		"~ cluster.inlineManifests[a].contents: (hidden)",
		"~ FutureConfig.b: (hidden)",
	})
}

func TestRedact(t *testing.T) {
	config := parse(t, `
machine: {type: boss, token: MARKER-0123456789, env: {A: "1", B: pin}, files: [{content: "first line\nMARKER-second\n"}]}
--- {apiVersion: v1alpha1, kind: FutureConfig, about: a FutureConfig}`)
	for complaint, want := range map[string]string{
		"line 1: cannot unmarshal !!str `MARKER-...` into int": "line 1: cannot unmarshal !!str (hidden) into int",
		`bad token MARKER-0123456789, bad value "pin"`:         "bad token (hidden), bad value (hidden)",
		`cannot parse "first line\nMARKER-second\n"`:           "cannot parse (hidden)",
		"error near MARKER-second":                             "error near (hidden)",
		"1 error occurred:\n\t* unknown machine type \"boss\"": `1 error occurred: * unknown machine type "boss"`,
		`"FutureConfig" "v1alpha1": not registered`:            `"FutureConfig" "v1alpha1": not registered`,

		"unknown keys found during decoding:\nmachine:\n  install:\n    grubUseUKICmdline: true\n  files:\n    - contnt: MARKER\n": "unknown keys found during decoding: " +
			"machine.install.grubUseUKICmdline, machine.files.contnt",
		"unknown keys found during decoding:\n\t{MARKER": "unknown keys found during decoding",
	} {
		assert.Equal(t, want, config.Redact(complaint))
	}
}
