package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/evidence"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

const (
	logsFolder = "logs"
	// briefWrite bounds a write to the record that must not hold up an undo.
	briefWrite = 2 * time.Second
)

// failedChange is the failure of the very thing that was changed, as opposed to that of a workload or of hop.
type failedChange struct {
	error
	// inEffect is true when it is known to run the change, so that a rollback would undo exactly that.
	inEffect bool
}

func (f failedChange) Unwrap() error { return f.error }

// undo answers a failed change. The hop stops either way, and the error says what was done.
func (r *run) undo(ctx context.Context, t *task, failed failedChange) error {
	if !failed.inEffect {
		return failed
	}
	// A run that was overtaken sees the other run's work, and must not take that for its own failure.
	if err := r.lock.Confirm(urgent.Mark(ctx)); err != nil {
		return err
	}
	r.markFailed(t)
	logs := r.saveLogs(ctx, t)
	ctx, cancel := urgent.Outlast(urgent.Mark(ctx))
	defer cancel()

	if r.Policy.Rollout.OnFailure != policy.RollBack {
		return fmt.Errorf("%w\nIt was left as it is, since rollout.onFailure is stop.%s", failed, logs)
	}
	if why := r.cannotUndo(ctx, t); why != "" {
		return fmt.Errorf("%w\nIt was not rolled back: %s.%s", failed, why, logs)
	}
	r.Warn("%v\nRolling it back.", failed)
	restored, err := r.restore(ctx, t)
	if err != nil {
		return fmt.Errorf("%w\nRolling it back failed too: %w%s", failed, err, logs)
	}
	if t.restored = true; !t.AllChecks {
		// No longer a failedChange, so that the node is uncordoned.
		return fmt.Errorf("%s\nhop rolled it back, and %s.%s", failed.Error(), restored, logs)
	}
	if err := r.check(ctx, t); err != nil {
		return fmt.Errorf("%w\nhop rolled it back, and %s, but a check still fails: %w%s", failed, restored, err, logs)
	}
	return fmt.Errorf("%w\nhop rolled it back, and %s.%s", failed, restored, logs)
}

func (r *run) cannotUndo(ctx context.Context, t *task) string {
	if t.CannotUndo != nil {
		if why := t.CannotUndo(ctx, t.env); why != "" {
			return why
		}
	}
	if t.Undo == nil {
		return "only the backup knows what it had before, in " + r.record.Backup
	}
	if t.Disruption == plan.Reboot && t.Node.ControlPlane {
		if err := r.quorum(ctx, t.env.Node); err != nil {
			return err.Error()
		}
	}
	return ""
}

// restore runs Undo, and proves that the old state is back.
func (r *run) restore(ctx context.Context, t *task) (restored string, err error) {
	failed := t.env.Node
	newImage := t.Disruption == plan.Reboot && (t.resumed || !failed.SameImage(t.env.Before.Machine))
	if !newImage {
		// A run that dies in the undo must leave word of the failure, unless the API is down with it.
		bounded, cancel := context.WithTimeout(ctx, briefWrite)
		defer cancel()
		_ = r.update(bounded, nil)
	}
	if t.Disruption != plan.Reboot {
		return t.Undo(ctx, t.env)
	}
	if newImage {
		// The API may be down with this very node. The step on record is from an earlier boot, so a later run would
		// look before it acts either way.
		bounded, cancel := context.WithTimeout(ctx, urgent.Grace)
		defer cancel()
		if err := r.recordIntent(bounded, failed, cluster.Rollback, ""); err != nil && r.lock.Lost() == nil {
			r.Warn("Rolling %s back without writing that down: %v", failed.Name, err)
		}
	}
	if _, err := t.Undo(ctx, t.env); err != nil && !errors.As(err, new(driver.Unanswered)) {
		return "", err
	}
	err = r.awaitReturn(ctx, t, failed.BootID, func(m cluster.Machine) error {
		if newImage == m.SameImage(failed.Machine) || !t.resumed && !m.SameImage(t.env.Before.Machine) {
			return fmt.Errorf("it runs %s, not what it ran before", m.OS)
		}
		return nil
	})
	return "it is healthy again on " + t.env.Node.OS.String(), err
}

// saveLogs returns a line that says where they are, or nothing.
func (r *run) saveLogs(ctx context.Context, t *task) string {
	r.Awaiting("the logs of what failed")
	logs := evidence.Collect(ctx, r.Machines, r.Kube, t.env.Node)
	for name, log := range logs {
		if err := r.Backups.Attach(r.backupDir, filepath.Join(logsFolder, filepath.Base(name)), []byte(r.request.Mask.Text(string(log)))); err != nil {
			r.Warn("Could not save the logs: %v", err)
			return ""
		}
	}
	if len(logs) == 0 {
		return ""
	}
	return "\nThe logs that should say why are in " + filepath.Join(r.backupDir, logsFolder)
}

// undoRegressed undoes each step that passed and has failed since, and says how the cluster is left.
func (r *run) undoRegressed(ctx context.Context, err error) error {
	for _, t := range slices.Backward(r.passed) {
		if regression := t.do(ctx, t.Regressed); regression != nil && ctx.Err() == nil {
			err = errors.Join(err, r.undo(ctx, t, failedChange{regression, true}))
		}
	}
	if r.plan.DescribeFailure == nil {
		return err
	}
	return fmt.Errorf("%w\n%s", err, r.plan.DescribeFailure())
}
