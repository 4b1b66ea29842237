package drain

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// mostShare is how many times its share a worker may carry.
	mostShare = 1.25
	// A smaller gap to the idlest worker is not worth a pod's restart: in pods, and as a share of a node's room.
	leastPods, leastUsage = 2, 0.05
)

// metrics is what the nodes use, by name, and the pods, by namespace/name. Both are empty without a metrics API.
type metrics struct {
	nodes, pods map[string]corev1.ResourceList
}

// weigh is what some pods add to a node's weight.
func (m metrics) weigh(on load, pods ...*corev1.Pod) (added float64) {
	if !on.measured {
		return float64(len(pods))
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		has, sum := on.node.Status.Allocatable[name], int64(0)
		for _, pod := range pods {
			used := m.pods[cluster.PodName(pod)][name]
			sum += used.MilliValue()
		}
		added = max(added, float64(sum)/float64(max(has.MilliValue(), 1)))
	}
	return added
}

// workers weighs the nodes that no taint keeps for special pods, lightest first. It counts pods that are too idle to
// show in their nodes' usage.
func (m metrics) workers(nodes []corev1.Node, p *cluster.Placement) []load {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
		})
	})
	all, _ := loads(nodes, p, m.nodes)
	if over, _ := overloaded(all); len(over) == 0 && !slices.ContainsFunc(all, func(l load) bool { return m.weigh(l, l.pods...) >= leastUsage }) {
		all, _ = loads(nodes, p, nil)
	}
	return all
}

// overloaded lists, heaviest first, the workers with more than mostShare times their share.
func overloaded(all []load) (over []load, share float64) {
	for _, l := range all {
		share += l.weight
	}
	share /= float64(max(len(all), 1))
	for _, l := range slices.Backward(all) {
		least := map[bool]float64{true: leastUsage, false: leastPods}[l.measured]
		if l.weight > mostShare*share && l.weight-all[0].weight >= least {
			over = append(over, l)
		}
	}
	return over, share
}

// lopsided reports whether the numbers of pods differ so much that it is worth saying, whatever they use. Among five
// workers or more, an empty one leaves the others within mostShare.
func lopsided(all []load) bool {
	fewest, most := math.MaxInt, 0
	for _, l := range all {
		fewest, most = min(fewest, len(l.pods)), max(most, len(l.pods))
	}
	return fewest == 0 && most > leastPods || most-fewest >= max(fewest, pileUpPods)
}

// describe is empty for an even load.
func (d *Drainer) describe(all []load) string {
	next := "rollout.rebalance: true has the next hop even it out."
	switch over, _ := overloaded(all); {
	case len(over) == 0 && !lopsided(all):
		return ""
	case len(over) == 0:
		next = "No worker carries much more than its share, so rollout.rebalance moves no more pods."
	case d.Rollout.Rebalance:
		next = "hop has moved all that it may."
	}
	var each []string
	for _, l := range slices.Backward(all) {
		each = append(each, l.node.Name+" has "+l.text)
	}
	if most := 8; len(each) > most {
		each = slices.Concat(each[:most/2], []string{fmt.Sprintf("%d more are between", len(each)-most)}, each[len(each)-most/2:])
	}
	return "The load is uneven: " + strings.Join(each, "; ") + ". " + next
}
