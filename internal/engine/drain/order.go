package drain

import (
	"cmp"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// Order sorts nodes for a rolling reboot. Among control planes the etcd leader is last, so that leadership moves once.
// Workers go from the one with the least on it, the canary, to the one with the most state. In either group a node
// that is down already comes first, since it costs nothing.
func (d *Drainer) Order(c *cluster.Cluster, w *cluster.Workloads, nodes []cluster.Node) []cluster.Node {
	claims, pods := map[string]int{}, map[string]int{}
	for i := range w.Pods {
		if pod := &w.Pods[i]; cluster.PodLeaves(pod) {
			pods[pod.Spec.NodeName]++
			claims[pod.Spec.NodeName] += len(cluster.PodClaims(pod))
		}
	}
	leader := c.Etcd.Leader()
	rank := func(node cluster.Node) []int {
		group := flag(node.ControlPlane == (d.Rollout.Order == policy.WorkersFirst))
		up := flag(node.Ready() && node.Unreachable == "")
		if node.ControlPlane {
			return []int{group, up, flag(node.Name == leader)}
		}
		return []int{group, up, claims[node.Name], pods[node.Name]}
	}
	return slices.SortedFunc(slices.Values(nodes), func(a, b cluster.Node) int {
		return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
	})
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}
