package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/drain"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func (r *run) drain(ctx context.Context, t *task) error {
	node := t.env.Node
	r.Doing("drain")
	r.Awaiting("the drain of " + node.Name)
	moved, err := r.drainer.Drain(ctx, node, r.DrainMode(node))
	r.mu.Lock()
	if r.moved = append(r.moved, moved...); len(moved) > 0 {
		r.record.Notes[drainedNote] = "yes"
	}
	r.mu.Unlock()
	if err != nil {
		return err
	}
	if err := r.gates().WaitDrained(ctx, node, r.plan.baseline); err != nil {
		return err
	}
	return r.nodeHook(ctx, policy.AfterDrain, t)
}

// liftCordons undoes the cordons that earlier runs left, but for those to keep and those that are not this run's to lift.
func (r *run) liftCordons(ctx context.Context, keep func(cluster.Node) bool) error {
	for _, node := range r.Cluster.Nodes {
		if !drain.Cordoned(node) || keep(node) || !r.mayUncordon(node) {
			continue
		}
		if lifted, err := r.drainer.Lift(ctx, node.Name); err != nil {
			return fmt.Errorf("lifting the cordon that an earlier run left: %w", err)
		} else if lifted {
			r.Say("%s: lifted the cordon that an earlier run left", node.Name)
		}
	}
	return nil
}

// mayUncordon is false for a node that may be broken, and that this hop has not looked after.
func (r *run) mayUncordon(node cluster.Node) bool {
	for component, record := range r.Cluster.Progress {
		if _, rebooted := record.Steps[node.Address]; rebooted && component != r.Component {
			return false
		}
	}
	return r.Policy.Rollout.Covers(node)
}

func (r *run) warnOfKeptCordons() {
	for _, node := range r.Cluster.Nodes {
		if drain.Cordoned(node) && node.Object.Spec.Unschedulable && !r.Policy.Rollout.Covers(node) {
			r.Warn("%s stays cordoned, since the rollout leaves it out. Once it is healthy, run `kubectl uncordon %[1]s`.", node.Name)
		}
	}
}

const (
	// drainedNote marks a hop that has drained a node.
	drainedNote = "drained"
	// movableNote lists the pods that a hop may move to even out the load. Its later runs keep to that list, so that no pod moves twice.
	movableNote = "movable"
)

func (r *run) rebalance(ctx context.Context) error {
	if !r.Policy.Rollout.Rebalance || r.record.Notes[drainedNote] == "" || r.plan.rollback {
		return nil
	}
	r.Doing("rebalance")
	if _, listed := r.record.Notes[movableNote]; !listed {
		displaced := drain.Displaced{Moved: r.moved}
		if r.plan.resuming {
			displaced.Since = r.record.Started
		}
		marks, err := r.drainer.Marks(ctx, displaced)
		if err != nil {
			return err
		}
		if err := r.Note(ctx, movableNote, strings.Join(marks, " ")); err != nil {
			return err
		}
	}
	leftOut := cluster.Names(slices.DeleteFunc(slices.Clone(r.Cluster.Nodes), r.Policy.Rollout.Covers))
	proceed := func() error { return cmp.Or(r.pauseAsked(ctx), r.windowCloses(nil)) }
	moves, err := r.drainer.Rebalance(ctx, strings.Fields(r.record.Notes[movableNote]), append(leftOut, cluster.Names(r.Cluster.Foreign)...), proceed)
	if moves > 0 {
		r.Say("Moved %s to even out the load", report.Count(moves, "pod"))
	}
	if err != nil || moves == 0 {
		return err
	}
	return r.gates().Wait(ctx, r.lastBaseline())
}

func (r *run) reportPileUp(ctx context.Context) {
	if r.record.Notes[drainedNote] == "" {
		return
	}
	// The hop has succeeded, and advice that cannot be had does not change that.
	if advice, err := r.drainer.PileUp(ctx, r.moved); err != nil {
		r.Warn("Could not tell whether pods piled up on one node: %v", err)
	} else if advice != "" {
		r.Warn("%s", advice)
	}
}
