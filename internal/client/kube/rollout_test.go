package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/rules/diff"
)

func pending(why string) corev1.Pod {
	return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: why},
	}}}
}

var (
	crowded = pending("1 node(s) didn't match pod anti-affinity rules")
	leaving = corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "old", DeletionTimestamp: &metav1.Time{}}, Spec: corev1.PodSpec{NodeName: "cp-2"}}
	placed  = corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: corev1.PodSpec{NodeName: "cp-1"}}
)

func TestUnfinished(t *testing.T) {
	agents, operator := diff.ID{Kind: "DaemonSet", Name: "a"}, diff.ID{Kind: "Deployment", Name: "o"}
	for want, rollouts := range map[string][]Rollout{
		"": {
			{ID: agents, Observed: true, Desired: 2, Updated: 2, Available: 2},
			{ID: agents, Observed: true, Desired: 2, Updated: 1, Available: 1, Pods: []corev1.Pod{{Spec: corev1.PodSpec{NodeName: "down"}}}},
			{ID: agents, Observed: true, Manual: true, Desired: 2, Available: 2},
			{ID: operator, Observed: true, Desired: 2, Updated: 2, Available: 1, Pods: []corev1.Pod{crowded}},
		},
		"DaemonSet a: its controller has not seen the change":       {{ID: agents, Desired: 1, Updated: 1, Available: 1}},
		"DaemonSet a: 1 of 2 pods are updated":                      {{ID: agents, Observed: true, Desired: 2, Updated: 1, Available: 2}},
		"DaemonSet a: 0 of 1 pods are ready (p on cp-1: not ready)": {{ID: agents, Observed: true, Desired: 1, Updated: 1, Pods: []corev1.Pod{leaving, placed}}},
		"Deployment o: old pods still run":                          {{ID: operator, Observed: true, Desired: 2, Updated: 2, Available: 2, Old: 1}},
		"Deployment o: 1 of 2 pods are ready (p: Insufficient cpu)": {{ID: operator, Observed: true, Desired: 2, Updated: 2, Available: 1, Pods: []corev1.Pod{pending("Insufficient cpu")}}},
		"DaemonSet a: 1 of 2 pods are updated (old on cp-2: it has not stopped)": {
			{ID: agents, Observed: true, Desired: 2, Updated: 1, Available: 1, Pods: []corev1.Pod{leaving}},
		},
		"Deployment o: 0 of 2 pods are ready (p: 1 node(s) didn't match pod anti-affinity rules)": {
			{ID: operator, Observed: true, Desired: 2, Updated: 2, Pods: []corev1.Pod{crowded, crowded}},
		},
	} {
		for _, rollout := range rollouts {
			if err := rollout.Unfinished([]string{"down"}); want == "" {
				assert.NoError(t, err)
			} else {
				assert.EqualError(t, err, want)
			}
		}
	}
}

func TestDeadlocked(t *testing.T) {
	deadlocked := func(pods ...corev1.Pod) bool {
		_, is := Rollout{Observed: true, Desired: 2, Updated: 2, Old: 1, Pods: pods}.Deadlocked()
		return is
	}
	assert.True(t, deadlocked(placed, crowded, crowded))
	assert.False(t, deadlocked(placed, placed, crowded), "a new pod has a node")
	assert.False(t, deadlocked(placed, leaving, crowded, crowded), "a node is about to be free")
	assert.False(t, deadlocked(placed, pending("untolerated taint"), pending("untolerated taint")), "stopping the old pod would not help")
}
