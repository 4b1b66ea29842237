package rehearsal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestTheAPIServerCanTouchNothingReal(t *testing.T) {
	var running corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
hostNetwork: true
securityContext: {runAsUser: 65534}
containers:
  - name: kube-apiserver
    securityContext: {privileged: true}
    command: [kube-apiserver, --etcd-servers=https://10.0.0.1:2379, --etcd-keyfile, /pki/etcd.key, --etcd_servers_overrides=/events#https://events]
    args: [--audit-log-path=/audit/log, --audit-webhook-config-file=/pki/hook.yaml, --audit-policy-file=/pki/policy.yaml, --feature-gates=A=true]
    volumeMounts: [{name: pki, mountPath: /pki}, {name: audit, mountPath: /audit}]
volumes: [{name: pki, hostPath: {path: /etc/pki}}, {name: audit, hostPath: {path: /var/log/audit}}]`), &running))
	part := Part{Process: cluster.APIServer, Pod: &running}

	pod := podOf([]Part{part}, "etcd")

	server := pod.Containers[1]
	assert.Equal(t, []string{
		"kube-apiserver", "--audit-policy-file=/pki/policy.yaml", "--feature-gates=A=true", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1",
		"--secure-port=6443", "--endpoint-reconciler-type=none", "--token-auth-file=/token/file", "--audit-log-path=/scratch/audit.log",
	}, server.Command)
	assert.False(t, pod.HostNetwork)
	assert.Equal(t, &corev1.SecurityContext{RunAsUser: new(int64(65534))}, server.SecurityContext)
	for _, mount := range server.VolumeMounts {
		assert.Equal(t, mount.MountPath == "/pki" || mount.MountPath == "/audit", mount.ReadOnly, mount.MountPath)
	}
	assert.Equal(t, []string{"/etc/pki/hook.yaml", "/etc/pki/policy.yaml"}, part.configFiles())
}

func TestAComplaintIsTheBinarysOwnError(t *testing.T) {
	assert.Equal(t, "Error: unknown flag: --x", complaint("Error: unknown flag: --x\nUsage:\n  kube-apiserver [flags]\n"))
	assert.Equal(t, "it ended", complaint("I0104 05:11:07 a.go:1] starting\nit ended\n"))
	assert.Equal(t, "no such file", complaint(`{"ts":1,"msg":"command failed","err":"no such file"}`))
	assert.NotContains(t, complaint("Error: cannot parse https://user:s3cr3t-Value@host/x"), "s3cr3t")
}
