package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Down names the nodes that have no kubelet. One that is merely not ready may be so for want of the very pod that a
// hop waits for.
func (c *Cluster) Down() []string {
	var down []string
	for _, node := range c.Nodes {
		if slices.ContainsFunc(node.Object.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
		}) {
			down = append(down, node.Name)
		}
	}
	return down
}
