package kubelet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/plane/planetest"
)

// BenchmarkLargeCluster times the start of 100 nodes and 3,000 pods.
func BenchmarkLargeCluster(b *testing.B) {
	for b.Loop() {
		c := planetest.Start(b, 1, 100)
		require.NoError(b, c.Apply(b.Context(), []byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: many}
spec:
  replicas: 3000
  selector: {matchLabels: {app: many}}
  template:
    metadata: {labels: {app: many}}
    spec: {containers: [{name: main, image: example/many}]}`)))
		require.Eventually(b, func() bool {
			many, err := c.Client().AppsV1().Deployments("default").Get(b.Context(), "many", metav1.GetOptions{})
			return err == nil && many.Status.ReadyReplicas == 3000
		}, 10*time.Minute, 200*time.Millisecond)
		c.Close()
	}
}
