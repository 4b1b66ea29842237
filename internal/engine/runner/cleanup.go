package runner

import (
	"context"
	"errors"

	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// isAbandoned reports whether the latest run ended before its first change, and nobody will take it up: its own
// requester has nothing left to do, or its target runs by now. It is for a component with nothing pending.
func isAbandoned(seen *session.Observation, status plan.Status) bool {
	attempt, found := seen.Cluster.Attempt()
	summary := seen.Cluster.Summary
	// Nodes that are left out, and a trial, keep the current version below the target.
	reached := attempt.From != attempt.To && attempt.To == seen.Component.Spell(status.Current) ||
		len(status.LeftOut) > 0 || attempt.To == seen.Last.To && seen.Last.State() == cluster.OnTrial
	return found && summary.Component == seen.Component && (summary.Requester == "" || summary.Requester == seen.Requester || seen.Edit.Stateless || reached)
}

// CleanUpDue says why Apply has something to do although there is no hop to make, or is empty.
func (r *Runner) CleanUpDue(ctx context.Context, outcome Outcome) string {
	if !outcome.abandoned && outcome.Last.State() == cluster.NoHop {
		return ""
	}
	// A lock that cannot be read is left to the next hop, which takes it over.
	switch holder, _ := lock.Inspect(ctx, r.Kube); {
	case holder != nil && holder.Alive:
	case outcome.abandoned:
		return "The last hop stopped before its first change, and is no longer wanted. This update closes it, so that `hop status` says idle."
	case holder != nil && holder.Purpose == purpose(outcome.Component):
		return "The last hop is done, but its run ended without giving up the cluster's lock. This update removes the lock."
	}
	return ""
}

// cleanUp removes a dead run's lock, and closes an abandoned hop. It leaves both to a run that is alive.
func (r *Runner) cleanUp(ctx context.Context, request Request, outcome Outcome) error {
	if !outcome.abandoned {
		return lock.Sweep(ctx, r.Kube, r.Run)
	}
	held, err := lock.Take(ctx, r.Kube, r.Run, "closing a hop that was given up", nil)
	if errors.As(err, new(guard.Finding)) {
		return nil
	} else if err != nil {
		return err
	}
	defer held.Release(ctx)
	seen, outcome, err := r.readStatus(ctx, request)
	if err != nil || !outcome.abandoned {
		return err
	}
	summary := seen.Cluster.Summary
	summary.Phase, summary.Message, summary.Target = cluster.PhaseCompleted, "the hop to "+summary.Target+" was given up before its first change", summary.Current
	return r.Kube.WriteProgress(ctx, summary, "", nil)
}
