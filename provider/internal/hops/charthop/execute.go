package charthop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hop-cluster/hop/provider/internal/client/chart"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/rules/diff"
	"github.com/hop-cluster/hop/provider/internal/service/lock"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// notes is what a run that resumes could not learn from the release. It is stored, so fields may be added but not changed.
type notes struct {
	// Fallback is the revision that ran before the hop.
	Fallback int `json:"fallback,omitempty"`
	// Restart lists the workloads that are owed a restart, which is done once they carry Stamp.
	Restart []diff.ID `json:"restart,omitempty"`
	Stamp   string    `json:"stamp,omitempty"`
	// Sick lists the workloads that were not ready before the hop.
	Sick []diff.ID `json:"sick,omitempty"`
}

func (st *standing) notesKey() string { return "release " + st.release.String() }

// notes are those of an unfinished hop, and otherwise empty.
func (st *standing) notes(s *upgrade.Situation) (n notes) {
	if s.Last.Unfinished() && json.Unmarshal([]byte(s.Last.Notes[st.notesKey()]), &n) != nil {
		return notes{}
	}
	return n
}

func (p *plan) note(ctx context.Context, run *upgrade.Run, n notes) error {
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return run.Note(ctx, p.notesKey(), string(text))
}

// fallback is the revision to return to if the hop fails. There is none when that is what the hop itself returns to.
func (p *plan) fallback(s *upgrade.Situation) (chart.Revision, bool) {
	revision, ok := p.release.Revision(p.notes(s).Fallback)
	if !ok {
		revision, ok = p.base, p.base.Deployed()
	}
	return revision, ok && !p.isTarget(revision)
}

func stamp() string { return time.Now().UTC().Format(time.RFC3339Nano) }

func (p *plan) execute(ctx context.Context, run *upgrade.Run) error {
	earlier := p.notes(run.Situation)
	n, err := p.begin(ctx, run, earlier)
	if err != nil {
		return err
	}
	if err := p.recover(ctx, run); err != nil {
		return err
	}
	if p.upgrades() {
		err = p.apply(ctx, run)
	}
	if err != nil && p.untouched(ctx, run) {
		// No restart is owed for a change that was never made.
		return errors.Join(fmt.Errorf("%w\nRelease %s is still at %s", err, p.release, p.base.Version), p.note(ctx, run, earlier))
	}
	if err == nil {
		err = p.settle(ctx, run, p.rendering.Objects, n, run.Policy.Rollout.Timeouts.Node)
	}
	if err == nil {
		run.Say("Every pod of release %s is updated and ready", p.release)
		err = run.Checks(ctx)
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, lock.ErrLost) {
		return err
	}
	return fmt.Errorf("%w\n%s", err, p.undo(ctx, run, n))
}

// untouched reports whether the release is known to be as this run found it, and whole.
func (p *plan) untouched(ctx context.Context, run *upgrade.Run) bool {
	now, err := find(ctx, run.Kube, p.release.Name, p.release.Namespace)
	return err == nil && now.Last().Number == p.release.Last().Number && !now.Interrupted()
}

// begin writes down, before Helm is called, all that a crash would otherwise lose.
func (p *plan) begin(ctx context.Context, run *upgrade.Run, n notes) (notes, error) {
	if _, known := p.release.Revision(n.Fallback); !known {
		n.Fallback = p.base.Number
		var err error
		if n.Sick, err = p.sick(ctx, run); err != nil {
			return n, err
		}
	}
	if p.upgrades() || p.release.Interrupted() {
		// Half an upgrade may have changed config that pods have read since, and the hop may now change it back.
		owed := slices.Concat(n.Restart, p.restarts())
		n.Restart = slices.DeleteFunc(p.workloads(p.rendering.Objects), func(id diff.ID) bool { return !slices.Contains(owed, id) })
		n.Stamp = stamp()
	}
	return n, p.note(ctx, run, n)
}

// recover clears away a revision that an interrupted hop left half applied. If it is not the target, it is rolled back
// first: an upgrade starts from the deployed revision, and would leave behind whatever only the half-applied one added.
func (p *plan) recover(ctx context.Context, run *upgrade.Run) error {
	if !p.release.Interrupted() {
		return nil
	}
	last := p.release.Last()
	if err := run.Confirm(ctx); err != nil {
		return err
	}
	if err := p.helm.Abandon(p.release); err != nil {
		return fmt.Errorf("marking revision %d as failed: %w", last.Number, err)
	}
	run.Say("Revision %d was left %s by an interrupted hop, and is given up", last.Number, last.Status)
	if p.isTarget(last) || !p.base.Deployed() {
		return nil
	}
	if err := run.Confirm(ctx); err != nil {
		return err
	}
	if err := p.helm.Rollback(p.release, p.base, run.Policy.Rollout.Timeouts.Node); err != nil {
		return fmt.Errorf("undoing revision %d: %w", last.Number, err)
	}
	release, err := find(ctx, run.Kube, p.release.Name, p.release.Namespace)
	if err == nil {
		p.release = release
	}
	return err
}

func (p *plan) apply(ctx context.Context, run *upgrade.Run) error {
	for _, id := range p.crds.Apply.IDs() {
		if err := run.Confirm(ctx); err != nil {
			return err
		}
		if err := p.helm.ApplyCRD(ctx, p.crds.Apply[id]); err != nil {
			return err
		}
		run.Say("Applied %s", id)
	}
	if err := run.Confirm(ctx); err != nil {
		return err
	}
	run.Awaiting("Helm, which finishes even after Ctrl-C")
	change := chart.Change{Chart: p.chart, Values: p.values, Rendering: p.rendering, Generated: p.generated, HookTimeout: run.Policy.Rollout.Timeouts.Node}
	if err := p.helm.Upgrade(p.release, change); err != nil {
		return fmt.Errorf("the Helm upgrade failed: %w", err)
	}
	run.Say("Applied revision %d of release %s", p.release.Last().Number+1, p.release)
	return nil
}

// settle makes the restarts that are owed, and waits for every workload.
func (p *plan) settle(ctx context.Context, run *upgrade.Run, objects diff.Objects, n notes, timeout time.Duration) error {
	for _, id := range n.Restart {
		if err := run.Confirm(ctx); err != nil {
			return err
		}
		if err := run.Kube.Restart(ctx, id, n.Stamp); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("restarting %s: %w", id, err)
		}
		run.Say("Restarting %s, so that it reads its config", id)
	}
	awaited := p.workloads(objects)
	for _, id := range n.Sick {
		if i := slices.Index(awaited, id); i >= 0 {
			awaited = slices.Delete(awaited, i, i+1)
			run.Warn("%s was not ready before the hop, so hop does not wait for it", id)
		}
	}
	return p.await(ctx, run, awaited, timeout)
}

// undo answers a failure, and says in a sentence what came of it.
func (p *plan) undo(ctx context.Context, run *upgrade.Run, n notes) string {
	release, err := find(ctx, run.Kube, p.release.Name, p.release.Namespace)
	if err != nil {
		return fmt.Sprintf("Nothing was rolled back: %v.", err)
	}
	to, known := release.Revision(n.Fallback)
	switch last := release.Last(); {
	case !known || p.isTarget(to):
		return "There is no earlier revision to roll back to."
	case !last.ByHop:
		return fmt.Sprintf("Nothing was rolled back, as revision %d is somebody else's.", last.Number)
	case p.oneWay(run.Situation, to):
		return fmt.Sprintf("Nothing was rolled back: %s cannot go back to %s.", run.Catalog.Title(p.Component()), to.Version)
	case run.Policy.Rollout.OnFailure == policy.Stop:
		return "Nothing was rolled back, as rollout.onFailure is stop."
	}

	run.Warn("Rolling release %s back to revision %d (%s)", release, to.Number, to.Version)
	if err := p.rollBack(ctx, run, release, to, n); err != nil {
		return fmt.Sprintf("The rollback to revision %d (%s) failed too: %v", to.Number, to.Version, err)
	}
	if err := run.Checks(ctx); err != nil {
		return fmt.Sprintf("Rolled back to revision %d (%s), and its pods are ready, but a check still fails: %v", to.Number, to.Version, err)
	}
	return fmt.Sprintf("Rolled back to revision %d (%s), and verified: every pod is ready again.", to.Number, to.Version)
}

func (p *plan) rollBack(ctx context.Context, run *upgrade.Run, release *chart.Release, to chart.Revision, n notes) error {
	objects, err := p.helm.Objects(to.Manifest())
	if err != nil {
		return err
	}
	// The config goes back, so whatever was restarted for it is restarted again.
	n.Stamp = stamp()
	if err := p.note(ctx, run, n); err != nil {
		return err
	}
	// A tight timeout is meant to fail a bad hop soon, not to give up on the rollback.
	timeout := max(run.Policy.Rollout.Timeouts.Node, run.Policy.Rollout.Timeouts.Gate)
	if err := p.helm.Rollback(release, to, timeout); err != nil {
		return err
	}
	if err := p.settle(ctx, run, objects, n, timeout); err != nil {
		return err
	}
	// The next attempt starts afresh, from the revision that this rollback wrote.
	return p.note(ctx, run, notes{})
}
