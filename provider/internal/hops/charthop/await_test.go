package charthop

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/provider/internal/client/kube"
)

func TestOnlyCrashesDuringTheHopEndTheWait(t *testing.T) {
	crashed := func(restarts int32) kube.Rollout {
		return kube.Rollout{Observed: true, Desired: 1, Pods: []corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Name: "cilium-x", UID: "x"},
			Spec:       corev1.PodSpec{NodeName: "cp-1"},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				Name: "cilium-agent", RestartCount: restarts,
				State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			}}},
		}}}
	}
	w := &watch{restartsAtFirst: map[types.UID]int{}}
	require.NoError(t, w.agentsLive(crashed(40)))
	require.NoError(t, w.agentsLive(crashed(44)))
	require.EqualError(t, w.agentsLive(crashed(45)), "the agent on cp-1 keeps crashing: container cilium-agent of pod cilium-x was restarted 45 times")
}
