package cluster

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Placement is where pods run and where else they could. It follows the scheduler on taints, node affinity, volumes and
// requests, and leaves out what depends on other pods.
type Placement struct {
	Pods []corev1.Pod

	nodes   []corev1.Node
	on      map[string][]*corev1.Pod
	in      map[string][]*corev1.Pod
	of      map[Owner][]*corev1.Pod
	free    map[string]Room
	volumes map[string]*nodeaffinity.LazyErrorNodeSelector
	// oneNode holds the claims whose volumes only one node can mount at a time.
	oneNode map[string]bool
}

// Room is what pods ask of a node.
type Room struct{ MilliCPU, Memory, Pods int64 }

// Requests is the room that a pod needs.
func Requests(pod *corev1.Pod) Room {
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	return Room{requests.Cpu().MilliValue(), requests.Memory().Value(), 1}
}

// Plus adds two rooms up.
func (r Room) Plus(o Room) Room {
	return Room{r.MilliCPU + o.MilliCPU, r.Memory + o.Memory, r.Pods + o.Pods}
}

func (r Room) holds(o Room) bool {
	return o.MilliCPU <= max(r.MilliCPU, 0) && o.Memory <= max(r.Memory, 0) && o.Pods <= r.Pods
}

func (r Room) less(o Room) Room { return r.Plus(Room{-o.MilliCPU, -o.Memory, -o.Pods}) }

// NewPlacement indexes what was observed.
func NewPlacement(nodes []corev1.Node, pods []corev1.Pod, volumes []corev1.PersistentVolume) *Placement {
	p := &Placement{
		Pods: pods, nodes: nodes, on: map[string][]*corev1.Pod{}, in: map[string][]*corev1.Pod{},
		of: map[Owner][]*corev1.Pod{}, free: map[string]Room{}, volumes: map[string]*nodeaffinity.LazyErrorNodeSelector{},
		oneNode: map[string]bool{},
	}
	for i := range nodes {
		room := nodes[i].Status.Allocatable
		p.free[nodes[i].Name] = Room{room.Cpu().MilliValue(), room.Memory().Value(), room.Pods().Value()}
	}
	for i := range pods {
		if pod := &pods[i]; !PodFinished(pod) {
			p.on[pod.Spec.NodeName] = append(p.on[pod.Spec.NodeName], pod)
			p.in[pod.Namespace] = append(p.in[pod.Namespace], pod)
			owner := OwnerOf(pod)
			p.of[owner] = append(p.of[owner], pod)
			p.free[pod.Spec.NodeName] = p.free[pod.Spec.NodeName].less(Requests(pod))
		}
	}
	for i := range volumes {
		spec := &volumes[i].Spec
		if spec.ClaimRef == nil {
			continue
		}
		claim := spec.ClaimRef.Namespace + "/" + spec.ClaimRef.Name
		p.oneNode[claim] = slices.Equal(spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce})
		if spec.NodeAffinity != nil && spec.NodeAffinity.Required != nil {
			p.volumes[claim] = nodeaffinity.NewLazyErrorNodeSelector(spec.NodeAffinity.Required)
		}
	}
	return p
}

// Leaving lists the pods that a drain of the node removes.
func (p *Placement) Leaving(node string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.on[node]), func(pod *corev1.Pod) bool { return !PodLeaves(pod) })
}

// In lists a namespace's pods that have not finished.
func (p *Placement) In(namespace string) []*corev1.Pod { return p.in[namespace] }

// Of lists a workload's pods that have not finished.
func (p *Placement) Of(owner Owner) []*corev1.Pod { return p.of[owner] }

// Local reports whether the pod's volumes can be reached from no other node.
func (p *Placement) Local(pod *corev1.Pod) bool {
	return slices.ContainsFunc(PodClaims(pod), func(claim string) bool { return p.volumes[claim] != nil }) &&
		!p.anyOther(pod, func(node *corev1.Node) bool { return p.reachesVolumes(pod, node) })
}

// SharesVolume reports whether one of the others mounts a ReadWriteOnce volume of the pod's. A replacement can then
// start on no other node until that one has left too.
func (p *Placement) SharesVolume(pod *corev1.Pod, others []*corev1.Pod) bool {
	return slices.ContainsFunc(PodClaims(pod), func(claim string) bool {
		return p.oneNode[claim] && slices.ContainsFunc(others, func(other *corev1.Pod) bool { return other != pod && slices.Contains(PodClaims(other), claim) })
	})
}

// Tied reports whether no other node would take the pod, however much room it had.
func (p *Placement) Tied(pod *corev1.Pod) bool {
	return !p.anyOther(pod, func(node *corev1.Node) bool { return p.admits(pod, node) })
}

// Movable reports whether another node would take the pod, and has room for it.
func (p *Placement) Movable(pod *corev1.Pod) bool {
	need := Requests(pod)
	return p.anyOther(pod, func(node *corev1.Node) bool { return p.free[node.Name].holds(need) && p.admits(pod, node) })
}

// Crowded lists the pods of a node that could run elsewhere, but find no room when they all leave together.
func (p *Placement) Crowded(node string) (left []*corev1.Pod) {
	pods := slices.DeleteFunc(p.Leaving(node), func(pod *corev1.Pod) bool { return OwnerOf(pod) == Owner{} || p.Tied(pod) })
	needs := make(map[*corev1.Pod]Room, len(pods))
	for _, pod := range pods {
		needs[pod] = Requests(pod)
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(needs[b].Memory, needs[a].Memory), cmp.Compare(needs[b].MilliCPU, needs[a].MilliCPU))
	})
	taken := map[string]Room{}
	for _, pod := range pods {
		placed := p.anyOther(pod, func(other *corev1.Node) bool {
			fits := p.free[other.Name].less(taken[other.Name]).holds(needs[pod]) && p.admits(pod, other)
			if fits {
				taken[other.Name] = taken[other.Name].Plus(needs[pod])
			}
			return fits
		})
		if !placed {
			left = append(left, pod)
		}
	}
	return left
}

func (p *Placement) anyOther(pod *corev1.Pod, suits func(*corev1.Node) bool) bool {
	for i := range p.nodes {
		if p.nodes[i].Name != pod.Spec.NodeName && suits(&p.nodes[i]) {
			return true
		}
	}
	return false
}

func (p *Placement) admits(pod *corev1.Pod, node *corev1.Node) bool {
	if node.Spec.Unschedulable || !(Node{Object: *node}).Ready() {
		return false
	}
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	drawn, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return !repelled && drawn && p.reachesVolumes(pod, node)
}

func (p *Placement) reachesVolumes(pod *corev1.Pod, node *corev1.Node) bool {
	for _, claim := range PodClaims(pod) {
		if selector := p.volumes[claim]; selector != nil {
			if reached, _ := selector.Match(node); !reached {
				return false
			}
		}
	}
	return true
}

// Budget is a disruption budget.
type Budget struct {
	policyv1.PodDisruptionBudget
	// Managed marks one that an add-on releases by itself. Blocks and Waits then say, by node, why it will never do
	// so, or not yet.
	Managed       bool
	Blocks, Waits map[string]string
	Advice        string
	// ProtectsData is true where stopping its pods all the same could lose data.
	ProtectsData bool
}

// Ref is the budget as rollout.deleteBehind names it.
func (b *Budget) Ref() string { return b.Namespace + "/" + b.Name }

// NamesBudget reports whether any of rollout.deleteBehind's patterns names a budget.
func NamesBudget(patterns []string, ref string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, ref)
		return matches
	})
}

// Behind picks the pods that the budget protects.
func (b *Budget) Behind(pods []*corev1.Pod) (behind []*corev1.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		return nil
	}
	for _, pod := range pods {
		if pod.Namespace == b.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			behind = append(behind, pod)
		}
	}
	return behind
}
