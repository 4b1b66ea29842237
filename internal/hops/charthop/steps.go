package charthop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

func (p *rollout) masked(action plan.Action) plan.Action {
	return func(ctx context.Context, env plan.Env) error { return p.mask.Error(action(ctx, env)) }
}

// prepare comes before the beforeHop hooks, which may set an owner off.
func (p *rollout) prepare(ctx context.Context, env plan.Env) (err error) {
	if p.pending = p.notes(env.Observation); p.ByOwner && !env.Last.Unfinished() && !p.ownerBegun() {
		if p.pending.UnreadyBefore, err = p.unreadyBefore(ctx, env); err != nil {
			return err
		}
	}
	return p.runPreflight(ctx, env)
}

func (p *rollout) step(s *session.Observation) plan.Step {
	return plan.Step{
		Name: "release " + p.release.String(), Disruption: plan.Restart, AllChecks: true,
		// What an unfinished hop left unready is this one's to fix or to roll back.
		Repairs: s.Last.Unfinished(),
		// The way back from a hop that never wrote the release is at its target too, and has nothing half made.
		Begun: p.release.Interrupted() || s.Resumes(p.Target.String()) && p.isTarget(p.base),
		Apply: p.masked(p.change), Verify: p.masked(p.verify), Commit: p.awaitOperands,
		CannotUndo: p.cannotUndo, Undo: p.undo,
	}
}

func (p *rollout) change(ctx context.Context, env plan.Env) (err error) {
	earlier := p.notes(env.Observation)
	if p.pending, err = p.begin(ctx, env, earlier); err != nil {
		return err
	}
	if err := p.recover(ctx, env); err != nil || !p.upgrades() {
		return err
	}
	switch err := p.apply(ctx, env); {
	case err == nil:
		return nil
	case p.untouched(ctx, env):
		// No restart is due for a change that was never made.
		return errors.Join(fmt.Errorf("%w\nRelease %s is still at %s", err, p.release, p.base.Version), p.note(ctx, env, earlier))
	default:
		return plan.HalfApplied{Err: err}
	}
}

func (p *rollout) verify(ctx context.Context, env plan.Env) error {
	err := p.settle(ctx, env, p.rendering.Objects, p.pending, env.Policy.Rollout.Timeouts.Node)
	if err == nil {
		env.Say("Every pod of release %s is updated and ready", p.release)
	}
	return err
}

// untouched reports whether the release is known to be as this run found it, and whole.
func (p *rollout) untouched(ctx context.Context, env plan.Env) bool {
	now, err := find(ctx, env.Kube, p.release.Name, p.release.Namespace)
	return err == nil && now.Last().Number == p.release.Last().Number && !now.Interrupted()
}

// begin writes down, before Helm is called, all that a crash would otherwise lose.
func (p *rollout) begin(ctx context.Context, env plan.Env, n notes) (notes, error) {
	if _, known := p.release.Revision(n.Fallback); !known {
		n.Fallback = p.base.Number
		var err error
		if n.UnreadyBefore, err = p.unreadyBefore(ctx, env); err != nil {
			return n, err
		}
	}
	if p.upgrades() || p.release.Interrupted() {
		// Half an upgrade may have changed config that pods have read since, and the hop may now change it back.
		pending := slices.Concat(n.Restart, p.restarts())
		n.Restart = slices.DeleteFunc(p.workloads(p.rendering.Objects), func(id diff.ID) bool { return !slices.Contains(pending, id) })
		n.Stamp = stamp()
	}
	return n, p.note(ctx, env, n)
}

// recover clears away a revision that an interrupted hop left half applied. If it is not the target, it is rolled back
// first: an upgrade starts from the deployed revision, and would leave behind whatever only the half-applied one added.
// That is the lesser evil for an add-on that cannot go back.
func (p *rollout) recover(ctx context.Context, env plan.Env) error {
	if !p.release.Interrupted() {
		return nil
	}
	last, undoes := p.release.Last(), p.undoesInterrupted()
	if err := p.helm.Abandon(p.release); err != nil {
		return fmt.Errorf("marking revision %d as failed: %w", last.Number, err)
	}
	env.Say("Revision %d was left %s by an interrupted hop, and is given up", last.Number, last.Status)
	if !undoes {
		return nil
	}
	if err := p.helm.Rollback(p.release, p.base, env.Policy.Rollout.Timeouts.Node); err != nil {
		return fmt.Errorf("undoing revision %d: %w", last.Number, err)
	}
	release, err := find(ctx, env.Kube, p.release.Name, p.release.Namespace)
	if err == nil {
		p.release = release
	}
	return err
}

func (p *rollout) undoesInterrupted() bool {
	return p.release.Interrupted() && !p.isTarget(p.release.Last()) && p.base.Deployed() && !p.forwards
}

func (p *rollout) apply(ctx context.Context, env plan.Env) error {
	for _, id := range p.crds.Apply.IDs() {
		if err := p.helm.ApplyCRD(ctx, p.crds.Apply[id]); err != nil {
			return err
		}
		env.Say("Applied %s", id)
	}
	env.Awaiting("Helm, which finishes even after Ctrl-C")
	change := chart.Change{Chart: p.chart, Values: p.values, Rendering: p.rendering, Generated: p.generated, HookTimeout: env.Policy.Rollout.Timeouts.Node}
	if err := p.helm.Upgrade(p.release, change); err != nil {
		return fmt.Errorf("the Helm upgrade failed: %w", err)
	}
	env.Say("Applied revision %d of release %s", p.release.Last().Number+1, p.release)
	return nil
}

// settle makes the restarts that are due, and waits for every workload.
func (p *rollout) settle(ctx context.Context, env plan.Env, objects diff.Objects, n notes, timeout time.Duration) error {
	for _, id := range n.Restart {
		if err := env.Kube.Restart(ctx, id, n.Stamp); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("restarting %s: %w", id, err)
		}
		env.Say("Restarting %s, so that it reads its config", id)
	}
	return p.await(ctx, env, p.awaited(env, objects, n), timeout)
}

func (p *rollout) awaited(env plan.Env, objects diff.Objects, n notes) []diff.ID {
	awaited := p.workloads(objects)
	for _, id := range n.UnreadyBefore {
		if i := slices.Index(awaited, id); i >= 0 {
			awaited = slices.Delete(awaited, i, i+1)
			env.Warn("%s was not ready before the hop, so hop does not wait for it", id)
		}
	}
	return awaited
}

// cannotUndo reads the release again, for undo.
func (p *rollout) cannotUndo(ctx context.Context, env plan.Env) string {
	release, err := find(ctx, env.Kube, p.release.Name, p.release.Namespace)
	if err != nil {
		return err.Error()
	}
	p.release = release
	switch to, known := release.Revision(p.pending.Fallback); {
	case !known || p.isTarget(to):
		return "there is no earlier revision"
	case !release.Last().ByHop:
		return fmt.Sprintf("revision %d is somebody else's", release.Last().Number)
	case p.irreversible(env.Observation, to):
		return fmt.Sprintf("%s cannot go back to %s", env.Catalog.Title(env.Component), to.Version)
	default:
		return p.lostInRollback(ctx, env.Observation, to)
	}
}

func (p *rollout) undo(ctx context.Context, env plan.Env) (string, error) {
	to, _ := p.release.Revision(p.pending.Fallback)
	return fmt.Sprintf("every pod is ready again as in revision %d (%s)", to.Number, to.Version), p.mask.Error(p.rollBack(ctx, env, p.release, to, p.pending))
}

func (p *rollout) rollBack(ctx context.Context, env plan.Env, release *chart.Release, to chart.Revision, n notes) error {
	objects, err := p.helm.Objects(to.Manifest())
	if err != nil {
		return err
	}
	// The config goes back, so whatever was restarted for it is restarted again.
	n.Stamp = stamp()
	if err := p.note(ctx, env, n); err != nil {
		return err
	}
	// Helm never heard that it had made this revision, and would leave it pending for good.
	if release.Last().Busy() {
		if err := p.helm.Abandon(release); err != nil {
			return err
		}
	}
	// A tight timeout is meant to fail a bad hop soon, not to give up on the rollback.
	timeout := max(env.Policy.Rollout.Timeouts.Node, env.Policy.Rollout.Timeouts.Gate)
	if err := p.helm.Rollback(release, to, timeout); err != nil {
		return err
	}
	if err := p.settle(ctx, env, objects, n, timeout); err != nil {
		return err
	}
	// The next attempt starts afresh, from the revision that this rollback wrote.
	return p.note(ctx, env, notes{})
}
