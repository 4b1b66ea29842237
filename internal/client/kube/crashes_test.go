package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

func TestOnlyCrashesDuringAWaitEndIt(t *testing.T) {
	crashed := func(restarts int32) kube.Rollout {
		return kube.Rollout{ID: diff.ID{Kind: "DaemonSet", Namespace: "kube-system", Name: "cilium"}, Pods: []corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Name: "cilium-x", UID: "x"},
			Spec:       corev1.PodSpec{NodeName: "cp-1"},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				Name: "cilium-agent", RestartCount: restarts,
				State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			}}},
		}}}
	}
	crashes := kube.Crashes{}
	require.NoError(t, crashes.Loop(crashed(40), 3))
	require.NoError(t, crashes.Loop(crashed(42), 3))
	require.EqualError(t, crashes.Loop(crashed(43), 3), "DaemonSet kube-system/cilium keeps crashing on cp-1: container cilium-agent of pod cilium-x was restarted 43 times")
}
