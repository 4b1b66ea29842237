package confighop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/provider/internal/client/talos"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// addedNote is where the progress record lists the fields that the hop adds, so that undoing it needs no waiver.
const addedNote = "added fields"

// givenNote marks a node that the hop has sent a config to.
func givenNote(node cluster.Node) string { return "config for " + node.Address }

// undoable lists the fields that an unfinished hop has added.
func undoable(last cluster.Record) []string {
	if !last.Unfinished() {
		return nil
	}
	return strings.FieldsFunc(last.Notes[addedNote], func(r rune) bool { return r == '\n' })
}

func noteAdded(ctx context.Context, run *upgrade.Run, steps []step) error {
	paths := undoable(run.Last)
	for _, step := range steps {
		for _, change := range step.changes {
			if change.Effect == machineconfig.Added {
				paths = append(paths, change.Path)
			}
		}
	}
	slices.Sort(paths)
	return run.Note(ctx, addedNote, strings.Join(slices.Compact(paths), "\n"))
}

// putBack gives a node that the new config broke its previous one, and says how that went. It needs no lock, which
// may live behind that node.
func (a *applier) putBack(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	failure := fmt.Errorf("%s is not well with its new config: %w", a.Name, cause)
	if a.run.Policy.Rollout.OnFailure != policy.RollBack {
		return fmt.Errorf("%w; it was left as it is, since rollout.onFailure is stop", failure)
	}
	a.run.Warn("%v; putting the previous one back", failure)
	ctx, cancel := upgrade.Detached(ctx, 2*a.patience()+steadyAfterRestart)
	defer cancel()
	if err := a.send(ctx, a.live, talos.NoReboot); err != nil {
		return fmt.Errorf("%w; putting the previous one back failed too (the backup has it): %w", failure, err)
	}
	a.changed = false
	if err := a.settle(ctx, a.live); err != nil {
		return fmt.Errorf("%w; it has the previous one again, but %w", failure, err)
	}
	return fmt.Errorf("%w; hop put the previous one back, and it is well again", failure)
}

// mendEarlier puts back each control plane that passed with the change, and has lost its API server since.
func mendEarlier(ctx context.Context, appliers []*applier) (failures []error) {
	for _, a := range slices.Backward(appliers) {
		if problem := a.lostAPIServer(ctx); problem != nil && ctx.Err() == nil {
			failures = append(failures, a.putBack(ctx, problem))
		}
	}
	return failures
}

// whoHasIt names the nodes that a failed hop leaves with its change, those of earlier runs included.
func (v *survey) whoHasIt(last cluster.Record, appliers []*applier) string {
	var names []string
	for _, t := range v.targets {
		if len(t.changes) == 0 && !t.leftover && last.Notes[givenNote(t.Node)] == last.To {
			names = append(names, t.Name)
		}
	}
	for _, a := range appliers {
		if a.changed {
			names = append(names, a.Name)
		}
	}
	if len(names) == 0 {
		return "No node has the change."
	}
	return fmt.Sprintf("The change is on %s. To undo it, give the old values in the configs or patches, which needs no waiver; "+
		"taking a patch out leaves its values in place, and `$patch: delete` removes a field.", strings.Join(names, ", "))
}
