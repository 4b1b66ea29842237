package kubelet

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// EndDaemons fails the node's DaemonSet pods and their replacements, as a kubelet does while its node shuts down.
// It returns once each DaemonSet has lost that many pods, which makes their controller back off.
func (k *Kubelet) EndDaemons(ctx context.Context, pods int) {
	lost := map[string]int{}
	_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		for _, pod := range k.fleet.podsOn(k.name) {
			owner := metav1.GetControllerOf(pod)
			if owner == nil || owner.Kind != "DaemonSet" || pod.Status.Phase == corev1.PodFailed {
				continue
			}
			pod = pod.DeepCopy()
			k.fleet.mu.Lock()
			k.setStatus(pod, k.runOf(pod), assessment{state: failed})
			k.fleet.mu.Unlock()
			// After a conflict, the next round has the newer pod.
			if _, err := k.fleet.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err == nil {
				lost[owner.Name]++
			}
		}
		return len(lost) > 0 && slices.Min(slices.Collect(maps.Values(lost))) >= pods, nil
	})
}
