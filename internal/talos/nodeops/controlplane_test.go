package nodeops

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestASchedulerIsNotBlamedForAnOutageThatNobodySaw(t *testing.T) {
	watch := WatchControlPlane(t.Context(), plan.Env{})
	look := func(restarts int32) error {
		return watch.crashLoop(cluster.Node{}, map[cluster.Process]corev1.ContainerStatus{
			cluster.APIServer: {Ready: true},
			cluster.Scheduler: {
				RestartCount:         restarts,
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
			},
		})
	}
	for _, restarts := range []int32{0, 4, 4, 4, 5} {
		require.NoError(t, look(restarts))
	}
	require.EqualError(t, look(6), "its kube-scheduler has exited 6 times, last with code 1", "it went on crashing beside a serving API")
}

func TestAnUndoIsNotBlamedForThePodThatItReplaces(t *testing.T) {
	watch := WatchControlPlane(t.Context(), plan.Env{})
	look := func(restarts int32) error {
		return watch.crashLoop(cluster.Node{}, map[cluster.Process]corev1.ContainerStatus{cluster.APIServer: {
			RestartCount:         restarts,
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
		}})
	}
	require.Error(t, look(3))
	for _, restarts := range []int32{4, 7, 0, 2} {
		require.NoError(t, look(restarts))
	}
	require.Error(t, look(3), "the next pod crashes too")
}
