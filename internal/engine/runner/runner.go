// Package runner makes hops: observe, judge, lock, back up, take the steps, report.
//
// It knows no kind of hop. Whatever must hold for all of them, it alone does.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Runner makes the hops of one session, one after the other.
type Runner struct {
	*session.Session
	// Version is hop's own, and Commit, if set, gives the project's. The record keeps both.
	Version string
	Commit  func() string

	// turn queues the hops, so that they do not refuse each other as `locked`.
	turn chan struct{}
	held atomic.Pointer[lock.Lock]
}

// New fences the session's clients: during a hop they confirm its lock before every change.
func New(s *session.Session) *Runner {
	r := &Runner{Session: s, turn: make(chan struct{}, 1)}
	fence := func(confirm func(*lock.Lock, context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			if held := r.held.Load(); held != nil {
				return confirm(held, ctx)
			}
			return nil
		}
	}
	// A write to Kubernetes fails without the API just as the check does, and its caller knows whether to try again.
	s.BeforeChange, s.Kube.BeforeChange = fence((*lock.Lock).Confirm), fence((*lock.Lock).Check)
	return r
}

// Request is what one resource asks for.
type Request struct {
	Hop    plan.Hop
	Policy policy.Policy
	Edit   session.Edit
	// Requester names the stack and the resource. It is stored in the cluster, and must be the same in each run.
	Requester string
	// Planned counts in a preview only.
	Planned map[cluster.Component]version.Version
	// ClusterID is the cluster that the resource adopted, or empty before it has.
	ClusterID string
	// Findings are those that only the caller can make, from its state. They count even when there is no hop.
	Findings []guard.Finding
	// Follows, if set, judges the target of a new hop that raises a version.
	Follows func(context.Context, cluster.Component, version.Version) []guard.Finding
	// Command is what the operator runs for an update, for advice.
	Command string
	// Watch, if set, hears how an update goes.
	Watch func(progress.Event)
	// Mask covers all that the runner stores. Log must mask for itself.
	Mask  secret.Mask
	Log   report.Log
	Cache *session.Cache
}

// Outcome is what was observed last.
type Outcome struct {
	plan.Status
	Component cluster.Component
	// Cluster is the name of the cluster with that ID.
	Cluster, ClusterID string
	// Last is the subject's latest hop, or zero.
	Last cluster.Record
	// Leftovers say what other hops have left on the nodes. They are the same for every resource.
	Leftovers []string
	// abandoned is true if the requester has given up a hop whose run ended before its first change.
	abandoned bool
	// title is that of the hop that Apply has planned, if it got so far.
	title string
	// Touched is true once Apply has begun to change the cluster, even if it then failed.
	Touched bool
	// Shown is the plan that Preview has logged. It is nil where there is no hop, or none could be planned.
	Shown *report.Plan
}

// Status compares the cluster with the target, and never judges.
func (r *Runner) Status(ctx context.Context, request Request) (Outcome, error) {
	_, outcome, err := r.readStatus(ctx, request)
	return outcome, err
}

// Preview logs the plan and its findings, and changes nothing.
func (r *Runner) Preview(ctx context.Context, request Request) (Outcome, error) {
	seen, outcome, err := r.readStatus(ctx, request)
	if err != nil {
		return outcome, err
	}
	if needed, err := needsHop(seen, request, outcome); !needed {
		return outcome, err
	}
	seen.Preview, seen.Planned = true, request.Planned
	evaluated, err := evaluate(ctx, seen, request)
	if evaluated != nil {
		outcome.Shown = &evaluated.shown
	}
	return outcome, err
}

// Apply makes the hop, if there is one to make. Adopting what already runs takes no lock and writes nothing.
func (r *Runner) Apply(ctx context.Context, request Request) (Outcome, error) {
	defer request.Cache.Forget()
	request.Cache = nil
	start := time.Now()
	outcome, err := r.apply(ctx, request)
	if err != nil && ctx.Err() != nil && !outcome.Touched {
		err = fmt.Errorf("the %s hop was interrupted before it started; nothing that runs was changed", request.Hop.Subject(r.Catalog).Component.Title())
	}
	if err == nil && !outcome.Touched {
		return outcome, nil
	}
	end := progress.End{
		Cluster: outcome.Cluster, Title: cmp.Or(outcome.title, request.Hop.Subject(r.Catalog).Component.Title()),
		Result: progress.Failed, Seconds: int(time.Since(start).Round(time.Second).Seconds()),
	}
	stopped, blocked := errors.AsType[*report.BlockedError](err)
	switch {
	case err == nil:
		end.Result = progress.Done
		r.notify(ctx, request, fmt.Sprintf("%s is %s.", end.Title, outcome.Last.Message))
	case blocked && stopped.Only(guard.OutsideWindow):
		// A job that runs outside the window on purpose is no news.
		end.Result = progress.Waiting
	case errors.As(err, new(paused)):
		end.Result = progress.Waiting
		fallthrough
	default:
		r.notify(ctx, request, err.Error())
	}
	if request.Watch != nil {
		if err != nil {
			end.Message = request.Mask.Text(err.Error())
		}
		request.Watch(progress.Event{End: &end})
	}
	return outcome, err
}

// paused is the error of an update that has stopped with nothing wrong.
type paused struct{ what, command string }

func (p paused) Error() string {
	return fmt.Sprintf("%s.\nNothing is wrong. The next `%s` goes on from here.", p.what, p.command)
}

func (r *Runner) apply(ctx context.Context, request Request) (_ Outcome, err error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return Outcome{}, context.Cause(ctx)
	}
	seen, outcome, err := r.readStatus(ctx, request)
	if err != nil {
		return outcome, err
	}
	if needed, err := needsHop(seen, request, outcome); err != nil {
		return outcome, err
	} else if !needed {
		return outcome, r.cleanUp(ctx, request, outcome)
	} else if err := r.RequireMachines(); err != nil {
		return outcome, err
	}

	live := progress.Start(request.Log)
	defer live.Stop()
	held, err := lock.Take(ctx, r.Kube, r.Run, purpose(seen.Component), live.Awaiting)
	if err != nil {
		return outcome, err
	}
	defer func(ctx context.Context) {
		// A pause can be asked for until the lock is gone. Only an error holds back the resources after this one.
		// Nothing comes after a reboot, and to run it again would reboot every node once more.
		if held.Release(ctx); err == nil && outcome.Component != cluster.Reboots && held.PauseAskedBy() != "" {
			err = paused{fmt.Sprintf("The %s hop is done, and the update is paused: %s ran `hop pause`", outcome.Component.Title(), held.PauseAskedBy()), request.Command}
		}
	}(ctx)
	if held.TakenFrom != "" {
		r.notify(ctx, request, "The run of "+held.TakenFrom+" died with the cluster's lock. This run has taken the lock over.")
	}
	held.Show(func() cluster.Live { return cluster.Live{Component: outcome.Component} })
	r.held.Store(held)
	defer r.held.Store(nil)
	ctx, stop := held.While(ctx)
	defer stop()

	// A reading that the loss of the lock cut short says only that it was cancelled.
	unlessLost := func(err error) error {
		if lost := held.Lost(); lost != nil {
			return notStarted("the "+outcome.Component.Title()+" hop", lost)
		}
		return err
	}

	// What was seen before the lock may have changed since.
	seen, settled, err := r.readStatusAfterReboots(ctx, request, live)
	if err != nil {
		return outcome, unlessLost(err)
	}
	if len(settled.Pending) == 0 {
		return settled, nil
	}
	evaluated, err := evaluate(ctx, seen, request)
	if evaluated == nil {
		return settled, unlessLost(err)
	} else if err == nil {
		settled, err = newRun(r, seen, request, evaluated, live).perform(ctx, settled)
	} else {
		err = unlessLost(err)
	}
	settled.title = evaluated.title
	return settled, err
}

func purpose(component cluster.Component) string { return "a " + component.Title() + " hop" }

// notStarted is the error of a hop that ended before its first change.
func notStarted(title string, cause error) error {
	return fmt.Errorf("%s did not start: %w\nNothing that runs was changed.", title, cause) //nolint:revive,staticcheck // a message for the operator
}

// needsHop reports whether to plan, and says what there is to say when not.
func needsHop(seen *session.Observation, request Request, outcome Outcome) (bool, error) {
	rollout := request.Policy.Rollout
	if err := errors.Join(outcome.UnknownNodes, seen.KnownNodes("rollout.only", rollout.Only), seen.KnownNodes("rollout.skip", rollout.Skip)); err != nil {
		return false, err
	}
	for _, note := range outcome.Notes {
		request.Log.Warn(report.Printable(note))
	}
	if len(outcome.Pending) > 0 {
		return true, nil
	}
	title := strings.TrimSpace(seen.Component.Title() + " " + seen.Component.Spell(outcome.Current))
	shown := report.Plan{Cluster: seen.Cluster.Name, Headline: title + ": nothing to change in the cluster", Verdict: guard.Evaluate(guard.Hop{}, request.Findings, nil)}
	request.Log.Info(shown.String())
	return false, report.Blocked("The change to "+seen.Component.Title(), shown.Verdict)
}
