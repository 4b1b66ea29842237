package kubehop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"
)

func TestProxyGatesComeFromItsConfigFile(t *testing.T) {
	var pod corev1.PodSpec
	require.NoError(t, yaml.Unmarshal([]byte(`
containers: [{command: [kube-proxy, --config=/var/lib/kube-proxy/config.conf], volumeMounts: [{name: config, mountPath: /var/lib/kube-proxy}]}]
volumes: [{name: config, configMap: {name: kube-proxy-config-1}}]`), &pod))
	core := fake.NewClientset(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-proxy-config-1"},
		Data:       map[string]string{"config.conf": "featureGates: {NFTablesProxyMode: false}"},
	})
	gates, err := proxyGates(t.Context(), core, pod, pod.Containers[0])
	require.NoError(t, err)
	assert.Equal(t, map[string]bool{"NFTablesProxyMode": false}, gates)

	pod.Containers[0].Command = []string{"kube-proxy"}
	gates, err = proxyGates(t.Context(), core, pod, pod.Containers[0])
	require.NoError(t, err)
	assert.Empty(t, gates)
}
