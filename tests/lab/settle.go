package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

// claimPatience is how long a pod may wait for its volume before it counts as stuck.
const claimPatience = 10 * time.Second

// Settle waits until every workload has its pods, and each pod is ready, has finished, cannot be scheduled or
// is annotated to misbehave. It knows nothing of the fleet's rules, nor of nodes that are down.
func (l *Lab) Settle(ctx context.Context) error {
	var awaited error
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if err := l.unsettled(ctx); ctx.Err() == nil {
			awaited = err
		}
		return awaited == nil && ctx.Err() == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the pods to settle: %w", errors.Join(awaited, err))
	}
	return nil
}

func (l *Lab) unsettled(ctx context.Context) error {
	apps, all := l.Kube().AppsV1(), metav1.ListOptions{}
	pods, err := l.Kube().CoreV1().Pods("").List(ctx, all)
	if err != nil {
		return err
	}
	// ready counts the ready pods, and stuck the others, by the UID of their owner.
	ready, stuck := map[types.UID]int32{}, map[types.UID]int32{}
	for _, pod := range pods.Items {
		var owner types.UID
		if controller := metav1.GetControllerOf(&pod); controller != nil {
			owner = controller.UID
		}
		switch {
		case kubelet.PodReady(&pod):
			ready[owner]++
		case isStuck(&pod):
			stuck[owner]++
		default:
			return fmt.Errorf("pod %s/%s is not ready", pod.Namespace, pod.Name)
		}
	}

	deployments, deploymentsErr := apps.Deployments("").List(ctx, all)
	replicaSets, replicaSetsErr := apps.ReplicaSets("").List(ctx, all)
	statefulSets, statefulSetsErr := apps.StatefulSets("").List(ctx, all)
	daemonSets, daemonSetsErr := apps.DaemonSets("").List(ctx, all)
	errs := []error{deploymentsErr, replicaSetsErr, statefulSetsErr, daemonSetsErr}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	require := func(settled bool, kind string, o metav1.ObjectMeta, observed int64) {
		if !settled || observed != o.Generation {
			errs = append(errs, fmt.Errorf("%s %s/%s lacks pods", kind, o.Namespace, o.Name))
		}
	}
	readyBelow := map[types.UID]int32{}
	for _, s := range replicaSets.Items {
		refused := slices.ContainsFunc(s.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure })
		require(refused || ready[s.UID]+stuck[s.UID] >= *s.Spec.Replicas, "ReplicaSet", s.ObjectMeta, s.Status.ObservedGeneration)
		if controller := metav1.GetControllerOf(&s); controller != nil {
			readyBelow[controller.UID] += ready[s.UID]
		}
	}
	for _, d := range deployments.Items {
		_, hasReplicaSet := readyBelow[d.UID]
		require(hasReplicaSet && d.Status.ReadyReplicas == readyBelow[d.UID], "Deployment", d.ObjectMeta, d.Status.ObservedGeneration)
	}
	for _, s := range statefulSets.Items {
		require(stuck[s.UID] > 0 || s.Status.ReadyReplicas == *s.Spec.Replicas, "StatefulSet", s.ObjectMeta, s.Status.ObservedGeneration)
	}
	for _, s := range daemonSets.Items {
		require(s.Status.NumberReady+stuck[s.UID] >= s.Status.DesiredNumberScheduled && s.Status.NumberReady == ready[s.UID],
			"DaemonSet", s.ObjectMeta, s.Status.ObservedGeneration)
	}
	return errors.Join(errs...)
}

func isStuck(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return true
	}
	if pod.Annotations[kubelet.BehaviourAnnotation] != "" && len(pod.Status.ContainerStatuses) > 0 {
		return true
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		// These reasons pass by themselves: a claim gets bound, and a node that has just started gets ready.
		passing := strings.Contains(strings.ToLower(c.Message), "persistentvolumeclaim") || pod.Labels["k8s-app"] == "kube-dns"
		return c.Reason == corev1.PodReasonUnschedulable && (!passing || time.Since(c.LastTransitionTime.Time) > claimPatience)
	})
}
