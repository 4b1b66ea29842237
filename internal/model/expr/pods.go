package expr

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// PodsByNamespace prepares Input.Pods for every namespace.
func PodsByNamespace(pods []corev1.Pod, ready, stuck func(*corev1.Pod) bool) map[string][]Pod {
	all := map[string][]Pod{}
	for i := range pods {
		if pod := &pods[i]; !cluster.PodFinished(pod) {
			all[pod.Namespace] = append(all[pod.Namespace], Pod{
				Name: pod.Name, Node: pod.Spec.NodeName, Labels: pod.Labels, Ready: ready(pod), Stuck: stuck(pod),
			})
		}
	}
	return all
}
