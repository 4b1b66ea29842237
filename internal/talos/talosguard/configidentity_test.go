package talosguard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestWhatPodsNodesAndClientsHold(t *testing.T) {
	const (
		oldFormat = `
machine:
  type: controlplane
  certSANs: [talos.example]
  features: {kubePrism: {enabled: true}, hostDNS: {enabled: true, forwardKubeDNSToHost: true}}
  network: {hostname: cp-1.example, kubespan: {enabled: true}, interfaces: [{interface: eth0, vip: {ip: 192.0.2.10}}]}
cluster: {controlPlane: {endpoint: "https://old.example:6443"}, discovery: {enabled: true}}`
		newFormat = `
machine: {type: controlplane, certSANs: [talos.example]}
--- {kind: KubeClusterConfig, endpoint: "https://old.example:6443"}
--- {kind: KubeServiceAccountConfig, issuer: {issuerURL: "https://old.example:6443"}}
--- {kind: KubePrismConfig, port: 7445}
--- {kind: ResolverConfig, hostDNS: {enabled: true, forwardKubeDNSToHost: true}}
--- {kind: HostnameConfig, hostname: cp-1.example}
--- {kind: Layer2VIPConfig, name: 192.0.2.10}
--- {kind: KubeNetworkConfig, dnsDomain: cluster.local, podSubnets: [10.244.0.0/16], serviceSubnets: [10.96.0.0/12]}`
		moved = `cluster: {controlPlane: {endpoint: "https://new.example:6443"}, `
	)
	exposure := Exposure{KubePrismUsers: map[string][]string{"7445": {"DaemonSet kube-system/cilium"}}}
	subjects := func(live, wanted, patch string, exposure Exposure) string {
		config := NodeConfig{Node: "cp-1", Address: "192.0.2.11", Live: configFrom(t, live), Wanted: configFrom(t, wanted, patch)}
		var all []string
		for _, finding := range ConfigIdentity([]NodeConfig{config}, exposure) {
			assert.Equal(t, guard.Block, finding.Level)
			all = append(all, finding.Subject)
		}
		return strings.Join(all, ", ")
	}
	for patch, want := range map[string]string{
		moved + "}": "service account tokens, old.example",
		moved + `apiServer: {certSANs: [old.example], extraArgs: {service-account-issuer: "https://old.example:6443"}}}`: "service account tokens",
		moved + `apiServer: {certSANs: [old.example], extraArgs: {service-account-issuer: ["https://new.example:6443", "https://old.example:6443"], ` +
			`api-audiences: "https://new.example:6443,https://old.example:6443"}}}`: "",
		`cluster: {apiServer: {extraArgs: {service-account-issuer: "https://oidc.example"}}}`: "service account tokens",
		"cluster: {controlPlane: {localAPIServerPort: 7443}}":                                 "API server port",
		"machine: {features: {kubePrism: {enabled: false}}}":                                  "KubePrism",
		"machine: {features: {kubePrism: {port: 7446}}}":                                      "KubePrism",
		"machine: {features: {hostDNS: {forwardKubeDNSToHost: false}}}":                       "hostDNS.forwardKubeDNSToHost",
		"machine: {network: {interfaces: [{interface: eth0, vip: {ip: 192.0.2.9}}]}}":         "192.0.2.10",
		"[{op: replace, path: /machine/certSANs, value: [other.example]}]":                    "machine.certSANs",
		"machine: {certSANs: [more.example]}":                                                 "",
		"cluster: {network: {dnsDomain: home.example}}":                                       "dnsDomain",
		"cluster: {network: {serviceSubnets: [10.43.0.0/16]}}":                                "10.96.0.0/12",
		"cluster: {network: {podSubnets: ['fd00::/56', 10.244.0.0/16]}}":                      "10.244.0.0/16",
		"cluster: {discovery: {enabled: false}}":                                              "discovery",
		"machine: {network: {hostname: first}}":                                               "cp-1",
		"machine: {network: {hostname: CP-1}}":                                                "",
		"machine: {kubelet: {registerWithFQDN: true}}":                                        "cp-1",
		"machine: {kubelet: {extraArgs: {hostname-override: first}}}":                         "cp-1",
		"machine: {kubelet: {nodeIP: {validSubnets: [10.0.0.0/8]}}}":                          "cp-1",
		"machine: {kubelet: {nodeIP: {validSubnets: [192.0.2.0/24, '!192.0.2.10/32']}}}":      "",
	} {
		assert.Equal(t, want, subjects(oldFormat, oldFormat, patch, exposure), patch)
	}
	for patch, want := range map[string]string{
		"": "",
		"{kind: KubePrismConfig, $patch: delete}":                                       "KubePrism",
		"{kind: Layer2VIPConfig, name: 192.0.2.10, $patch: delete}":                     "192.0.2.10",
		"{kind: HostnameConfig, hostname: first}":                                       "cp-1",
		`{kind: KubeServiceAccountConfig, issuer: {issuerURL: "https://oidc.example"}}`: "service account tokens",
		`{kind: KubeServiceAccountConfig, issuer: {issuerURL: "https://oidc.example"}, ` +
			`accepted: {issuers: ["https://old.example:6443"], audiences: ["https://old.example:6443"]}}`: "",
	} {
		assert.Equal(t, want, subjects(oldFormat, newFormat, patch, exposure), patch)
		assert.Equal(t, want, subjects(newFormat, newFormat, patch, exposure), patch)
	}
	assert.Empty(t, subjects(oldFormat, oldFormat, "machine: {features: {kubePrism: {enabled: false}}}", Exposure{}), "nothing uses it")
}
