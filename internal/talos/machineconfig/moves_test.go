package machineconfig

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func dropped(from, to *Config) []string {
	return Paths(slices.DeleteFunc(Compare(from, to), func(c Change) bool { return c.Effect != Dropped }))
}

const (
	wholeLegacy = `
version: v1alpha1
debug: false
machine:
  type: controlplane
  env: {A: b}
  files:
    - {op: create, path: /etc/cri/conf.d/20-customization.part, content: "# x", permissions: 0o0}
    - {op: overwrite, path: /etc/nfsmount.conf, content: a, permissions: 0o644}
  pods: [{metadata: {name: a}, spec: {hostNetwork: true}}]
  install: {diskSelector: {model: X}, image: a.example/i:v1, wipe: false, grubUseUKICmdline: true}
  kernel: {modules: [{name: nbd}, {name: zfs, parameters: [a=1]}]}
  kubelet: {image: a.example/k:v1, defaultRuntimeSeccompProfileEnabled: true, disableManifestsDirectory: true, nodeIP: {validSubnets: [10.0.0.0/8]}, registerWithFQDN: true}
  features:
    rbac: true
    apidCheckExtKeyUsage: true
    stableHostname: true
    kubePrism: {enabled: true, port: 7445}
    hostDNS: {enabled: true, resolveMemberNames: false}
    kubernetesTalosAPIAccess: {enabled: true, allowedRoles: ["os:reader"]}
  network:
    nameservers: [10.0.0.1]
    disableSearchDomain: true
    extraHostEntries: [{ip: 10.0.0.9, aliases: [nas]}]
    interfaces:
      - deviceSelector: {hardwareAddr: "AA:BB:CC:00:00:01"}
        dhcp: false
        mtu: 9000
        addresses: [10.0.0.2/24]
        routes: [{network: 0.0.0.0/0, gateway: 10.0.0.1}]
        vip: {ip: 10.0.0.10}
      - {interface: bond0, dhcp: true, bond: {interfaces: [eth1, eth2], mode: active-backup, miimon: 100}, vlans: [{vlanId: 7, addresses: [10.7.0.2/24]}]}
  nodeLabels: {tier: one}
  registries:
    mirrors: {docker.io: {endpoints: ["https://m.example/v2/hub"], overridePath: true}}
    config: {m.example: {auth: {username: a, password: b}, tls: {insecureSkipVerify: true}}}
  time: {disabled: false, servers: [ntp.example]}
  udev: {rules: [a]}
cluster:
  allowSchedulingOnControlPlanes: true
  clusterName: c
  controlPlane: {endpoint: "https://a.example:6443"}
  coreDNS: {disabled: true}
  proxy: {disabled: true}
  discovery: {enabled: true, registries: {kubernetes: {disabled: true}, service: {}}}
  network: {cni: {name: none}, dnsDomain: cluster.local, podSubnets: [10.244.0.0/16]}
  apiServer:
    certSANs: [a.example]
    disablePodSecurityPolicy: true
    admissionControl: [{name: PodSecurity, configuration: {defaults: {enforce: baseline}}}]
  inlineManifests: [{name: a, contents: b}]
  extraManifests: ["https://a.example/a.yaml"]
`
	wholeDocuments = `
{version: v1alpha1, machine: {type: controlplane}, cluster: {}}
--- {kind: EnvironmentConfig, variables: {A: b}}
--- {kind: CRICustomizationConfig, name: mine, content: "# x"}
--- {kind: EtcFileConfig, name: nfsmount.conf, contents: a, mode: 420}
--- {kind: KubeStaticPodConfig, name: a, pod: {metadata: {name: a}, spec: {hostNetwork: true}}}
--- {kind: UnattendedInstallConfig, installer: {image: a.example/i:v1}, provisioning: {wipe: false, diskSelector: {match: 'disk.model == "X"'}}}
--- {kind: KernelModuleConfig, name: nbd}
--- {kind: KernelModuleConfig, name: zfs, parameters: [a=1]}
--- {kind: KubeletConfig, image: a.example/k:v1, defaultRuntimeSeccompProfileEnabled: true}
--- {kind: KubeNodeConfig, registerWithFQDN: true, nodeIP: {validSubnets: [10.0.0.0/8]}, labels: {tier: one, node-role.kubernetes.io/control-plane: ""}}
--- {kind: HostnameConfig, auto: stable}
--- {kind: KubePrismConfig, port: 7445}
--- {kind: KubeTalosAPIAccessConfig, allowedRoles: ["os:reader"]}
--- {kind: ResolverConfig, nameservers: [{address: 10.0.0.1}], searchDomains: {disableDefault: true}, hostDNS: {enabled: true}}
--- {kind: StaticHostConfig, name: 10.0.0.9, hostnames: [nas]}
--- {kind: LinkAliasConfig, name: net0, selector: {match: 'mac(link.permanent_addr) == "aa:bb:cc:00:00:01"'}}
--- {kind: LinkConfig, name: net0, mtu: 9000, addresses: [{address: 10.0.0.2/24}], routes: [{gateway: 10.0.0.1}]}
--- {kind: Layer2VIPConfig, name: 10.0.0.10, link: net0}
--- {kind: BondConfig, name: bond0, links: [eth1, eth2], bondMode: active-backup, miimon: 100}
--- {kind: DHCPv4Config, name: bond0}
--- {kind: VLANConfig, name: bond0.7, parent: bond0, vlanID: 7, addresses: [{address: 10.7.0.2/24}]}
--- {kind: RegistryMirrorConfig, name: docker.io, endpoints: [{url: "https://m.example/v2/hub", overridePath: true}]}
--- {kind: RegistryAuthConfig, name: m.example, username: a, password: b}
--- {kind: RegistryTLSConfig, name: m.example, insecureSkipVerify: true}
--- {kind: TimeSyncConfig, ntp: {servers: [ntp.example]}}
--- {kind: UdevRulesConfig, rules: [a]}
--- {kind: KubeClusterConfig, clusterName: c, endpoint: "https://a.example:6443"}
--- {kind: KubeCoreDNSConfig, enabled: false}
--- {kind: KubeProxyConfig, enabled: false}
--- {kind: DiscoveryServiceConfig, name: default, endpoint: "https://discovery.talos.dev/"}
--- {kind: KubeNetworkConfig, podSubnets: [10.244.0.0/16]}
--- {kind: KubeAPIServerConfig, certExtraSANs: [a.example]}
--- {kind: KubeAdmissionControlConfig, name: PodSecurity, configuration: {defaults: {enforce: baseline}}}
--- {kind: KubeInlineManifestConfig, name: a, manifest: b}
--- {kind: KubeExternalManifestConfig, name: any, url: "https://a.example/a.yaml"}
`
)

func TestAWholeMoveToDocumentsChangesNoValue(t *testing.T) {
	from, to := parse(t, wholeLegacy), parse(t, wholeDocuments)
	var rest []string
	for _, change := range Compare(from, to) {
		assert.NotEqual(t, Boot, change.Takes, change)
		if change.Effect != Moved {
			rest = append(rest, change.String())
		}
	}
	assert.Equal(t, []string{`+ LinkAliasConfig/net0.selector.match: mac(link.permanent_addr) == "aa:bb:cc:00:00:01"`}, rest)
	assert.Empty(t, Replaced(from, to))
	assert.Equal(t, []string{"LinkAliasConfig/net0"}, dropped(to, from), "and on the way back")
}

func TestWhatAMoveLosesIsStillNamed(t *testing.T) {
	for left, want := range map[string]string{
		"--- {kind: KernelModuleConfig, name: nbd}\n":   "machine.kernel.modules",
		"--- {kind: DHCPv4Config, name: bond0}\n":       "machine.network.interfaces",
		"--- {kind: KubePrismConfig, port: 7445}\n":     "machine.features.kubePrism",
		`, node-role.kubernetes.io/control-plane: ""`:   "KubeNodeConfig.labels.node-role.kubernetes.io/control-plane",
		", routes: [{gateway: 10.0.0.1}]":               "machine.network.interfaces",
		", password: b":                                 "machine.registries.config",
		"--- {kind: UdevRulesConfig, rules: [a]}\n":     "machine.udev.rules",
		"--- {kind: KubeProxyConfig, enabled: false}\n": "cluster.proxy.disabled",
	} {
		assert.Equal(t, []string{want}, dropped(parse(t, wholeLegacy), parse(t, strings.Replace(wholeDocuments, left, "", 1))), left)
	}
}
