package kubehop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

func (r *rollout) steps(resuming bool) (steps []Step) {
	for _, group := range r.groups {
		switch {
		case group.has(cluster.Proxy):
			steps = append(steps, r.step(proxyName, cluster.Node{}, group...))
		case group[0].process == cluster.Kubelet:
			for _, c := range group {
				steps = append(steps, r.kubeletStep(c))
			}
		default:
			step := r.step("the control plane", group[0].node, group...)
			step.Hooks = group.has(cluster.Kubelet)
			steps = append(steps, step)
		}
	}
	// A component that an earlier run left down is seen up or put back, which no gate would do.
	if len(steps) > 0 {
		steps[0].Repairs = resuming && slices.ContainsFunc(r.groups[0], func(c component) bool { return !c.running.Ready })
		steps[0].Begun = steps[0].Repairs && !slices.ContainsFunc(r.groups[0], func(c component) bool { return c.desired() != c.wanted(r.target) })
	}
	return steps
}

func (r *rollout) step(name string, node cluster.Node, components ...component) Step {
	step := Step{Step: plan.Step{Name: name, Node: node, Disruption: plan.Restart}}
	for _, c := range components {
		step.Moves = append(step.Moves, Move{Node: c.node, Process: c.process, From: r.previous(c), To: c.wanted(r.target), trial: r.trial})
	}
	if why := r.skewOfUndo(step); why != "" {
		step.CannotUndo = func(context.Context, plan.Env) string { return why }
	}
	return step
}

// skewOfUndo says why an API server cannot go back a minor: an earlier run has moved components that must not be ahead of it.
func (r *rollout) skewOfUndo(step Step) string {
	server := step.Moves[0]
	if server.Process != cluster.APIServer || server.From.Image == "" {
		return ""
	}
	ahead := r.where(func(c component) bool {
		inStep := slices.ContainsFunc(step.Moves, func(m Move) bool { return m.Node.Name == c.node.Name && m.Process == c.process })
		return c.process != cluster.APIServer && !inStep && !r.local(c) && server.From.behavesAs().Less(c.version().Line())
	})
	if len(ahead) == 0 {
		return ""
	}
	return fmt.Sprintf("%s runs %s, and must not be a minor ahead of an API server", ahead[0], ahead[0].version().Tag())
}

// kubeletStep moves a kubelet alone. Every node has one kubelet, so the node hooks run around the step that moves it.
func (r *rollout) kubeletStep(c component) Step {
	step := r.step(string(cluster.Kubelet), c.node, c)
	if step.Hooks, step.Parallel = true, true; r.drains(c) {
		step.Disruption = plan.Drain
	}
	return step
}

func (r *rollout) drains(kubelet component) bool {
	return r.policy.DrainKubelets || r.traits.DrainsForMinor && kubelet.version().Line() != r.target.Line()
}

// previous is what the component had before this hop, which an earlier run may have replaced already.
func (r *rollout) previous(c component) ProcessSpec {
	for _, l := range []ProcessSpec{c.desired(), c.seen()} {
		if v := l.Version(); !v.IsZero() && (v != r.target || l.Emulated != c.wanted(r.target).Emulated) {
			return l
		}
	}
	from := r.from
	if c.running.Version != r.target {
		from = cmp.Or(c.running.Version, from)
	}
	if from.IsZero() || from == r.target {
		return ProcessSpec{}
	}
	return ProcessSpec{c.imageAt(from), r.trial.emulation(c.process, from)}
}
