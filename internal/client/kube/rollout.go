package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Rollout is how far a DaemonSet, Deployment or StatefulSet has come. Helm's own wait is content with as many pods
// missing as may be unavailable, which on a small cluster is all of them.
type Rollout struct {
	ID diff.ID
	// Observed is true once its controller has seen the latest change.
	Observed bool
	// Manual is true when its pods are replaced only as they are deleted.
	Manual bool
	// Old counts the pods of earlier templates.
	Desired, Updated, Available, Old int
	Pods                             []corev1.Pod
}

// Rollout reads a workload and its pods.
func (c *Client) Rollout(ctx context.Context, id diff.ID) (Rollout, error) {
	r := Rollout{ID: id}
	selector, err := r.read(ctx, c)
	if err != nil {
		return r, err
	}
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)}
	r.Pods, err = List[corev1.Pod](ctx, c.Core.CoreV1().Pods(id.Namespace).List, options)
	return r, err
}

func (r *Rollout) read(ctx context.Context, c *Client) (*metav1.LabelSelector, error) {
	apps, get := c.Core.AppsV1(), metav1.GetOptions{}
	switch r.ID.Kind {
	case "DaemonSet":
		w, err := apps.DaemonSets(r.ID.Namespace).Get(ctx, r.ID.Name, get)
		if err != nil {
			return nil, err
		}
		r.Observed, r.Manual = w.Status.ObservedGeneration >= w.Generation, w.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
		r.Desired, r.Updated, r.Available = int(w.Status.DesiredNumberScheduled), int(w.Status.UpdatedNumberScheduled), int(w.Status.NumberAvailable)
		return w.Spec.Selector, nil
	case "StatefulSet":
		w, err := apps.StatefulSets(r.ID.Namespace).Get(ctx, r.ID.Name, get)
		if err != nil {
			return nil, err
		}
		strategy := w.Spec.UpdateStrategy
		partitioned := strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0
		r.Observed, r.Manual = w.Status.ObservedGeneration >= w.Generation, partitioned || strategy.Type == appsv1.OnDeleteStatefulSetStrategyType
		r.Desired, r.Updated, r.Available = int(ptr.Deref(w.Spec.Replicas, 1)), int(w.Status.UpdatedReplicas), int(w.Status.AvailableReplicas)
		return w.Spec.Selector, nil
	}
	w, err := apps.Deployments(r.ID.Namespace).Get(ctx, r.ID.Name, get)
	if err != nil {
		return nil, err
	}
	r.Observed, r.Manual = w.Status.ObservedGeneration >= w.Generation, w.Spec.Paused
	r.Desired, r.Updated, r.Available = int(ptr.Deref(w.Spec.Replicas, 1)), int(w.Status.UpdatedReplicas), int(w.Status.AvailableReplicas)
	r.Old = int(w.Status.Replicas - w.Status.UpdatedReplicas)
	return w.Spec.Selector, nil
}

// Unfinished says what is still awaited, or is nil. It does not wait for a DaemonSet's pods on the nodes that are down,
// nor for a spare replica that has no node left to run on.
func (r Rollout) Unfinished(down []string) error {
	updated, available := r.Desired, r.Desired
	for _, pod := range r.Pods {
		if r.ID.Kind == "DaemonSet" && slices.Contains(down, pod.Spec.NodeName) {
			updated, available = updated-1, available-1
		} else if r.ID.Kind == "Deployment" && crowdedOut(pod) && available > 1 {
			available--
		}
	}
	var state string
	switch {
	case !r.Observed:
		return fmt.Errorf("%s: its controller has not seen the change", r.ID)
	case r.Updated < updated && !r.Manual:
		state = fmt.Sprintf("%d of %d pods are updated", r.Updated, r.Desired)
	case r.Old > 0 && !r.Manual:
		state = "old pods still run"
	case r.Available < available:
		state = fmt.Sprintf("%d of %d pods are ready", r.Available, r.Desired)
	default:
		return nil
	}
	return errors.New(r.ID.String() + ": " + state + r.problem())
}

// crowdedOut reports whether a pod waits only because its siblings, or their ports, fill the nodes.
func crowdedOut(pod corev1.Pod) bool {
	why := unschedulable(pod)
	return strings.Contains(why, "anti-affinity") || strings.Contains(why, "free ports")
}

func unschedulable(pod corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable && pod.DeletionTimestamp == nil {
			// The scheduler goes on to say why preemption would not help.
			why, _, _ := strings.Cut(condition.Message, ". ")
			return why
		}
	}
	return ""
}

// problem names a pod that is not ready, and why. One that is stopping comes last: it matters only on a dead node.
func (r Rollout) problem() string {
	var text, stopping string
	for _, pod := range r.Pods {
		switch {
		case pod.DeletionTimestamp != nil:
			stopping = fmt.Sprintf(" (%s on %s: it has not stopped)", pod.Name, pod.Spec.NodeName)
		case cluster.PodReady(&pod):
		case pod.Spec.NodeName != "":
			return fmt.Sprintf(" (%s on %s: %s)", pod.Name, pod.Spec.NodeName, waitingFor(pod))
		case text == "" && unschedulable(pod) != "":
			text = fmt.Sprintf(" (%s: %s)", pod.Name, unschedulable(pod))
		}
	}
	return cmp.Or(text, stopping)
}

func containerStatuses(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func waitingFor(pod corev1.Pod) string {
	for _, container := range containerStatuses(pod) {
		if waiting := container.State.Waiting; waiting != nil {
			return container.Name + " is in " + waiting.Reason
		}
	}
	return "not ready"
}

// Crashing finds a container that is in a crash loop, and how often it was restarted.
func Crashing(pod corev1.Pod) (container string, restarts int) {
	for _, status := range containerStatuses(pod) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason == "CrashLoopBackOff" {
			return status.Name, int(status.RestartCount)
		}
	}
	return "", 0
}

// Deadlocked reports whether a Deployment's new pods all wait for the nodes that its old pods hold. Its controller
// keeps the last old pod until a new one is ready, so with two anti-affine replicas on one node it waits for ever.
func (r Rollout) Deadlocked() (nodesHeld int, deadlocked bool) {
	waiting := 0
	for _, pod := range r.Pods {
		switch {
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		case pod.DeletionTimestamp != nil:
			return 0, false
		case crowdedOut(pod):
			waiting++
		default:
			nodesHeld++
		}
	}
	return nodesHeld, r.Observed && !r.Manual && r.Old > 0 && r.Updated == r.Desired && nodesHeld == r.Old && waiting == r.Updated
}
