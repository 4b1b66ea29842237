package runner

import (
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// arrange puts first what an earlier run left: a repair, and then every step whose change is made.
func (p *evaluatedPlan) arrange(s *session.Observation) []batch {
	var (
		planned []batch
		resumed batch
	)
	steps, rollout := slices.Clone(p.Steps), s.Policy.Rollout
	open := map[string]bool{}
	for _, node := range s.Cluster.Nodes {
		if !s.Last.IsOpen(node) || !rollout.Covers(node) {
			continue
		}
		// The plan need not have a step for it, as when the operator has changed course.
		step := plan.Step{Node: node, Hooks: true, Disruption: plan.Restart}
		i := slices.IndexFunc(steps, func(s plan.Step) bool { return s.Hooks && s.Node.Address == node.Address })
		if i >= 0 {
			if step = steps[i]; step.Done == nil || !step.Done(node) {
				// To take a step again that has failed is to start it anew.
				open[node.Address] = !slices.Contains(s.Last.FailedSteps, stepName(step))
				continue
			}
			steps = slices.Delete(steps, i, i+1)
		}
		resumed.tasks = append(resumed.tasks, &task{Step: step, resumed: true, standIn: i < 0, open: true})
	}
	for _, step := range steps {
		next := &task{Step: step, open: s.Last.Allows().IgnoreWindow && (step.Begun || step.Hooks && open[step.Node.Address])}
		if step.Hooks {
			delete(open, step.Node.Address)
		}
		if last := len(planned) - 1; last >= 0 && joins(next, planned[last], rollout) && !p.isCanary(s, planned) {
			planned[last].tasks = append(planned[last].tasks, next)
		} else {
			planned = append(planned, batch{tasks: []*task{next}})
		}
	}
	namePlaces(planned)
	if len(resumed.tasks) == 0 {
		return planned
	}
	if len(planned) > 0 && planned[0].first().Repairs {
		return slices.Insert(planned, 1, resumed)
	}
	return slices.Insert(planned, 0, resumed)
}

func joins(t *task, b batch, rollout policy.Rollout) bool {
	with := b.first()
	return t.Parallel && with.Parallel && t.Name == with.Name && t.open == with.open && !t.Node.ControlPlane && !with.Node.ControlPlane &&
		len(b.tasks) < rollout.MaxUnavailable
}

// isCanary reports whether the last of some batches is the first worker's, and must stay that worker's alone.
func (p *evaluatedPlan) isCanary(s *session.Observation, planned []batch) bool {
	gone := p.rollback || p.resuming && s.Last.Canary != ""
	return !gone && s.Policy.Rollout.CanaryGoesAlone() && slices.IndexFunc(planned, func(b batch) bool { return mayBeCanary(s.Cluster, b.first().Step) }) == len(planned)-1
}

// nextDisruption is the first task of some batches that disrupts anything, or nil.
func nextDisruption(batches []batch) *task {
	for _, b := range batches {
		if b.first().Disruption != plan.None {
			return b.first()
		}
	}
	return nil
}

// finishesOpenStep reports whether the batches lead to an open step, past nothing but pulls and the like.
func finishesOpenStep(batches []batch) bool {
	next := nextDisruption(batches)
	return next != nil && next.open
}

// namePlaces counts nodes where each changes as a whole, and otherwise steps.
func namePlaces(batches []batch) {
	var (
		counted []*batch
		nodes   []string
	)
	for i := range batches {
		if batches[i].name = batches[i].first().Name; batches[i].first().Disruption != plan.None {
			counted = append(counted, &batches[i])
			nodes = append(nodes, slices.DeleteFunc(batches[i].nodes(), func(name string) bool { return slices.Contains(nodes, name) })...)
		}
	}
	for i, b := range counted {
		if b.name == "" {
			b.count = fmt.Sprintf("node %d of %d", slices.Index(nodes, b.tasks[len(b.tasks)-1].Node.Name)+1, len(nodes))
		} else if len(counted) > 1 {
			b.count = fmt.Sprintf("step %d of %d", i+1, len(counted))
		}
	}
}
