package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// DrainOutage warns of what a node's drain takes down, in one finding with a sentence for each cause.
func DrainOutage(p *cluster.Placement, services []corev1.Service, node string) []Finding {
	var bare, local []*corev1.Pod
	for _, pod := range p.Leaving(node) {
		switch {
		case cluster.OwnerOf(pod) == cluster.Owner{}:
			bare = append(bare, pod)
		case p.Local(pod):
			local = append(local, pod)
		}
	}
	var stranded, moving, sharing, colocated []string
	for _, pods := range outageWorkloads(p, services, node) {
		switch name := outageName(pods[0]); {
		case p.Tied(pods[0]):
			stranded = append(stranded, name)
		case len(pods) == 1:
			moving = append(moving, name)
		case p.SharesVolume(pods[0], pods):
			sharing = append(sharing, name)
		default:
			colocated = append(colocated, name)
		}
	}

	var seen, next []string
	say := func(list, sentence, step string) {
		if list != "" {
			seen = append(seen, sentence+": "+list+".")
			if step != "" && !slices.Contains(next, step) {
				next = append(next, step)
			}
		}
	}
	const spread = "To keep a service up, give it a ready replica on another node."
	say(spelling.Some(stranded, 6, ", "), "Down until the node is back, as no other node can run them", spread)
	say(spelling.Some(moving, 6, ", "), "Down for a moment, as each has one ready replica and it must move", spread)
	say(spelling.Some(sharing, 6, ", "), "Down while all their replicas move together, since they share a volume that only one node can mount", "")
	say(spelling.Some(colocated, 6, ", "), "All replicas are on this node, and will be moved one at a time", spread)
	say(podNames(local), "Tied to the node by local volumes", "Pods with local volumes start again once the node is uncordoned.")
	say(podNames(bare), "Gone for good, as nothing owns them", "Save the manifest of any such pod that you need.")
	if len(seen) == 0 {
		return nil
	}
	return []Finding{{Guard: Outage, Level: Warn, Subject: node, Seen: strings.Join(seen, "\n"), Next: strings.Join(next, " ")}}
}

// UndrainedOutage warns of what is down while a node restarts with its pods on it.
func UndrainedOutage(p *cluster.Placement, services []corev1.Service, node string) []Finding {
	var names []string
	for _, pods := range outageWorkloads(p, services, node) {
		names = append(names, outageName(pods[0]))
	}
	if len(names) == 0 {
		return nil
	}
	return []Finding{{
		Guard: Outage, Level: Warn, Subject: node,
		Seen: "It is not drained, and has every ready replica of " + spelling.Some(names, 6, ", ") + ".",
		Next: "Expect them to be down until the node is back.",
	}}
}

// outageWorkloads groups the ready pods of the services that have none on any other node.
func outageWorkloads(p *cluster.Placement, services []corev1.Service, node string) (groups [][]*corev1.Pod) {
	var judged []cluster.Owner
	for _, pod := range p.Leaving(node) {
		owner := cluster.OwnerOf(pod)
		if !cluster.PodReady(pod) || slices.Contains(judged, owner) || !outageServes(pod, services) {
			continue
		}
		judged = append(judged, owner)
		ready := slices.DeleteFunc(slices.Clone(p.Of(owner)), func(other *corev1.Pod) bool { return !cluster.PodReady(other) })
		if !slices.ContainsFunc(ready, func(other *corev1.Pod) bool { return other.Spec.NodeName != node }) {
			groups = append(groups, ready)
		}
	}
	slices.SortFunc(groups, func(a, b []*corev1.Pod) int { return strings.Compare(outageName(a[0]), outageName(b[0])) })
	return groups
}

// outageServes tells a service from a job or an operator's per-node helper. A tunnel has no Service, and still is one.
func outageServes(pod *corev1.Pod, services []corev1.Service) bool {
	switch cluster.OwnerOf(pod).Kind {
	case cluster.Deployment, cluster.StatefulSet:
		return true
	case "":
		return false
	}
	for i := range services {
		selector := services[i].Spec.Selector
		if services[i].Namespace == pod.Namespace && len(selector) > 0 && labels.ValidatedSetSelector(selector).Matches(labels.Set(pod.Labels)) {
			return true
		}
	}
	return false
}

func outageName(pod *corev1.Pod) string { return pod.Namespace + "/" + cluster.OwnerOf(pod).Name }

// PodHeadroom warns when the other nodes lack the room for a node's pods.
func PodHeadroom(p *cluster.Placement, node string) []Finding {
	crowded := p.Crowded(node)
	if len(crowded) == 0 {
		return nil
	}
	var short cluster.Room
	for _, pod := range crowded {
		short = short.Plus(cluster.Requests(pod))
	}
	return []Finding{{
		Guard: Headroom, Level: Warn, Subject: node,
		Seen: fmt.Sprintf("The other nodes have no room for %s (requests: %dm CPU, %s of memory).",
			podNames(crowded), short.MilliCPU, humanize.IBytes(uint64(short.Memory))),
		Next: "Make room, or expect them to stay Pending until the node is back. A budget over them may stall the drain.",
	}}
}
