package confighop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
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

// added lists the fields that this run and earlier ones add.
func added(last cluster.Record, changes []change) string {
	paths := undoable(last)
	for _, c := range changes {
		for _, field := range c.changes {
			if field.Effect == machineconfig.Added {
				paths = append(paths, field.Path)
			}
		}
	}
	slices.Sort(paths)
	return strings.Join(slices.Compact(paths), "\n")
}

func (a *applier) undo(ctx context.Context, env plan.Env) (string, error) {
	if err := a.send(ctx, env, a.live, talos.NoReboot); err != nil {
		return "", fmt.Errorf("%w; the backup has the previous config", err)
	}
	a.changed = false
	if err := a.settle(ctx, env, a.live); err != nil {
		return "", fmt.Errorf("it has the previous config again, but %w", err)
	}
	return "it is healthy again with the previous config", nil
}

// etcdMoved says why a control plane cannot simply boot its previous config: it was the last to leave an etcd minor.
func (a *applier) etcdMoved(ctx context.Context, env plan.Env) string {
	older, newer := env.Catalog.EtcdOn(a.OS.Version, a.live.EtcdImage()).Line(), env.Catalog.EtcdOn(a.OS.Version, a.wanted.EtcdImage()).Line()
	if !a.ControlPlane || older == (version.Line{}) || !older.Less(newer) {
		return ""
	}
	if etcd := env.Etcd.Status(ctx, env.Cluster.ControlPlanes()); etcd.Runs(older) || !etcd.Runs(newer) && !env.Node.Running() {
		return ""
	}
	return fmt.Sprintf("every etcd member has moved to %s. Pin etcd %s again, and the next update downgrades it", newer, older)
}

func (a *applier) rebootBack(ctx context.Context, env plan.Env) (string, error) {
	if err := a.send(ctx, env, a.live, talos.Staged); err != nil {
		return "", err
	}
	a.changed = false
	return "", a.reboot(ctx, env)
}

// describeChangedNodes names the nodes that a failed hop leaves with its change, those of earlier runs included.
func (v *observation) describeChangedNodes(last cluster.Record, hop string, appliers []*applier) string {
	var names []string
	for _, t := range v.targets {
		if len(t.changes) == 0 && !t.leftover && last.Notes[givenNote(t.Node)] == hop {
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
