package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// A node is piled up when it carries twice what the idlest does, and the gap is worth a pod's restart.
	pileUpShare = 0.25
	pileUpPods  = 10
)

var metricsAPI = schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}

// Moved is a pod that a drain removed.
type Moved struct {
	Owner cluster.Owner
	// Known holds the workload's pods at that time. Any other came later.
	Known []types.UID
}

func moved(v *view, pod *corev1.Pod) Moved {
	m := Moved{Owner: cluster.OwnerOf(pod)}
	for _, other := range v.placement.Of(m.Owner) {
		m.Known = append(m.Known, other.UID)
	}
	return m
}

// PileUp describes an uneven load, and how to fix a node that the hop left with far more than its share. It is empty
// when the load is even.
func (d *Drainer) PileUp(ctx context.Context, moved []Moved) (string, error) {
	var (
		nodes  []corev1.Node
		pods   []corev1.Pod
		limits restartLimits
	)
	group, listing := errgroup.WithContext(ctx)
	listInto(listing, group, &nodes, d.Kube.Core.CoreV1().Nodes().List)
	listInto(listing, group, &pods, d.Kube.Core.CoreV1().Pods("").List)
	listInto(listing, group, &limits.deployments, d.Kube.Core.AppsV1().Deployments("").List)
	listInto(listing, group, &limits.budgets, d.Kube.Core.PolicyV1().PodDisruptionBudgets("").List)
	usage := d.usage(ctx)
	if err := group.Wait(); err != nil {
		return "", fmt.Errorf("looking for a pile-up: %w", err)
	}
	workers := metrics{usage, d.podUsage(ctx)}.workers(nodes, cluster.NewPlacement(nodes, pods, nil))
	return strings.TrimSpace(d.describe(workers) + "\n" + pileUp(nodes, pods, usage, moved, limits)), nil
}

// usage is empty without a metrics API, which may also still be starting after the last drain.
func (d *Drainer) usage(ctx context.Context) map[string]corev1.ResourceList {
	objects, _ := d.Kube.Objects(ctx, metricsAPI.WithResource("nodes"), "", "")
	usage := map[string]corev1.ResourceList{}
	for _, object := range objects {
		var reported struct {
			Usage corev1.ResourceList `json:"usage"`
		}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &reported) == nil {
			usage[object.GetName()] = reported.Usage
		}
	}
	return usage
}

type load struct {
	node *corev1.Node
	pods []*corev1.Pod
	// weight is the share in use of its scarcer resource or, without metrics, its number of pods.
	weight float64
	// measured says which of the two.
	measured bool
	text     string
}

func pileUp(nodes []corev1.Node, pods []corev1.Pod, usage map[string]corev1.ResourceList, moved []Moved, limits restartLimits) string {
	all, gap := loads(nodes, cluster.NewPlacement(nodes, pods, nil), usage)
	if len(all) < 2 {
		return ""
	}
	idlest, busiest := all[0], all[len(all)-1]
	if busiest.weight < 2*idlest.weight || busiest.weight-idlest.weight < gap {
		return ""
	}

	var commands, drawn, stuck []string
	for _, pod := range busiest.pods {
		owner := cluster.OwnerOf(pod)
		first := slices.IndexFunc(moved, func(m Moved) bool { return m.Owner == owner })
		switch {
		case first < 0 || slices.Contains(moved[first].Known, pod.UID) || owner.Kind != cluster.Deployment || len(cluster.PodClaims(pod)) > 0:
		case prefers(pod, busiest.node):
			drawn = append(drawn, cluster.PodName(pod))
		case !limits.allowRestart(pod):
			stuck = append(stuck, cluster.PodName(pod))
		default:
			commands = append(commands, fmt.Sprintf("  kubectl -n %s rollout restart deployment/%s && kubectl -n %[1]s rollout status deployment/%[2]s", pod.Namespace, owner.Name))
		}
	}
	if len(commands)+len(drawn)+len(stuck) == 0 {
		return ""
	}
	name := busiest.node.Name
	lines := []string{fmt.Sprintf("Pods have piled up on %s (%s), while %s has room (%s).", name, busiest.text, idlest.node.Name, idlest.text)}
	if len(commands) > 0 {
		lines = append(lines, "This hop put these stateless pods there. To move them without an outage, restart one Deployment at a time until the load is even:", "  kubectl cordon "+name)
		lines = append(append(lines, slices.Compact(slices.Sorted(slices.Values(commands)))...), "  kubectl uncordon "+name)
	}
	if len(drawn) > 0 {
		lines = append(lines, "A preferred affinity would send these back: "+spelling.Some(drawn, 6, ", ")+".")
	}
	if len(stuck) > 0 {
		lines = append(lines, "Moving these would cause an outage or break a PodDisruptionBudget: "+spelling.Some(stuck, 6, ", ")+".")
	}
	return strings.Join(lines, "\n")
}

// restartLimits say how many pods a restart takes down, and how many may be.
type restartLimits struct {
	deployments []appsv1.Deployment
	budgets     []policyv1.PodDisruptionBudget
}

// allowRestart reports whether a restart of the pod's Deployment leaves it serving, and within its budgets.
func (l restartLimits) allowRestart(pod *corev1.Pod) bool {
	i := slices.IndexFunc(l.deployments, func(d appsv1.Deployment) bool {
		return d.Namespace == pod.Namespace && d.Name == cluster.OwnerOf(pod).Name
	})
	if i < 0 || l.deployments[i].Spec.Strategy.RollingUpdate == nil {
		return false
	}
	spec := l.deployments[i].Spec
	replicas := int(ptr.Deref(spec.Replicas, 1))
	down, _ := intstr.GetScaledValueFromIntOrPercent(spec.Strategy.RollingUpdate.MaxUnavailable, replicas, false)
	if surge, _ := intstr.GetScaledValueFromIntOrPercent(spec.Strategy.RollingUpdate.MaxSurge, replicas, true); surge == 0 {
		down = max(down, 1)
	}
	return down < replicas && !slices.ContainsFunc(l.budgets, func(budget policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) && int(budget.Status.DisruptionsAllowed) < down
	})
}

// loads weighs the schedulable nodes, lightest first, and gives the gap that matters in the same unit.
func loads(nodes []corev1.Node, p *cluster.Placement, usage map[string]corev1.ResourceList) (all []load, gap float64) {
	measured := true
	for i := range nodes {
		if node := &nodes[i]; schedulable(cluster.Node{Object: *node}) {
			all = append(all, load{node: node, pods: p.Leaving(node.Name)})
			measured = measured && usage[node.Name] != nil
		}
	}
	for i := range all {
		l := &all[i]
		l.weight, l.text, gap = float64(len(l.pods)), english.Plural(len(l.pods), "pod", ""), pileUpPods
		if measured {
			share := func(name corev1.ResourceName) float64 {
				used, has := usage[l.node.Name][name], l.node.Status.Allocatable[name]
				return float64(used.MilliValue()) / float64(max(has.MilliValue(), 1))
			}
			cpu, memory := share(corev1.ResourceCPU), share(corev1.ResourceMemory)
			l.weight, l.measured, gap = max(cpu, memory), true, pileUpShare
			l.text += fmt.Sprintf(", using %.0f%% of its CPU and %.0f%% of its memory", 100*cpu, 100*memory)
		}
	}
	slices.SortStableFunc(all, func(a, b load) int { return cmp.Compare(a.weight, b.weight) })
	return all, gap
}

// prefers reports whether an affinity draws the pod to the node, or to other pods that may be on it.
func prefers(pod *corev1.Pod, node *corev1.Node) bool {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil {
		return affinity != nil && affinity.PodAffinity != nil
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	return affinity.PodAffinity != nil || (err == nil && terms.Score(node) > 0)
}
