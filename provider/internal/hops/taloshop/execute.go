package taloshop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/client/talos"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/rules/installer"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// pull proves, before anything changes, that every node can get its installer.
func (r *rollout) pull(ctx context.Context, run *upgrade.Run) error {
	return run.Pull(ctx, nodes(r.due), func(ctx context.Context, node cluster.Node) error {
		image := r.due[slices.IndexFunc(r.due, func(t target) bool { return t.Address == node.Address })].image
		if _, err := run.Talos.PullInstaller(ctx, node, image.String()); err != nil {
			hint := "check that this version is published, and that the node reaches the registry"
			if !image.ChangeOn(node.Machine).Same && image.Factory != "" {
				hint += "; a new schematic must first be uploaded to the factory"
			}
			return fmt.Errorf("cannot pull %s: %w; %s", image, err, hint)
		}
		return nil
	})
}

func (r *rollout) execute(ctx context.Context, run *upgrade.Run) error {
	for _, t := range r.due {
		if err := pinImages(ctx, run, t.Node); err != nil {
			return err
		}
	}
	for _, t := range r.done {
		if err := alignInstallImage(ctx, run, t); err != nil {
			return err
		}
	}

	var reboots []upgrade.Reboot
	for _, t := range r.due {
		t, arrived, err := bootWhatIsInstalled(ctx, run, t)
		if err != nil {
			return err
		}
		if !arrived {
			reboots = append(reboots, install(run, t))
		}
	}
	return run.Roll(ctx, reboots)
}

// bootWhatIsInstalled deals with a node that an earlier run left between install and reboot. A second install would
// overwrite the boot entry of the running version, and with it the way back. So it reboots the node, and looks.
func bootWhatIsInstalled(ctx context.Context, run *upgrade.Run, t target) (now target, arrived bool, err error) {
	step, midStep := run.OpenStep(t.Node)
	// Before 1.13 a node that accepts an upgrade reboots by itself, so one that still runs never accepted it.
	if !midStep || (step.Action == cluster.Install && !talos.HasLifecycle(t.Talos)) {
		return t, false, nil
	}
	now = t
	reboot := upgrade.Reboot{
		Node:   t.Node,
		Change: func(ctx context.Context) error { return rebootInto(ctx, run, t.Node, step.Image) },
		Undo:   func(ctx context.Context, failed cluster.Node) error { return rollBack(ctx, run, t, failed) },
		Finish: func(ctx context.Context, back cluster.Node) error {
			if now.Node, arrived = back, t.image.Runs(back.Machine); arrived {
				return arrive(ctx, run, t, back)
			}
			return nil
		},
	}
	if step.Action == cluster.Install {
		reboot.Install = func(ctx context.Context) error { return awaitInstaller(ctx, run, t.Node) }
	}
	run.Say("%s was left at its %s; rebooting it to see what it boots", t.Name, step.Action)
	err = run.Cycle(ctx, reboot)
	return now, arrived, err
}

// install is the whole change of one node, in the way of the Talos that it runs now.
func install(run *upgrade.Run, t target) upgrade.Reboot {
	reboot := upgrade.Reboot{
		Node:   t.Node,
		Verify: func(m cluster.Machine) error { return booted(t, m) },
		Undo:   func(ctx context.Context, failed cluster.Node) error { return rollBack(ctx, run, t, failed) },
		Finish: func(ctx context.Context, back cluster.Node) error { return arrive(ctx, run, t, back) },
	}
	if installsApart(t.Node) {
		reboot.Install = func(ctx context.Context) error { return lifecycleInstall(ctx, run, t) }
		reboot.Change = func(ctx context.Context) error { return rebootInto(ctx, run, t.Node, t.image.String()) }
	} else {
		reboot.Change = func(ctx context.Context) error { return legacyUpgrade(ctx, run, t) }
	}
	return reboot
}

func booted(t target, m cluster.Machine) error {
	switch {
	case t.image.Runs(m):
		return nil
	case m.Talos == t.Talos && m.Schematic == t.Schematic:
		return fmt.Errorf("it rebooted, but fell back to the image that it ran before (Talos %s): the installer failed, or %s did not boot; "+
			"its console shows why", m.Talos.Tag(), t.image.Short())
	}
	return fmt.Errorf("it booted Talos %s with schematic %s, not %s", m.Talos.Tag(), installer.ShortID(m.Schematic), t.image.Short())
}

func lifecycleInstall(ctx context.Context, run *upgrade.Run, t target) error {
	// The first pull may be hours old, and the kubelet may have collected the image since. If not, this is instant.
	var pulled string
	err := run.Pull(ctx, []cluster.Node{t.Node}, func(ctx context.Context, node cluster.Node) (err error) {
		pulled, err = run.Talos.PullInstaller(ctx, node, t.image.String())
		return err
	})
	if err != nil {
		return err
	}
	if err := run.Begin(ctx, t.Node, cluster.Install, t.image.String()); err != nil {
		return err
	}
	run.Awaiting("the installer on " + t.Name)
	bounded, cancel := context.WithTimeout(ctx, run.Policy.Rollout.Timeouts.Node)
	defer cancel()
	err = run.Talos.Install(bounded, t.Address, pulled)
	if errors.As(err, new(talos.Unanswered)) {
		// The installer goes on without its stream. What it did shows after the reboot.
		return awaitInstaller(ctx, run, t.Node)
	}
	return refused(ctx, run, t.Node, err)
}

func awaitInstaller(ctx context.Context, run *upgrade.Run, node cluster.Node) error {
	return wait.For(ctx, run.Policy.Rollout.Timeouts.Node, run.Awaiting, func(ctx context.Context) error {
		busy, err := run.Talos.Installing(ctx, node.Address)
		if err != nil {
			return fmt.Errorf("%s does not say whether its installer has finished: %w", node.Name, err)
		} else if busy {
			return fmt.Errorf("the installer is still at work on %s", node.Name)
		}
		return nil
	})
}

func rebootInto(ctx context.Context, run *upgrade.Run, node cluster.Node, image string) error {
	if err := run.BeginReboot(ctx, node, cluster.Reboot, image); err != nil {
		return err
	}
	if err := run.Talos.Reboot(ctx, node.Address); err != nil {
		return fmt.Errorf("rebooting %s, which has %s installed for its next boot: %w", node.Name, image, err)
	}
	return nil
}

func legacyUpgrade(ctx context.Context, run *upgrade.Run, t target) error {
	if err := run.BeginReboot(ctx, t.Node, cluster.Install, t.image.String()); err != nil {
		return err
	}
	run.Awaiting(t.Name + " to accept the upgrade")
	bounded, cancel := context.WithTimeout(ctx, run.Policy.Rollout.Timeouts.Pull)
	defer cancel()
	err := run.Talos.Upgrade(bounded, t.Address, talos.LegacyUpgrade{
		Image: t.image.String(),
		Stage: run.DrainMode(t.Node) == policy.DrainNone,
		// On the way back a member may be sick. hop has just proved quorum without it.
		Force: run.Last.WayBack,
	})
	if errors.As(err, new(talos.Unanswered)) {
		return err
	}
	return refused(ctx, run, t.Node, err)
}

// refused strikes out an install that the node is known not to have made.
func refused(ctx context.Context, run *upgrade.Run, node cluster.Node, err error) error {
	if err == nil {
		return nil
	}
	cleanUp, cancel := upgrade.Detached(ctx, upgrade.CleanUpTimeout)
	defer cancel()
	return errors.Join(
		fmt.Errorf("%s did not install the new image, and still runs Talos %s: %s", node.Name, node.Talos.Tag(), strings.TrimSpace(err.Error())),
		run.Forget(cleanUp, node))
}

// rollBack switches a failed node to its previous boot entry, where that is safe.
func rollBack(ctx context.Context, run *upgrade.Run, before target, failed cluster.Node) error {
	if failed.Talos == before.Talos && failed.Schematic == before.Schematic {
		return errors.New("it runs the old image already")
	}
	etcd := run.Talos.Etcd(ctx, run.Cluster.ControlPlanes())
	if movesEtcd(run.Situation, etcd, before.Node, before.Talos, failed.Talos) {
		return fmt.Errorf("every etcd member has moved to a newer minor, whose data Talos %s cannot read", before.Talos.Tag())
	}

	// The API may be down with this very node, and undoing the last step needs no lock. The step on record is from an
	// earlier boot, so a later run would look before it acts either way.
	bounded, cancel := context.WithTimeout(ctx, upgrade.CleanUpTimeout)
	defer cancel()
	if err := run.Begin(bounded, failed, cluster.Rollback, ""); err != nil && ctx.Err() == nil {
		run.Warn("Rolling %s back without writing that down: %v", failed.Name, err)
	}
	return run.Talos.Rollback(ctx, failed.Address)
}
