package nodeconfig_test

import (
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

func generate(t *testing.T, contract uint64) []byte {
	bundle, err := secrets.NewBundle(secrets.NewClock(), config.TalosVersion1_6)
	require.NoError(t, err)
	raw, err := nodeconfig.Generate(nodeconfig.Input{
		Secrets: bundle, Contract: contract, ControlPlane: true, ClusterName: "lab", Endpoint: "https://127.0.0.10:6443", APIPort: 6443,
		Kubernetes: "v1.34.1", InstallImage: "installer:old", PodCIDR: "10.244.0.0/16", ServiceCIDR: "10.96.0.0/12",
	})
	require.NoError(t, err)
	return raw
}

func check(t *testing.T, raw []byte, talos, patch string) (*nodeconfig.Config, error) {
	r, err := release.Find(talos)
	require.NoError(t, err)
	raw, err = nodeconfig.Patch(raw, patch)
	require.NoError(t, err)
	c, _, err := nodeconfig.Check(raw, r)
	return c, err
}

func TestEachReleaseRejectsWhatItDoesNotKnow(t *testing.T) {
	for _, c := range []struct {
		contract           uint64
		talos, patch, want string
	}{
		{12, "v1.11.6", "", "unknown keys found during decoding:\nmachine:\n    install:\n        grubUseUKICmdline: true"},
		{11, "v1.11.6", "{apiVersion: v1alpha1, kind: HostnameConfig, auto: stable}", `"HostnameConfig" "v1alpha1": not registered`},
		{11, "v1.11.6", "machine: {kubelet: {image: 'kubelet:v1.35.0'}}", "kubelet image is not valid: version of Kubernetes 1.35.0 is too new"},
		{12, "v1.12.6", "machine: {instal: {disk: /dev/sdb}}", "unknown keys found during decoding"},
		{14, "v1.13.9", "", "not registered"},
		{14, "v1.14.2", "{kind: KubeletConfig, extraMounts: []}", "unknown keys found during decoding:\nextraMounts"},
		{14, "v1.14.2", "cluster: {apiServer: {}}", "KubeAPIServerConfig: already set in v1alpha1 config (.cluster.apiServer)"},
		{14, "v1.14.2", "{kind: KubeletConfig, image: ''}", "image cannot be empty"},
		{14, "v1.14.2", "{kind: KubeSchedulerConfig, image: 'kube-scheduler:v1.38.0'}", "kube-scheduler image is not valid"},
		{14, "v1.14.2", "{apiVersion: v1alpha1, kind: NoSuchConfig}", "not registered"},
		{13, "v1.13.9", "$patch: delete", "doesn't contain v1alpha1 config"},
	} {
		_, err := check(t, generate(t, c.contract), c.talos, c.patch)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestBothFormatsMeanTheSame(t *testing.T) {
	for contract, patch := range map[uint64]string{
		11: `
machine: {sysctls: {a.b: "1"}}
cluster:
  apiServer: {extraArgs: {v: "4"}}
  proxy: {disabled: true}
  inlineManifests: [{name: one, contents: text}]`,
		14: strings.Join([]string{
			`{apiVersion: v1alpha1, kind: SysctlConfig, params: {a.b: "1"}}`,
			`{kind: KubeAPIServerConfig, extraArgs: {v: "4"}}`,
			`{kind: KubeProxyConfig, enabled: false}`,
			`{apiVersion: v1alpha1, kind: KubeInlineManifestConfig, name: one, manifest: text}`,
		}, "\n---\n"),
	} {
		c, err := check(t, generate(t, contract), "v1.14.2", patch)
		require.NoError(t, err)
		assert.Equal(t, "registry.k8s.io/kube-scheduler:v1.34.1", c.Image(nodeconfig.Scheduler))
		assert.Equal(t, "installer:old", c.Machine().Install().Image())
		assert.Equal(t, map[string]string{"a.b": "1"}, c.Machine().Sysctls())
		assert.Equal(t, map[string][]string{"v": {"4"}}, c.ExtraArgs(nodeconfig.APIServer))
		assert.False(t, c.Cluster().Proxy().Enabled())
		assert.Equal(t, "none", c.Cluster().Network().CNI().Name())
		assert.Equal(t, "text", c.Cluster().InlineManifests()[0].Contents())
		assert.True(t, c.Machine().Features().HostDNS().ForwardKubeDNSToHost())
		_, _, taints := c.Registration()
		assert.Equal(t, map[string]string{"node-role.kubernetes.io/control-plane": "NoSchedule"}, taints)
	}
}

func TestRegeneratedSecretsAreNoticed(t *testing.T) {
	raw := generate(t, 13)
	before, err := check(t, raw, "v1.13.9", "")
	require.NoError(t, err)
	edited, err := check(t, raw, "v1.13.9", "machine: {env: {A: b}}")
	require.NoError(t, err)
	regenerated, err := check(t, generate(t, 13), "v1.13.9", "")
	require.NoError(t, err)

	assert.Empty(t, before.LostIdentity(edited))
	assert.Equal(t, "machine.ca.crt", before.LostIdentity(regenerated))
}
