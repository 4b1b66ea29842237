package machineconfig

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFlaws(t *testing.T) {
	const (
		nvidia    = `[plugins.\"io.containerd.cri.v1.runtime\".containerd]\ndefault_runtime_name = \"nvidia\"\n`
		apiServer = "machine: {}\n--- {kind: KubeAPIServerConfig}\n--- {kind: KubeAuthorizerConfig, name: node, type: Node}"
		blocked   = "{kind: NetworkDefaultActionConfig, ingress: block}\n--- {kind: NetworkRuleConfig, name: a, portSelector: "
	)
	file := func(fields string) string { return "machine: {files: [{" + fields + "}]}" }
	for _, c := range []struct {
		config string
		host   Host
		want   []string
	}{
		{config: file("op: create, path: /etc/shop.conf"), want: []string{"machine.files[/etc/shop.conf]"}},
		{config: file("op: create, path: /variable"), want: []string{"machine.files[/variable]"}},
		{config: file("op: create, path: /var/shop.conf")},
		{config: file("op: create, path: /etc/kubernetes/manifests/a.yaml")},
		{config: file("op: create, path: " + criCustomization)},
		{config: file("path: /var/a"), want: []string{"machine.files[/var/a]"}},
		{config: file("op: overwrite, path: /etc/hosts")},
		{config: file("op: append, path: /var/a"), host: Host{Missing: []string{"/var/a"}}, want: []string{"machine.files[/var/a]"}},
		{config: file("op: create, content: '[a', path: " + criCustomization), want: []string{"machine.files[" + criCustomization + "]"}},
		{config: `{kind: CRICustomizationConfig, name: a, content: "` + nvidia + `"}`, want: []string{"CRICustomizationConfig/a"}},
		{config: `{kind: CRICustomizationConfig, name: a, content: "` + nvidia + `"}`, host: Host{Extended: true}},
		{config: `{kind: CRICustomizationConfig, name: a, content: "` + nvidia + `runtimes.nvidia.runtime_type = \"a\""}`},
		{config: apiServer, want: []string{"KubeAuthenticationConfig", "KubeAuthorizerConfig of type RBAC"}},
		{config: apiServer + "\n--- {kind: KubeAuthenticationConfig}\n--- {kind: KubeAuthorizerConfig, name: b, type: RBAC}"},
		{config: "cluster: {network: {}}\n--- {kind: KubeletConfig}", want: []string{"KubeClusterConfig"}},
		{config: blocked + "{protocol: tcp, ports: [6443]}}", want: []string{"NetworkDefaultActionConfig"}},
		{config: blocked + "{protocol: udp, ports: [50000]}}", want: []string{"NetworkDefaultActionConfig"}},
		{config: blocked + "{protocol: tcp, ports: [50000-50001]}}"},
	} {
		var fields []string
		for _, flaw := range parse(t, c.config).Flaws(c.host) {
			fields = append(fields, flaw.Field)
		}
		assert.Equal(t, c.want, fields, c.config)
	}
	assert.Equal(t, []string{"/var/b"}, parse(t, file("op: create, path: /var/a}, {op: append, path: /var/a}, {op: overwrite, path: /var/b")).NeededFiles())
}
