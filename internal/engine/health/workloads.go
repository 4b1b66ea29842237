package health

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// ready is cluster.PodReady, less a pod whose containers were last seen before its node booted.
func (s *snapshot) ready(pod *corev1.Pod) bool {
	booted := s.booted[pod.Spec.NodeName]
	return cluster.PodReady(pod) && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil && c.State.Running.StartedAt.Time.Before(booted)
	})
}

// workloadProblems counts pods itself, since a controller's count is as stale as they are.
func (s *snapshot) workloadProblems() (problems []cluster.Problem) {
	add := func(subject, node, aspect, seen string, causes ...string) {
		problems = append(problems, cluster.Problem{
			Key: "workload/" + subject + "/" + aspect, Causes: causes, Area: cluster.AreaWorkloads, Subject: subject, Node: node, Seen: seen,
		})
	}
	nodes := cluster.Names(s.nodes)
	ready, present := map[cluster.Owner]int{}, map[cluster.Owner]int{}
	for i := range s.workloads.Pods {
		pod := &s.workloads.Pods[i]
		owner, node := cluster.OwnerOf(pod), podNode(pod)
		switch {
		case cluster.PodFinished(pod):
			continue
		case s.ready(pod):
			ready[owner]++
		case !slices.Contains(nodes, node):
			// A machine that came back under a new name leaves its old Node, and that Node's own pods, behind.
		case cluster.PodStatic(pod):
			add("pod "+cluster.PodName(pod), node, "ready", "is not ready")
		case owner.Kind == cluster.DaemonSet:
			add(owner.String(), node, node, "is not ready on "+node)
		}
		present[owner]++
	}
	for i := range s.workloads.DaemonSets {
		set := &s.workloads.DaemonSets[i]
		owner := cluster.Owner{Kind: cluster.DaemonSet, Namespace: set.Namespace, Name: set.Name}
		if wanted := int(set.Status.DesiredNumberScheduled); present[owner] < wanted && set.DeletionTimestamp == nil {
			add(owner.String(), "", "scheduled", fmt.Sprintf("has %d of %d pods", present[owner], wanted), missing(wanted-present[owner])...)
		}
	}
	for owner, wanted := range s.workloads.Replicas() {
		for _, floor := range floors(owner, wanted) {
			if ready[owner] < floor.pods {
				add(owner.String(), "", floor.name, fmt.Sprintf("has %d of %d pods ready", ready[owner], wanted), missing(floor.pods-ready[owner])...)
			}
		}
	}
	slices.SortFunc(problems, func(a, b cluster.Problem) int { return strings.Compare(a.Key, b.Key) })
	return problems
}

// missing has a cause for each pod that is lacking, so that one more is a new problem and one fewer is not.
func missing(pods int) []string {
	causes := make([]string, pods)
	for i := range causes {
		causes[i] = fmt.Sprint(i+1, " missing")
	}
	return causes
}

type floor struct {
	name string
	pods int
}

// floors are the counts that a workload should reach. Each has a key of its own, so that one which was short before
// the hop is still not allowed to go down in it. An ordinary Deployment need not be whole: in a large cluster some
// always scale or roll, and two ready pods carry it through the next drain.
func floors(owner cluster.Owner, wanted int) []floor {
	all := []floor{{"up", min(wanted, 1)}, {"redundant", min(wanted, 2)}}
	if owner.Kind == cluster.StatefulSet || owner.Namespace == metav1.NamespaceSystem {
		all = append(all, floor{"whole", wanted})
	}
	return all
}

// podNode is the node that a pod is on or, for a DaemonSet's that is not bound yet, is meant for.
func podNode(pod *corev1.Pod) string {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}
