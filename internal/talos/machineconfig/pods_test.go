package machineconfig_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

func TestAStaticPodComesAndGoesWithoutATrace(t *testing.T) {
	for _, written := range []string{"machine:\n  type: controlplane\n", "machine:\n  pods:\n    - metadata: {name: theirs}\n"} {
		config, err := machineconfig.Parse([]byte(written))
		require.NoError(t, err)
		with, err := config.WithPod(corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ours"}})
		require.NoError(t, err)
		assert.Contains(t, string(with.Bytes()), "ours")
		without, err := with.WithoutPod("ours")
		require.NoError(t, err)
		assert.YAMLEq(t, written, string(without.Bytes()))
	}
}
