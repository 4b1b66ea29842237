package machineconfig

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestUnrendered(t *testing.T) {
	specs := map[cluster.Process]cluster.Spec{
		cluster.APIServer: {Args: []string{"--enable-admission-plugins=NodeRestriction,A,B", "--issuer=a", "--issuer=b", "--etcd-servers=own", "--empty="}},
		cluster.Kubelet:   {Settings: []string{"maxPods"}},
	}
	for config, want := range map[string]string{
		"cluster: {apiServer: {extraArgs: {enable-admission-plugins: 'A, B', issuer: [a, b], empty: ''}}}": "",
		"machine: {kubelet: {extraConfig: {maxPods: 50, rotateCertificates: false, featureGates: {}}}}":    "",
		"cluster: {scheduler: {extraArgs: {v: 2}}}":                                                        "",
		"cluster: {apiServer: {extraArgs: {etcd-servers: other}}}":                                         "Talos has not rendered its --etcd-servers for kube-apiserver",
		"cluster: {apiServer: {extraArgs: {issuer: [a, c]}}}":                                              "Talos has not rendered its --issuer for kube-apiserver",
		"{kind: KubeAPIServerConfig, extraArgs: {v: 2}}":                                                   "Talos has not rendered its --v for kube-apiserver",
		"machine: {kubelet: {extraConfig: {maxPod: 50}}}":                                                  "Talos has not rendered its maxPod for the kubelet",
	} {
		assert.Equal(t, want, parse(t, config).Unrendered(specs), config)
	}
	assert.Equal(t, "Talos has not rendered its settings for kube-scheduler",
		parse(t, "machine: {}").Unrendered(map[cluster.Process]cluster.Spec{cluster.Scheduler: {Outdated: true}}))
}

func TestNewFlags(t *testing.T) {
	live := parse(t, "cluster: {apiServer: {extraArgs: {v: 2, issuer: a}}}")
	for config, want := range map[string][]string{
		"cluster: {apiServer: {extraArgs: {v: '2', issuer: a}}}":                                      nil,
		"cluster: {apiServer: {extraArgs: {v: 2, issuer: [a, b], new: x}}, scheduler: {env: {A: b}}}": {"--issuer=a", "--issuer=b", "--new=x"},
		"cluster: {apiServer: {extraArgs: {v: 3}}}":                                                   nil,
		"cluster: {apiServer: {extraArgs: {v: 3, issuer: a}, extraVolumes: [{mountPath: /a}]}}":       nil,
		"{cluster: {apiServer: {extraArgs: {v: 3, issuer: a}}}, machine: {files: [{path: /var/a}]}}":  nil,
	} {
		assert.Equal(t, want, parse(t, config).NewFlags(live, cluster.APIServer), config)
	}
	assert.Equal(t, []string{"--v=2"}, parse(t, "{kind: KubeAPIServerConfig, extraArgs: {v: 2}}").NewFlags(parse(t, "{kind: KubeAPIServerConfig}"), cluster.APIServer))
	assert.Equal(t, []string{"--v=2"}, parse(t, "machine: {kubelet: {extraArgs: {v: 2}}}").NewFlags(parse(t, "machine: {}"), cluster.Kubelet))
}
