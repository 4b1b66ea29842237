package runner

import (
	"context"
	"fmt"

	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Prepare runs only what a hop does before its backup. It writes no record, and holds the lock so that no hop begins beside it.
func (r *Runner) Prepare(ctx context.Context, request Request) error {
	if err := r.RequireMachines(); err != nil {
		return err
	}
	live := progress.Start(request.Log)
	defer live.Stop()
	held, err := lock.Take(ctx, r.Kube, r.Run, "a rehearsal", live.Awaiting)
	if err != nil {
		return err
	}
	defer held.Release(ctx)
	ctx, stop := held.While(ctx)
	defer stop()
	seen, _, err := r.readStatus(ctx, request)
	if err != nil {
		return err
	}
	planned, err := request.Hop.Plan(ctx, seen)
	if err != nil {
		return err
	} else if len(planned.Disrupts(plan.Restart)) == 0 {
		return fmt.Errorf("the cluster runs %s %s already", seen.Component.Title(), planned.To)
	}
	// A block may be cleared by the day of the hop. A refusal says that there is no such hop.
	for _, finding := range planned.Findings {
		if finding.Level == guard.Refuse {
			return finding
		}
	}
	return planned.Prepare.Do(ctx, plan.Env{Observation: seen, Run: unrecorded{live}})
}

type unrecorded struct{ *progress.Tracker }

func (unrecorded) Note(context.Context, string, string) error { return nil }
