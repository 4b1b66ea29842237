package kubehop

import (
	"cmp"
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// undoTimeout is the least time that an undo gets, however soon the operator wants a new version given up on.
const undoTimeout = 5 * time.Minute

const noEarlierVersion = "no earlier version is known"

func (r *rollout) steps(resuming bool) (steps []plan.Step) {
	for _, group := range r.groups {
		switch {
		case group.has(cluster.Proxy):
			steps = append(steps, r.proxyStep(group))
		case group.has(cluster.Kubelet):
			for _, c := range group {
				steps = append(steps, r.kubeletStep(c))
			}
		default:
			steps = append(steps, r.nodeStep("the control plane", group...))
		}
	}
	// A component that an earlier run left down is seen up or put back, which no gate would do.
	if len(steps) > 0 {
		steps[0].Repairs = resuming && slices.ContainsFunc(r.groups[0], func(c component) bool { return !c.running.Ready })
	}
	return append(steps,
		plan.Step{Name: "the bootstrap manifests", Apply: r.finishClusterWide},
		plan.Step{Name: "Argo CD", Apply: r.restartArgoCD})
}

func (r *rollout) nodeStep(name string, components ...component) plan.Step {
	change := &nodeChange{node: components[0].node}
	for _, c := range components {
		change.moves = append(change.moves, move{component: c, wanted: c.wanted(r.target), previous: r.previous(c)})
	}
	return plan.Step{
		Name: name, Node: change.node, Disruption: plan.Restart,
		Done: change.done, Recheck: change.recheck,
		Apply: change.apply, Verify: change.verify,
		OneWay: change.oneWay, Undo: change.undo,
	}
}

// kubeletStep is the one that every node has and that has it once, so the node hooks run around it.
func (r *rollout) kubeletStep(c component) plan.Step {
	step := r.nodeStep(string(cluster.Kubelet), c)
	if step.Hooks, step.Parallel = true, true; r.policy.DrainKubelets {
		step.Disruption = plan.Drain
	}
	return step
}

func (r *rollout) proxyStep(pods []component) plan.Step {
	m := proxyMove{proxy: r.proxy, wanted: pods[0].imageAt(r.target), previous: r.previous(pods[len(pods)-1]).image}
	return plan.Step{Name: proxyName, Disruption: plan.Restart, Apply: m.apply, Verify: m.verify, OneWay: m.oneWay, Undo: m.undo}
}

// previous is what the component had before this hop, which an earlier run may have replaced already.
func (r *rollout) previous(c component) launch {
	for _, l := range []launch{c.meant(), c.seen()} {
		if v := l.version(); !v.IsZero() && (v != r.target || l.emulated != c.wanted(r.target).emulated) {
			return l
		}
	}
	from := r.from
	if c.running.Version != r.target {
		from = cmp.Or(c.running.Version, from)
	}
	if from.IsZero() || from == r.target {
		return launch{}
	}
	return launch{c.imageAt(from), r.trial.emulation(c.process, from)}
}
