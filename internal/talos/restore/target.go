package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// target is a node that answers, and what it goes back to.
type target struct {
	cluster.Node
	// saved is the node in the backup or, for a machine that is not there, one of its role.
	saved        cluster.Node
	live, wanted *machineconfig.Config
	changes      []machineconfig.Change
	answer       talos.DryRun
	// installer is set for a control plane that goes back to another Talos.
	installer string
	wipe      talos.Wipe
	// unlisted says why its folders are not known.
	unlisted error
}

func (h Restore) newTarget(node cluster.Node) (t *target, err error) {
	t = &target{Node: node}
	for _, saved := range h.nodes {
		if saved.Config != nil && saved.ControlPlane == node.ControlPlane && (t.saved.Config == nil || saved.Name == node.Name) {
			t.saved = saved
		}
	}
	if t.live, err = machineconfig.Parse(node.Config); err != nil {
		return nil, err
	}
	if t.wanted, err = t.savedConfig(); err != nil {
		return nil, err
	}
	if was := t.saved.OS.Version; node.ControlPlane && !node.Talos.InContainer() && !was.IsZero() && was != node.OS.Version {
		t.installer = installer.For(node.Machine, t.wanted.InstallImage(), installer.Request{}, was).String()
	} else if was != node.OS.Version {
		err = t.keepTalos()
	}
	err = errors.Join(err, t.wanted.StopBootstrapping())
	t.changes = machineconfig.Compare(t.live, t.wanted)
	return t, err
}

// savedConfig takes only the Kubernetes versions for a machine that has come since, perhaps under a dead one's name. The
// rest would give it another's disk and address.
func (t *target) savedConfig() (*machineconfig.Config, error) {
	own, err := machineconfig.Parse(t.Config)
	if err != nil || t.saved.Config == nil {
		return own, err
	}
	saved, err := machineconfig.Parse(t.saved.Config)
	if err != nil || t.saved.Name == t.Name && t.saved.Address == t.Address && len(machineconfig.Replaced(own, saved)) == 0 {
		return saved, err
	}
	var errs []error
	for _, process := range cluster.Processes() {
		if image := saved.Image(process); image != "" {
			errs = append(errs, own.SetImage(process, image))
		}
	}
	return own, errors.Join(append(errs, own.KeepEmulation(saved))...)
}

// keepTalos fits the saved config to a node that stays on another Talos, whose default images are not the backup's.
func (t *target) keepTalos() error {
	var errs []error
	for _, process := range cluster.Processes() {
		if pinned := t.live.Image(process); pinned != "" && t.wanted.Image(process) == "" {
			errs = append(errs, t.wanted.SetImage(process, pinned))
		}
	}
	if image := t.live.InstallImage(); image != "" {
		errs = append(errs, t.wanted.SetInstallImage(image))
	}
	return errors.Join(errs...)
}

func (t *target) ask(ctx context.Context, client *talos.Client) (err error) {
	if len(t.changes) > 0 {
		if t.answer, err = client.DryRunConfig(ctx, t.Address, t.wanted.Bytes()); err != nil {
			return fmt.Errorf("asking %s about its saved config: %s", t.Name, t.wanted.Redact(err.Error()))
		}
	}
	if t.ControlPlane && !t.Talos.InContainer() {
		// A file system that cannot be read may be the very reason for the restore.
		if t.wipe, t.unlisted = client.PlanWipe(ctx, t.Address); len(t.wipe.Partitions) == 0 {
			return fmt.Errorf("asking %s about its partitions: %w", t.Name, t.unlisted)
		}
	}
	return nil
}

func (t *target) needsReboot() bool {
	return t.answer.NeedsReboot || slices.ContainsFunc(t.changes, func(field machineconfig.Change) bool { return field.Takes == machineconfig.Boot })
}
