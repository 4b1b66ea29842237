package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

func (t *task) do(ctx context.Context, action plan.Action) error { return action.Do(ctx, t.env) }

// take sees one step through, up to its uncordon. Only a node that the change left broken stays cordoned.
func (r *run) take(ctx context.Context, t *task) error {
	err := r.change(ctx, t)
	if err == nil {
		r.mu.Lock()
		r.known[t.Node.Address], r.passed = t.env.Node, append(r.passed, t)
		r.record.FailedSteps = slices.DeleteFunc(r.record.FailedSteps, func(name string) bool { return name == stepName(t.Step) && !t.standIn })
		r.mu.Unlock()
	} else if ctx.Err() == nil {
		r.markFailed(t)
	}
	switch {
	case t.Disruption < plan.Drain && !t.resumed, errors.As(err, new(failedChange)):
		return err
	case err == nil:
		return r.drainer.Uncordon(ctx, t.Node.Name)
	}
	cleanUp, cancel := urgent.CleanUp(ctx)
	defer cancel()
	// A node that was unhealthy before has had no drain, and keeps an earlier run's cordon unless it is healthy now.
	drained := r.DrainMode(t.Node) != policy.DrainNone
	if (drained || t.restored) && r.drainer.Uncordon(cleanUp, t.Node.Name) != nil && r.lock.Lost() == nil {
		r.Warn("%s is still cordoned, as the API is unreachable. The next run uncordons it.", t.Node.Name)
	}
	return err
}

func (r *run) change(ctx context.Context, t *task) error {
	due, err := r.makeReady(ctx, t)
	switch {
	case err != nil:
	case t.resumed:
		err = r.awaitEarlierReboot(ctx, t)
	case !due:
		r.Say("%s has the change already, which someone made while this hop ran", t.Node.Name)
	case t.Disruption == plan.Reboot:
		err = r.reboot(ctx, t)
	default:
		err = r.changeInPlace(ctx, t)
	}
	if failed, ok := errors.AsType[failedChange](err); ok && ctx.Err() == nil {
		r.Doing("undo")
		return r.undo(ctx, t, failed)
	} else if err != nil {
		return err
	}
	return t.do(ctx, t.Commit)
}

// makeReady opens the step and empties its node, unless that has the change already.
func (r *run) makeReady(ctx context.Context, t *task) (due bool, err error) {
	if t.resumed {
		return false, r.update(ctx, nil)
	}
	if due, err = r.readAgain(ctx, t); !due {
		return false, err
	}
	if err := t.do(ctx, t.Await); err != nil {
		return false, err
	}
	err = r.update(ctx, func(record *cluster.Record) {
		if t.Hooks {
			record.Notes[cluster.OpenNote(t.Node)] = "owed"
		}
	})
	if err != nil || !t.Hooks && t.Disruption < plan.Drain {
		return true, err
	}
	if err := r.nodeHook(ctx, policy.BeforeNode, t); err != nil {
		return false, err
	}
	if t.Disruption >= plan.Drain {
		if err := r.drain(ctx, t); err != nil {
			return false, err
		}
	}
	// Hooks and a drain can take an hour.
	return r.readAgain(ctx, t)
}

// readAgain sets a node as it is now against the one that was judged. Whatever else would alter the verdict stops the hop.
func (r *run) readAgain(ctx context.Context, t *task) (due bool, err error) {
	if t.Node.Address == "" {
		return true, nil
	}
	r.mu.Lock()
	judged := r.known[t.Node.Address]
	r.mu.Unlock()
	now := judged
	err = wait.For(ctx, r.Policy.Rollout.Timeouts.Node, r.Awaiting, func(ctx context.Context) error {
		switch err := r.ReadMachine(ctx, &now); {
		case err != nil:
			return fmt.Errorf("%s does not answer (%w)", now.Name, err)
		case !now.Running() && judged.Running():
			return fmt.Errorf("%s is %s", now.Name, now.Stage)
		case t.Disruption == plan.Reboot && now.Unrendered != "" && judged.Unrendered == "":
			return fmt.Errorf("%s has a config that is not in effect: %s", now.Name, now.Unrendered)
		}
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("%s was left as it is, %w", now.Name, err)
	}
	t.env.Node, t.env.Before = now, now

	switch {
	case t.Done != nil && t.Done(now):
		return false, nil
	case judged.Unreachable == "" && !now.SameImage(judged.Machine):
		err = fmt.Errorf("it has booted another image, with %s", now.OS)
	case t.Disruption == plan.Reboot && now.StagedConfig != nil && judged.StagedConfig == nil:
		err = errors.New("it has another config staged for its next boot")
	case t.Recheck != nil:
		err = t.Recheck(now)
	}
	if err != nil {
		return false, fmt.Errorf("%s was changed by someone else while this hop ran, and hop has left it alone: %w; preview again", now.Name, err)
	}
	return true, nil
}

func (r *run) changeInPlace(ctx context.Context, t *task) error {
	r.Doing("apply")
	if err := r.awaitOtherAPIServer(ctx, t.env.Node); err != nil {
		return err
	}
	if t.StopsEtcd {
		r.handOverLeader(ctx, t.env.Node)
		if err := r.awaitQuorum(ctx, t.env.Node); err != nil {
			return err
		}
	}
	if err := t.do(ctx, t.Apply); errors.As(err, new(plan.HalfApplied)) {
		return failedChange{err, true}
	} else if err != nil {
		return err
	}
	if err := t.do(ctx, t.Verify); err != nil && ctx.Err() != nil {
		return err
	} else if err != nil {
		return failedChange{err, true}
	}
	return r.check(ctx, t)
}

// check runs the operator's checks on what has just changed.
func (r *run) check(ctx context.Context, t *task) (err error) {
	switch node := t.env.Node; {
	case t.AllChecks:
		err = r.gates().WaitChecks(ctx, r.lastBaseline())
	case node.Address != "":
		err = wait.For(ctx, nodeCheckGrace, r.Awaiting, func(ctx context.Context) error { return r.gates().NodeChecks(ctx, node, r.plan.baseline) })
		if timedOut, ok := errors.AsType[*wait.Timeout](err); ok && t.Disruption == plan.Reboot {
			err = fmt.Errorf("%s came back on %s, but %w", t.Node.Name, node.OS, timedOut.Last)
		} else if ok {
			err = fmt.Errorf("%s took the change, but %w", t.Node.Name, timedOut.Last)
		}
	}
	if err != nil && ctx.Err() == nil {
		return failedChange{err, true}
	}
	return err
}

// closeStep leaves the step open if a hook fails, so that the next run calls the hook again.
func (r *run) closeStep(ctx context.Context, t *task) error {
	if !t.Hooks || !r.record.IsOpen(t.Node) {
		return nil
	}
	if err := r.hook(ctx, policy.AfterNode, t.Node); err != nil {
		return err
	}
	return r.update(ctx, func(record *cluster.Record) {
		delete(record.Steps, t.Node.Address)
		delete(record.Notes, cluster.OpenNote(t.Node))
	})
}

// markFailed notes a failure of the step for the next write, once in each run.
func (r *run) markFailed(t *task) {
	r.edit(func(record *cluster.Record) {
		if t.failed {
			return
		}
		if t.failed, record.Failures = true, record.Failures+1; !slices.Contains(record.FailedSteps, stepName(t.Step)) {
			record.FailedSteps = append(record.FailedSteps, stepName(t.Step))
		}
	})
}
