package drain

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// The stages in which pods leave. Without its backend a fail-closed webhook rejects the drain's own deletes, and the
// pods that would replace the evicted ones.
const (
	webhooksFirst = iota
	ordinary
	webhooksLast
)

// departure decides the order in which a node's pods leave. It does no I/O.
type departure struct {
	node    string
	deletes func(*view, *corev1.Pod) bool
	// stages holds the pods that were here at the cordon. One that comes later tolerates it, and would come again.
	stages map[types.UID]int
	// moving holds the webhook Services whose backend goes first, and that backend's workload.
	moving map[string]cluster.Owner
	// colocated holds the workloads that had several ready pods, all of them here.
	colocated map[cluster.Owner]bool
	// short holds those that had not yet got back what a drain beside this one took.
	short map[cluster.Owner]bool
	// together holds the pods that shared a volume, for which no replacement can be awaited.
	together map[types.UID]bool
	// readyBefore is the Drainer's.
	readyBefore map[cluster.Owner]int
}

func newDeparture(v *view, node string, deletes func(*view, *corev1.Pod) bool, readyBefore map[cluster.Owner]int) *departure {
	d := &departure{
		node: node, deletes: deletes, readyBefore: readyBefore,
		stages: map[types.UID]int{}, moving: map[string]cluster.Owner{}, together: map[types.UID]bool{},
		colocated: map[cluster.Owner]bool{}, short: map[cluster.Owner]bool{},
	}
	for _, pod := range v.placement.Leaving(node) {
		name, owner := cluster.PodName(pod), cluster.OwnerOf(pod)
		own := replicasOf(v, owner, node)
		d.colocated[owner], d.short[owner] = own.colocated(), own.ready < min(readyBefore[owner], v.wanted[owner])
		d.stages[pod.UID], d.together[pod.UID] = ordinary, v.placement.SharesVolume(pod, v.placement.Of(owner))
		for service, backends := range v.webhooks {
			switch {
			case !slices.Contains(backends, name):
			case owner != cluster.Owner{} && v.placement.Movable(pod):
				d.stages[pod.UID], d.moving[service] = webhooksFirst, owner
			default:
				d.stages[pod.UID] = webhooksLast
			}
		}
	}
	return d
}

func (d *departure) leaves(pod *corev1.Pod) bool {
	_, listed := d.stages[pod.UID]
	return listed
}

// pick returns the pods to remove now, and what else is awaited. The drain is over when both are empty.
func (d *departure) pick(v *view) (going []*corev1.Pod, waiting []string) {
	// Only its kubelet can confirm that a pod has stopped.
	reports := slices.ContainsFunc(v.nodes, func(n corev1.Node) bool { return n.Name == d.node && cluster.Node{Object: n}.Ready() })
	pods := slices.DeleteFunc(v.placement.Leaving(d.node), func(pod *corev1.Pod) bool {
		return !d.leaves(pod) || (pod.DeletionTimestamp != nil && !reports)
	})
	stage := webhooksLast
	for _, pod := range pods {
		stage = min(stage, d.stages[pod.UID])
	}
	if stage > webhooksFirst {
		if waiting = d.awaitedWebhooks(v); len(waiting) > 0 {
			return nil, waiting
		}
	}

	taken := map[cluster.Owner]int{}
	for _, pod := range pods {
		if d.stages[pod.UID] != stage {
			continue
		}
		if reason := d.holds(v, pod, taken); reason != "" {
			waiting = append(waiting, cluster.PodName(pod)+" "+reason)
			continue
		}
		going = append(going, pod)
	}
	return going, waiting
}

func (d *departure) awaitedWebhooks(v *view) (waiting []string) {
	for _, service := range slices.Sorted(maps.Keys(d.moving)) {
		backends, known := v.webhooks[service]
		owner := d.moving[service]
		// An endpoint outlives its pod for a moment.
		served := slices.ContainsFunc(v.placement.In(owner.Namespace), func(pod *corev1.Pod) bool {
			return !d.leaves(pod) && cluster.PodReady(pod) && slices.Contains(backends, cluster.PodName(pod))
		})
		if known && !served && !replicasOf(v, owner, d.node).stuck {
			waiting = append(waiting, fmt.Sprintf("admission webhook %s has no ready endpoint on another node", service))
		}
	}
	return waiting
}

// holds says why a pod has to stay for now. taken counts the ready pods that this round has picked.
func (d *departure) holds(v *view, pod *corev1.Pod, taken map[cluster.Owner]int) string {
	if pod.DeletionTimestamp != nil {
		return "is stopping"
	}
	if keeper, kept := v.kept[cluster.PodName(pod)]; kept && !d.deletes(v, pod) {
		return "stays until " + keeper + " has switched over"
	}
	owner := cluster.OwnerOf(pod)
	wanted, replicated := v.wanted[owner]
	if !replicated || !cluster.PodReady(pod) || d.together[pod.UID] {
		return ""
	}
	own := replicasOf(v, owner, d.node)
	d.readyBefore[owner] = max(d.readyBefore[owner], own.ready)
	whole := min(d.readyBefore[owner], wanted)
	if d.short[owner] && own.ready >= whole {
		// Only now does it show where its replicas are.
		d.colocated[owner], d.short[owner] = own.colocated(), false
	}
	ready := own.ready - taken[owner]
	replacementDue := ready < whole && !own.stuck
	if replacementDue && (ready == 1 || d.colocated[owner]) {
		return "stays until another pod of " + owner.String() + " is ready"
	}
	taken[owner]++
	return ""
}

type replicas struct {
	ready, readyHere int
	// stuck is true when a replacement has found no node, so that waiting for it is no use.
	stuck bool
}

func (r replicas) colocated() bool { return r.ready > 1 && r.readyHere == r.ready }

func replicasOf(v *view, owner cluster.Owner, node string) (r replicas) {
	for _, pod := range v.placement.Of(owner) {
		r.stuck = r.stuck || cluster.PodUnschedulable(pod)
		if cluster.PodReady(pod) {
			r.ready++
			if pod.Spec.NodeName == node {
				r.readyHere++
			}
		}
	}
	return r
}
