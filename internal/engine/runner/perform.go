package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// perform runs a judged hop, and leaves the record and the report true whatever happens.
func (r *run) perform(ctx context.Context, before Outcome) (Outcome, error) {
	r.publishStatus(ctx)
	began := r.plan.headline() + " has started."
	if r.plan.resuming {
		began = r.plan.headline() + " goes on."
	}
	r.event(ctx, "HopStarted", cluster.Node{}, began)
	r.runner.notify(ctx, r.request, began)
	defer r.lastHooks(ctx)

	after, err := r.sequence(ctx)
	if err == nil {
		r.result = "completed"
		r.writeReport(string(cluster.PhaseCompleted), "")
		r.event(ctx, "HopCompleted", cluster.Node{}, r.plan.title+" is "+r.record.Message)
		backups{r.Observation, r.Tracker}.prune(ctx)
		return after, nil
	}
	if why, ok := errors.AsType[pause](err); ok {
		if err = r.write(ctx, cluster.PhaseRunning, "paused: "+string(why), func(record *cluster.Record) { record.Paused = string(why) }); err == nil {
			r.result = "paused"
			r.writeReport("Paused", string(why))
			r.event(ctx, "HopPaused", cluster.Node{}, r.plan.title+" is "+r.record.Message)
			return r.lastSeen(ctx, before), paused{r.plan.title + " is paused: " + string(why), r.request.Command}
		}
	}
	return r.fail(ctx, before, err)
}

// lastSeen is the outcome of a run that ends in an orderly way with its hop unfinished.
func (r *run) lastSeen(ctx context.Context, before Outcome) Outcome {
	if _, outcome, err := r.runner.readStatus(ctx, r.request); err == nil {
		before = outcome
	}
	before.Last, before.Touched = *r.record, true
	return before
}

// lastHooks also run after Ctrl-C, and while the API is unreachable. Their failure cannot change how the run has ended.
func (r *run) lastHooks(ctx context.Context) {
	moments := []policy.Moment{policy.AfterFailure, policy.Finally}
	if r.result == "completed" || r.result == "paused" {
		moments = moments[1:]
	}
	for _, at := range moments {
		// Once the lock is lost, what these would put back is another run's.
		if err := r.hook(urgent.Mark(context.WithoutCancel(ctx)), at, cluster.Node{}); err != nil && r.lock.Lost() == nil {
			r.Warn("%v", err)
			r.runner.notify(ctx, r.request, r.plan.title+": "+err.Error())
		}
	}
}

func (r *run) fail(ctx context.Context, before Outcome, err error) (Outcome, error) {
	cleanUp, cancel := urgent.CleanUp(ctx)
	defer cancel()
	if r.result = "failed"; ctx.Err() != nil {
		r.result, err = cluster.Interruption, errors.New(cluster.Interruption+r.Where())
	}
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	recordErr := r.write(cleanUp, cluster.PhaseFailed, firstLine, func(record *cluster.Record) { record.Paused = "" })
	if recordErr == nil {
		r.event(cleanUp, "HopFailed", cluster.Node{}, r.plan.title+" stopped: "+firstLine)
	}
	lost := r.lock.Lost()
	if lost != nil {
		err = lost
	} else if recordErr != nil {
		r.request.Log.Warn("The progress record still says that this hop runs, as the API is unreachable. The next run resumes from it all the same.")
	}
	r.writeReport(string(cluster.PhaseFailed), err.Error())
	if r.record == nil {
		return before, notStarted(r.plan.title, err)
	}

	now, outcome, readErr := r.runner.readStatus(cleanUp, r.request)
	if readErr == nil {
		before = outcome
	}
	nextSteps := "Fix the cause and run `" + r.request.Command + "` again: it goes on from here." + r.rollbackAdvice(cleanUp, now)
	if readErr != nil && ctx.Err() == nil {
		if noQuorum := r.LostQuorum(ctx); noQuorum != nil {
			nextSteps = noQuorum.Error() + "\nOnce etcd is back, run `" + r.request.Command + "` again: it goes on from here."
		}
	}
	if lost != nil {
		nextSteps = "It has changed nothing since. Once no other run is at work, preview to see what is left."
	}
	before.Last, before.Touched = *r.record, true
	return before, fmt.Errorf("%s stopped: %w\n%s\nBackup, report and recovery commands: %s", r.plan.title, err, nextSteps, r.backupDir)
}

func (r *run) sequence(ctx context.Context) (seen Outcome, err error) {
	for _, stage := range []func(context.Context) error{
		r.prepare,
		r.backUp,
		r.mayStart,
		r.defragment,
		r.mayStart,
		func(ctx context.Context) error { return r.hook(ctx, policy.BeforeHop, cluster.Node{}) },
		r.begin,
		r.takeSteps,
		func(ctx context.Context) error {
			r.Doing("gates")
			return r.gates().Wait(ctx, r.lastBaseline())
		},
		r.rebalance,
		func(ctx context.Context) (err error) {
			if seen, err = r.observeDone(ctx); err == nil {
				r.reportPileUp(ctx)
			}
			return err
		},
		r.pauseAsked,
		func(ctx context.Context) error { return r.hook(ctx, policy.AfterHop, cluster.Node{}) },
		func(ctx context.Context) error { return r.complete(ctx, seen.LeftOut) },
	} {
		if err := stage(ctx); err != nil {
			return Outcome{}, err
		}
	}
	r.Say("%s is %s, after %s. Backup and report: %s", r.plan.title, r.record.Message, report.Took(r.record.Account), r.backupDir)
	seen.Last, seen.Touched = *r.record, true
	return seen, nil
}

func (r *run) prepare(ctx context.Context) error {
	if err := r.write(ctx, cluster.PhasePending, "pulling images and backing up", nil); err != nil || r.plan.Prepare == nil {
		return err
	}
	r.Doing("prepare")
	return r.plan.Prepare(ctx, r.env(cluster.Node{}))
}

// lastBaseline no longer excuses a check that a waiver relies on.
func (r *run) lastBaseline() []string {
	var relied []policy.Waiver
	for _, ruling := range r.plan.shown.Verdict.Rulings {
		if ruling.Waiver != nil {
			relied = append(relied, *ruling.Waiver)
		}
	}
	return health.AfterHop(r.plan.baseline, relied)
}

// observeDone asks the same question that the next preview will: a hop is done only when that finds nothing.
func (r *run) observeDone(ctx context.Context) (outcome Outcome, err error) {
	err = wait.For(ctx, min(urgent.Grace, r.Policy.Rollout.Timeouts.Gate), r.Awaiting, func(ctx context.Context) error {
		seen, err := r.runner.observe(ctx, r.request)
		if err != nil {
			return err
		}
		seen.Last.Phase = cluster.PhaseCompleted
		if outcome, err = statusOf(ctx, seen, r.request.Hop); err == nil && len(outcome.Pending) > 0 {
			return fmt.Errorf("not at the target: %s", strings.Join(outcome.Pending, "; "))
		}
		return err
	})
	return outcome, err
}

// rollbackAdvice offers the old version only where hop would take it. The observation is nil if the cluster is unreachable.
func (r *run) rollbackAdvice(ctx context.Context, now *session.Observation) string {
	_, unversioned := version.Parse(r.plan.From)
	switch p, back := r.plan, r.plan.Rollback; {
	case p.From == p.To || p.rollback || unversioned != nil:
		return ""
	case back.Irreversible+back.Requires+back.Revert == "" || now != nil && back.Possible != nil && back.Possible(ctx, now):
		return fmt.Sprintf(" To go back, set the version to %s.", p.From)
	case back.Revert != "":
		return fmt.Sprintf(" To go back, %s, and set that version here too.", back.Revert)
	default:
		return " " + back.Irreversible + back.Requires
	}
}
