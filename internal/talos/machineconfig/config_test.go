package machineconfig

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseNamesTheLineAndNoValue(t *testing.T) {
	bomb := "a: &a [x, x, x, x, x, x, x, x, x, x]\n"
	for _, pair := range []string{"ba", "cb", "dc", "ed", "fe", "gf"} {
		bomb += pair[:1] + ": &" + pair[:1] + " [" + strings.Repeat("*"+pair[1:]+", ", 10) + "]\n"
	}
	for text, want := range map[string]string{
		"machine:\n  type: worker\n  token: MARKER: x\n": "line 3: mapping values are not allowed in this context",
		"machine:\n\ttoken: MARKER\n":                    "line 2: found character that cannot start any token (line 2: YAML is indented with spaces, not tabs)",
		"```yaml\nmachine: {}\n```\n":                    "line 1: found character that cannot start any token (line 1: a Markdown fence is not YAML; remove it)",
		"machine:\n  token:\u00a0MARKER\n":               "line 2: a no-break space follows a colon; type an ordinary space there",
		"machine:\n  token: *MARKER\n":                   "line 2: an alias names no anchor; quote a value that starts with *",
		"machine:\n  token: MARKER\n  token: MARKER\n":   "line 3: this key is already set in the same mapping",
		"machine:\n  token: {{ MARKER }}\n":              "line 2: a key must be plain text; is this a template that was not filled in?",
		"machine:\n  token: MARKER\x00\n":                "line 2: control characters are not allowed",
		"machine: {}\n---\ncluster: {}\n":                "line 3: there is a second v1alpha1 document",
		"machine: {}\n---\nMARKER\n":                     "line 3: a machine config document must be a mapping",
		"# nothing\n---\n":                               "the config is empty",
		"a: &a [*a]\n":                                   "line 1: the YAML is larger than 200000 values or deeper than 100 levels",
		bomb:                                             "line 1: the YAML is larger than 200000 values or deeper than 100 levels",
	} {
		_, err := Parse([]byte(text))
		require.EqualError(t, err, want, text)
	}
}

func TestSettingsReadTheSameInBothFormats(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----\n"
	for name, text := range map[string]string{
		"legacy": `
machine:
  type: controlplane
  sysctls: {net/ipv4/conf/all/src_valid_mark: 1}
  features: {hostDNS: {enabled: true, forwardKubeDNSToHost: true}}
cluster:
  ca: {crt: ` + base64.StdEncoding.EncodeToString([]byte(certificate)) + `}
  proxy: {disabled: true}
  network: {podSubnets: [10.244.0.0/16], serviceSubnets: [10.96.0.0/12]}
  inlineManifests: [{name: cni, contents: "kind: DaemonSet"}]
`,
		"1.14": `
machine: {type: controlplane, sysctls: {net.ipv4.conf.all.src_valid_mark: "0"}}
--- {kind: SysctlConfig, params: {net.ipv4.conf.all.src_valid_mark: "1"}}
--- {kind: ResolverConfig, hostDNS: {enabled: true, forwardKubeDNSToHost: true}}
--- {kind: KubeAPIServerCAConfig, acceptedCAs: [` + token(certificate) + `]}
--- {kind: KubeProxyConfig, enabled: false}
--- {kind: KubeFlannelCNIConfig}
--- {kind: KubeNetworkConfig, podSubnets: [10.244.0.0/16], serviceSubnets: [10.96.0.0/12]}
--- {kind: KubeInlineManifestConfig, name: cni, manifest: "kind: DaemonSet"}
`,
	} {
		t.Run(name, func(t *testing.T) {
			config := parse(t, text)
			assert.Equal(t, "1", config.Sysctl("net.ipv4.conf.all.src_valid_mark"))
			assert.True(t, config.ForwardsKubeDNSToHost())
			assert.True(t, config.ProxyDisabled())
			assert.True(t, config.DeploysFlannel())
			assert.Equal(t, certificate, string(config.KubernetesCA()))
			assert.Equal(t, []string{"10.244.0.0/16", "10.96.0.0/12"}, config.Subnets())
			assert.Equal(t, []InlineManifest{{"cni", "kind: DaemonSet"}}, config.InlineManifests())
		})
	}

	bare := parse(t, "machine: {type: controlplane}\n--- {kind: KubeProxyConfig}")
	assert.False(t, bare.ProxyDisabled() || bare.ForwardsKubeDNSToHost() || bare.WorkloadIsolation() || bare.DeploysFlannel())
	assert.Nil(t, bare.KubernetesCA())
}
