package talos

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval  = 100 * time.Millisecond
	evictionRetry = 5 * time.Second
	evictionGrace = 60
)

// drain is the one of the legacy upgrade. A pod that cannot be evicted in time goes down with the node.
func (b *boot) drain(ctx context.Context) error {
	cordoning, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := b.editNode(cordoning, func(node *corev1.Node) bool {
		if node.Spec.Unschedulable {
			return false
		}
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, constants.AnnotationCordonedKey, constants.AnnotationCordonedValue)
		return true
	}); err != nil {
		return fmt.Errorf("error cordoning node: %w", err)
	}

	pods, err := b.cluster.Plane.Client().CoreV1().Pods("").List(cordoning, metav1.ListOptions{FieldSelector: "spec.nodeName=" + b.hostname})
	if err != nil {
		return fmt.Errorf("cannot get pods for node %s: %w", b.hostname, err)
	}
	ctx, cancel = context.WithTimeout(ctx, b.cluster.Scenario.Timings.NodeDrain)
	defer cancel()
	var evictions sync.WaitGroup
	for _, pod := range pods.Items {
		_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		if owner := metav1.GetControllerOf(&pod); !mirror && owner != nil && owner.Kind != "DaemonSet" && pod.DeletionTimestamp == nil {
			evictions.Go(func() { b.evict(ctx, &pod) })
		}
	}
	evictions.Wait()
	return nil
}

func (b *boot) evict(ctx context.Context, pod *corev1.Pod) {
	pods := b.cluster.Plane.Client().CoreV1().Pods(pod.Namespace)
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewDeleteOptions(evictionGrace),
	}
	err := pods.EvictV1(ctx, eviction)
	for apierrors.IsTooManyRequests(err) && sleep(ctx, evictionRetry) {
		err = pods.EvictV1(ctx, eviction)
	}
	if err != nil {
		return
	}
	for sleep(ctx, pollInterval) {
		now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && now.UID != pod.UID {
			return
		}
	}
}

// uncordon lifts the node's own cordon, and nobody else's.
func (b *boot) uncordon(ctx context.Context) {
	// It fails only when the boot ends, and the next boot tries again.
	_ = b.editNode(ctx, func(node *corev1.Node) bool {
		var upgrading bool
		b.locked(func() { upgrading = b.sequence != nil })
		if _, own := node.Annotations[constants.AnnotationCordonedKey]; !own || !node.Spec.Unschedulable || upgrading {
			return false
		}
		node.Spec.Unschedulable = false
		delete(node.Annotations, constants.AnnotationCordonedKey)
		return true
	})
}

// editNode retries until ctx ends. edit reports whether it made a change.
func (b *boot) editNode(ctx context.Context, edit func(*corev1.Node) bool) error {
	nodes := b.cluster.Plane.Client().CoreV1().Nodes()
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		node, err := nodes.Get(ctx, b.hostname, metav1.GetOptions{})
		if err == nil && edit(node) {
			_, err = nodes.Update(ctx, node, metav1.UpdateOptions{FieldManager: "machined"})
		}
		return err == nil, nil
	})
}
