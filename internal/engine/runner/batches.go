package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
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
	// standIn marks a resumed one that the plan has no step for. It only ends what was left open, and repairs no failure.
	standIn bool
	// open marks one that an earlier run began, and that neither a pause nor the window may leave half taken.
	open bool
	// failed marks one that has failed in this run, and restored one that was then undone.
	failed, restored bool
}

// batch is the tasks between two passes of the gates.
type batch struct {
	tasks []*task
	// name is that of its steps, if they have one, and count says how far the run is, as in "node 3 of 7".
	name, count string
}

func (b batch) first() *task { return b.tasks[0] }

func (b batch) nodes() (names []string) {
	for _, t := range b.tasks {
		if t.Node.Name != "" {
			names = append(names, t.Node.Name)
		}
	}
	return names
}

func (r *run) takeSteps(ctx context.Context) error {
	batches := r.plan.batches
	for _, b := range batches {
		for _, t := range b.tasks {
			t.env = r.env(t.Node)
		}
	}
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
		return r.undoRegressed(ctx, err)
	}
	r.At("", "")
	r.warnOfKeptCordons()
	return cmp.Or(r.liftCordons(ctx, func(cluster.Node) bool { return false }), err)
}

func (r *run) takeBatches(ctx context.Context, batches []batch) error {
	for i, b := range batches {
		r.updateEstimate(batches[i:])
		// An earlier step may have brought a node all the way.
		b.tasks = slices.DeleteFunc(slices.Clone(b.tasks), func(t *task) bool { return !t.resumed && t.Done != nil && t.Done(r.known[t.Node.Address]) })
		if len(b.tasks) == 0 {
			continue
		}
		if err := r.hold(ctx, append([]batch{b}, batches[i+1:]...)); err != nil {
			return err
		}
		if err := r.takeBatch(ctx, b, batches[i+1:]); err != nil {
			return err
		}
	}
	r.updateEstimate(nil)
	// A pause that was asked for in the last step still holds back the resources after this one.
	return r.soakOrPause(ctx)
}

func (r *run) takeBatch(ctx context.Context, b batch, later []batch) error {
	r.At(b.name, b.count, b.nodes()...)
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
			record.AddDuration(b.first().Name, time.Since(start))
		}
	})
	r.updateEstimate(later)
	if err := r.scheduleHold(ctx, b, later); err != nil {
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
