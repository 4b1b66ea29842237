package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// task is a step, and how far it has come.
type task struct {
	plan.Step
	env plan.Env
	// resumed marks a step whose change an earlier run made, and did not see to its end.
	resumed bool
	// restored marks one that failed, and was undone.
	restored bool
}

// batch is the tasks between two passes of the gates.
type batch struct {
	tasks []*task
	// place says where the run is, as in "cp-2 (node 3 of 7)".
	place string
}

func (b batch) first() *task { return b.tasks[0] }

// batches puts first what an earlier run left: a repair, and then every step that is open.
func (r *run) batches() []batch {
	var (
		planned []batch
		resumed batch
	)
	steps := slices.Clone(r.plan.Steps)
	for _, node := range r.Cluster.Nodes {
		if !r.Last.IsOpen(node) || !r.Policy.Rollout.Covers(node) {
			continue
		}
		// The plan need not have a step for it, as when the operator has changed course.
		step := plan.Step{Node: node, Hooks: true, Disruption: plan.Restart}
		if i := slices.IndexFunc(steps, func(s plan.Step) bool { return s.Hooks && s.Node.Address == node.Address }); i >= 0 {
			if step = steps[i]; step.Done == nil || !step.Done(node) {
				continue
			}
			steps = slices.Delete(steps, i, i+1)
		}
		resumed.tasks = append(resumed.tasks, &task{Step: step, env: r.env(node), resumed: true})
	}
	for _, step := range steps {
		next := &task{Step: step, env: r.env(step.Node)}
		if last := len(planned) - 1; last >= 0 && r.joins(step, planned[last]) && !r.isCanary(planned) {
			planned[last].tasks = append(planned[last].tasks, next)
		} else {
			planned = append(planned, batch{tasks: []*task{next}})
		}
	}
	namePlaces(planned)

	if len(resumed.tasks) == 0 {
		return planned
	}
	resumed.place = strings.Join(resumed.nodes(), " and ")
	if len(planned) > 0 && planned[0].first().Repairs {
		return slices.Insert(planned, 1, resumed)
	}
	return slices.Insert(planned, 0, resumed)
}

func (r *run) joins(step plan.Step, b batch) bool {
	with := b.first()
	return step.Parallel && with.Parallel && step.Name == with.Name && !step.Node.ControlPlane && !with.Node.ControlPlane &&
		len(b.tasks) < r.Policy.Rollout.MaxUnavailable
}

// isCanary reports whether the last of some batches is the first worker's, and must stay that worker's alone.
func (r *run) isCanary(planned []batch) bool {
	gone := r.plan.rollback || r.record.Canary != ""
	return !gone && r.Policy.Rollout.CanaryGoesAlone() && slices.IndexFunc(planned, func(b batch) bool { return r.mayBeCanary(b.first().Step) }) == len(planned)-1
}

func (b batch) nodes() (names []string) {
	for _, t := range b.tasks {
		if t.Node.Name != "" {
			names = append(names, t.Node.Name)
		}
	}
	return names
}

// namePlaces counts nodes where each changes as a whole, and otherwise steps.
func namePlaces(batches []batch) {
	var (
		counted []*batch
		nodes   []string
	)
	for i := range batches {
		if batches[i].place = batches[i].first().Name; batches[i].first().Disruption != plan.None {
			counted = append(counted, &batches[i])
			nodes = append(nodes, slices.DeleteFunc(batches[i].nodes(), func(name string) bool { return slices.Contains(nodes, name) })...)
		}
	}
	for i, b := range counted {
		names := strings.Join(b.nodes(), " and ")
		if b.place == "" {
			b.place = fmt.Sprintf("%s (node %d of %d)", names, slices.Index(nodes, b.tasks[len(b.tasks)-1].Node.Name)+1, len(nodes))
			continue
		}
		if names != "" {
			b.place += " on " + names
		}
		if len(counted) > 1 {
			b.place += fmt.Sprintf(" (step %d of %d)", i+1, len(counted))
		}
	}
}

func (r *run) takeSteps(ctx context.Context) error {
	batches := r.batches()
	// Workloads that a drain moved may need the node back before the gates can pass.
	if err := r.liftCordons(ctx, func(node cluster.Node) bool { return !node.Ready() || r.rebootedSinceRecord(node) }); err != nil {
		return err
	}
	if len(batches) > 0 && !batches[0].first().Repairs && !batches[0].first().resumed {
		if err := r.awaitGates(ctx); err != nil {
			return err
		}
	}
	err := r.takeBatches(ctx, batches)
	if err != nil && !errors.As(err, new(pause)) {
		return r.aftermath(ctx, err)
	}
	r.At("")
	r.warnOfKeptCordons()
	return cmp.Or(r.liftCordons(ctx, func(cluster.Node) bool { return false }), err)
}

func (r *run) takeBatches(ctx context.Context, batches []batch) error {
	for i, b := range batches {
		r.reckon(batches[i:])
		// An earlier step may have brought a node all the way.
		b.tasks = slices.DeleteFunc(slices.Clone(b.tasks), func(t *task) bool { return !t.resumed && t.Done != nil && t.Done(r.known[t.Node.Address]) })
		if len(b.tasks) == 0 {
			continue
		}
		if err := r.hold(ctx, b, batches[i+1:]); err != nil {
			return err
		}
		if err := r.takeBatch(ctx, b, batches[i+1:]); err != nil {
			return err
		}
	}
	r.reckon(nil)
	// A pause that was asked for in the last step still holds back the resources after this one.
	return r.rest(ctx)
}

func (r *run) takeBatch(ctx context.Context, b batch, later []batch) error {
	r.At(b.place, b.nodes()...)
	if t := b.first(); t.Disruption == plan.None {
		if err := t.do(ctx, t.Apply); err != nil {
			return err
		}
		return t.do(ctx, t.Verify)
	}
	start := time.Now()
	r.stepEvent(ctx, "HopStepStarted", "starting", b)
	defer r.silence(ctx, b)()

	// Each node is seen through even if another fails, since one that is left half changed is worse than both.
	failures := make([]error, len(b.tasks))
	var tasks sync.WaitGroup
	for i, t := range b.tasks {
		tasks.Go(func() { failures[i] = r.take(ctx, t) })
	}
	tasks.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}

	// The nodes are uncordoned by now: storage rebuilds, and pods return, only on a node that takes them.
	if err := r.awaitGates(ctx); err != nil {
		return err
	}
	r.edit(func(record *cluster.Record) {
		record.Reached = slices.Compact(slices.Sorted(slices.Values(slices.Concat(record.Reached, b.nodes()))))
		if !b.first().resumed {
			record.Took(b.first().Name, time.Since(start))
		}
	})
	r.reckon(later)
	if err := r.owe(ctx, b, later); err != nil {
		return err
	}
	for _, t := range b.tasks {
		if err := r.closeStep(ctx, t); err != nil {
			return err
		}
	}
	r.stepEvent(ctx, "HopStepDone", "done with", b)
	if b.first().Hooks && r.hasHook(policy.AfterNode) && len(later) > 0 {
		// A hook may have set off a rebalance or a restart, which the next drain must not meet.
		return r.awaitGates(ctx)
	}
	return nil
}
