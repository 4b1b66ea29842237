package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Budgets names the disruption budgets that stand in the way of evicting a node's pods.
func Budgets(p *cluster.Placement, budgets []cluster.Budget, deleteBehind []string, node string) []Finding {
	evicted := p.Leaving(node)
	for i := range budgets {
		if cluster.NamesBudget(deleteBehind, budgets[i].Ref()) {
			deleted := budgets[i].Behind(evicted)
			evicted = slices.DeleteFunc(evicted, func(pod *corev1.Pod) bool { return slices.Contains(deleted, pod) })
		}
	}
	// The API server evicts a pod that never started without asking its budget.
	evicted = slices.DeleteFunc(evicted, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil
	})

	var findings []Finding
	covering := map[*corev1.Pod][]string{}
	for i := range budgets {
		budget := &budgets[i]
		here := budget.Behind(evicted)
		if len(here) == 0 {
			continue
		}
		for _, pod := range here {
			covering[pod] = append(covering[pod], budget.Ref())
		}
		if level, seen, advice := budgetVerdict(p, budget, here); seen != "" {
			if !budget.ProtectsData {
				advice += fmt.Sprintf(", or add %s to rollout.deleteBehind to stop its pods cleanly", budget.Ref())
			}
			findings = append(findings, Finding{Guard: DrainBlocked, Level: level, Subject: node, Seen: seen, Next: advice + "."})
		}
	}
	for _, pod := range evicted {
		if refs := covering[pod]; len(refs) > 1 {
			findings = append(findings, Finding{
				Guard: DrainBlocked, Level: Block, Subject: node,
				Seen: fmt.Sprintf("%s is behind budgets %s, and Kubernetes evicts no pod that has more than one.", cluster.PodName(pod), strings.Join(refs, " and ")),
				Next: "Narrow their selectors, or add one of them to rollout.deleteBehind.",
			})
		}
	}
	return findings
}

func budgetVerdict(p *cluster.Placement, budget *cluster.Budget, here []*corev1.Pod) (level Level, seen, advice string) {
	if budget.Managed {
		node, advice := here[0].Spec.NodeName, cmp.Or(budget.Advice, "Fix that")
		if budget.Blocks[node] != "" {
			return Block, budget.Blocks[node], advice
		}
		return Warn, budget.Waits[node], advice
	}
	all := budget.Behind(p.In(budget.Namespace))
	expected := max(int(budget.Status.ExpectedPods), podCount(all, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }))
	needed := budgetNeeds(budget, expected)
	ready, readyHere := podCount(all, cluster.PodReady), podCount(here, cluster.PodReady)
	// A pod that comes back nowhere uses its share of the budget until the node returns.
	stranded := podCount(here, func(pod *corev1.Pod) bool {
		return cluster.PodReady(pod) && (cluster.OwnerOf(pod) == cluster.Owner{} || p.Tied(pod))
	})
	together := podCount(here, func(pod *corev1.Pod) bool { return cluster.PodReady(pod) && p.SharesVolume(pod, here) })
	condition := meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition)
	alwaysUnready := budget.Spec.UnhealthyPodEvictionPolicy != nil && *budget.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow

	switch pods := podNames(here); {
	case readyHere == 0 && (alwaysUnready || (needed > 0 && ready >= needed)):
		return "", "", ""
	case condition != nil && condition.Reason == policyv1.SyncFailedReason:
		return Block, fmt.Sprintf("Kubernetes cannot work out budget %s (%s), so it can never release %s.", budget.Ref(), condition.Message, pods), "Fix the budget"
	case expected == 1 && needed >= 1:
		return Block, fmt.Sprintf("%s is the only instance behind budget %s.", pods, budget.Ref()), "Add an instance"
	case needed >= expected:
		return Block, fmt.Sprintf("Budget %s needs %d of its %d pods, so it can never release %s.", budget.Ref(), needed, expected, pods), "Loosen the budget"
	case stranded > expected-needed:
		return Block, fmt.Sprintf("Budget %s spares %d of its %d pods, but %d of %s can come back on no other node.",
			budget.Ref(), expected-needed, expected, stranded, pods), "Loosen the budget"
	case together > expected-needed:
		return Block, fmt.Sprintf("Budget %s spares %d of its %d pods, but %s share a volume that only one node can mount, and must leave together.",
			budget.Ref(), expected-needed, expected, pods), "Loosen the budget"
	case ready-needed < max(stranded, min(readyHere, 1)):
		return Warn, fmt.Sprintf("Budget %s has too little to spare with %d of %d pods ready, so the drain will wait at %s.",
			budget.Ref(), ready, expected, pods), "Repair the others"
	}
	return "", "", ""
}

// budgetNeeds rounds up, as the disruption controller does for both fields.
func budgetNeeds(budget *cluster.Budget, expected int) int {
	if budget.Spec.MaxUnavailable != nil {
		spared, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, expected, true)
		return max(expected-spared, 0)
	}
	needed, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, expected, true)
	return needed
}

// DeleteBehind warns of entries in rollout.deleteBehind that name no budget, and blocks a pattern that reaches storage.
func DeleteBehind(budgets []cluster.Budget, deleteBehind []string) (findings []Finding) {
	refs := make([]string, len(budgets))
	for i := range budgets {
		if refs[i] = budgets[i].Ref(); budgets[i].ProtectsData && cluster.NamesBudget(deleteBehind, refs[i]) && !slices.Contains(deleteBehind, refs[i]) {
			findings = append(findings, Finding{
				Guard: DataLoss, Level: Block, Subject: refs[i], Next: "Narrow the pattern.",
				Seen: "A pattern in rollout.deleteBehind matches this budget, which keeps a drain from taking the last copy of some data.",
			})
		}
	}
	for _, ref := range deleteBehind {
		if slices.ContainsFunc(refs, func(there string) bool { return cluster.NamesBudget([]string{ref}, there) }) {
			continue
		}
		finding := Finding{Guard: DrainBlocked, Level: Warn, Seen: fmt.Sprintf("rollout.deleteBehind names %s, and there is no such budget.", ref), Next: "Remove it."}
		if meant := spelling.Nearest(ref, refs); meant != "" {
			finding.Next = fmt.Sprintf("Remove it, unless you meant %s.", meant)
		}
		findings = append(findings, finding)
	}
	return findings
}

func podCount(pods []*corev1.Pod, counts func(*corev1.Pod) bool) (n int) {
	for _, pod := range pods {
		if counts(pod) {
			n++
		}
	}
	return n
}

func podNames(pods []*corev1.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = cluster.PodName(pod)
	}
	slices.Sort(names)
	return spelling.Some(names, 6, ", ")
}
