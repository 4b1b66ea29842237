package kubehop

import (
	"cmp"
	"context"
	"time"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/plan"
)

// undoTimeout is the least time that an undo gets, however soon the operator wants a new version given up on.
const undoTimeout = 5 * time.Minute

func (r *rollout) steps(resuming bool) (steps []plan.Step) {
	for _, group := range r.groups {
		if group.process == cluster.Proxy {
			steps = append(steps, r.proxyStep(group.components))
			continue
		}
		for _, c := range group.components {
			steps = append(steps, r.componentStep(c))
		}
	}
	// A component that an earlier run left down is seen up or put back, which no gate would do.
	if len(steps) > 0 {
		steps[0].Repairs = resuming && !r.groups[0].components[0].running.Ready
	}
	return append(steps,
		plan.Step{Name: "the bootstrap manifests", Apply: r.finishClusterWide},
		plan.Step{Name: "Argo CD", Apply: r.restartArgoCD})
}

func (r *rollout) componentStep(c component) plan.Step {
	m := &move{component: c, wanted: c.wanted(r.target), previous: r.previous(c)}
	step := plan.Step{
		Name: string(c.process), Node: c.node, Disruption: plan.Restart,
		Done: m.done, Recheck: m.recheck,
		Apply: m.apply, Verify: m.verify,
		OneWay: oneWay(m.previous.image), Undo: m.undo,
	}
	// The kubelet's is the step that every node has and that has it once, so the node hooks run around it.
	if c.process == cluster.Kubelet {
		if step.Hooks, step.Parallel = true, true; r.policy.DrainKubelets {
			step.Disruption = plan.Drain
		}
	}
	return step
}

func (r *rollout) proxyStep(pods []component) plan.Step {
	m := proxyMove{proxy: r.proxy, wanted: pods[0].imageAt(r.target), previous: r.previous(pods[len(pods)-1]).image}
	return plan.Step{Name: proxyName, Disruption: plan.Restart, Apply: m.apply, Verify: m.verify, OneWay: oneWay(m.previous), Undo: m.undo}
}

func oneWay(previous string) func(context.Context, plan.Env) string {
	return func(context.Context, plan.Env) string {
		if previous == "" {
			return "no earlier version is known"
		}
		return ""
	}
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
