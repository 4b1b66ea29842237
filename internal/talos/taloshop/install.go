package taloshop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// pull proves, before anything changes, that every node can get its installer.
func (r *rollout) pull(ctx context.Context, env plan.Env) error {
	return env.Pull(ctx, env.Awaiting, nodes(r.due), func(ctx context.Context, node cluster.Node) error {
		image := r.due[slices.IndexFunc(r.due, func(t target) bool { return t.Address == node.Address })].image
		if _, err := talos.UpgraderOf(env.Machines).PullInstaller(ctx, node, image.String()); err != nil {
			hint := "check that this version is published, and that the node reaches the registry"
			if !image.ChangeOn(node.Machine).Same && image.Factory != "" {
				hint += "; a new schematic must first be uploaded to the factory"
			}
			return fmt.Errorf("cannot pull %s: %w; %s", image, err, hint)
		}
		return pullEtcd(ctx, env, node, r.to)
	})
}

// pullEtcd gets the etcd image that a control plane would otherwise first ask for after its reboot.
func pullEtcd(ctx context.Context, env plan.Env, node cluster.Node, to version.Version) error {
	image, _ := comingEtcd(env.Catalog, node, to)
	if image == "" {
		return nil
	}
	if err := talos.UpgraderOf(env.Machines).PullImage(ctx, node, image, talos.System); err != nil {
		return fmt.Errorf("cannot pull %s, without which etcd would not start on Talos %s: %w; add it to the node's registry mirror, "+
			"or correct etcd and etcdImage in a catalog overlay if that Talos runs another", image, to.Tag(), err)
	}
	return nil
}

// comingEtcd is the etcd image that a node needs on a Talos version. It is empty if the node has it already, or needs none.
func comingEtcd(cat *catalog.Catalog, node cluster.Node, to version.Version) (image string, guess bool) {
	if !node.ControlPlane || node.EtcdPinned || node.OS.Version == to {
		return "", false
	}
	image, guess = cat.EtcdImageOn(to)
	if present, _ := cat.EtcdImageOn(node.OS.Version); present == image {
		return "", guess
	}
	return image, guess
}

// fetchEtcd pulls again, since Talos removes an image that has not been used for an hour.
func (t target) fetchEtcd(ctx context.Context, env plan.Env) error {
	if !t.ControlPlane {
		return nil
	}
	return env.Pull(ctx, env.Awaiting, []cluster.Node{env.Node}, func(ctx context.Context, node cluster.Node) error {
		return pullEtcd(ctx, env, node, imageref.Version(t.image.String()))
	})
}

// stages reports whether the node installs during its next boot, which is how the single call leaves out the drain.
func (t target) stages(s *session.Observation) bool {
	return !nodeops.InstallsApart(t.Node) && s.DrainMode(t.Node) == policy.DrainNone
}

func (t target) booted(m cluster.Machine) error {
	switch {
	case t.image.Runs(m):
		return nil
	case m.OS.Version == t.OS.Version && m.Talos.Schematic == t.Talos.Schematic:
		return fmt.Errorf("it rebooted, but fell back to the image that it ran before (Talos %s): the installer failed, or %s did not boot; "+
			"its console shows why", m.OS.Version.Tag(), t.image.Short())
	}
	return fmt.Errorf("it booted Talos %s with schematic %s, not %s", m.OS.Version.Tag(), installer.ShortID(m.Talos.Schematic), t.image.Short())
}

// installation is an install in calls of its own, before the reboot.
type installation struct {
	target
	pulled string
}

// fetch pulls again, as the first pull may be hours old. If the image is still there, this is instant.
func (i *installation) fetch(ctx context.Context, env plan.Env) error {
	return env.Pull(ctx, env.Awaiting, []cluster.Node{env.Node}, func(ctx context.Context, node cluster.Node) (err error) {
		if i.pulled, err = talos.UpgraderOf(env.Machines).PullInstaller(ctx, node, i.image.String()); err != nil {
			return err
		}
		return pullEtcd(ctx, env, node, imageref.Version(i.image.String()))
	})
}

func (i *installation) install(ctx context.Context, env plan.Env) error {
	env.Awaiting("the installer on " + i.Name)
	bounded, cancel := context.WithTimeout(ctx, env.Policy.Rollout.Timeouts.Node)
	defer cancel()
	err := talos.UpgraderOf(env.Machines).Install(bounded, i.Address, i.pulled)
	if errors.As(err, new(driver.Unanswered)) {
		// The installer goes on without its stream. What it did shows after the reboot.
		return nodeops.AwaitInstaller(ctx, env, env.Node)
	}
	if errors.As(err, new(talos.InstallerFailed)) {
		return fmt.Errorf("%s still runs Talos %s: %w\nAn installer can fail after it has switched the boot entry, so the next run reboots the node and looks, before it installs again",
			i.Name, i.OS.Version.Tag(), err)
	}
	return i.refused(err)
}

func reboot(ctx context.Context, env plan.Env) error {
	if err := talos.UpgraderOf(env.Machines).Reboot(ctx, env.Node.Address, env.Policy.Rollout.Reboot); err != nil {
		return fmt.Errorf("rebooting %s, which has an image installed for its next boot: %w", env.Node.Name, err)
	}
	return nil
}

func (t target) upgradeInOneCall(ctx context.Context, env plan.Env) error {
	env.Awaiting(t.Name + " to accept the upgrade")
	ctx, cancel := context.WithTimeout(ctx, env.Policy.Rollout.Timeouts.Pull)
	defer cancel()
	err := talos.UpgraderOf(env.Machines).Upgrade(ctx, t.Address, talos.LegacyUpgrade{
		Image:      t.image.String(),
		Stage:      t.stages(env.Observation),
		PowerCycle: env.Policy.Rollout.Reboot == policy.RebootPowerCycle,
		// On the way back a member may be unhealthy. hop has just proved quorum without it.
		Force: env.IsRollback(imageref.Version(t.image.String()).Tag()),
	})
	if err == nil && t.stages(env.Observation) {
		return nodeops.BootStaged(ctx, env, env.Node)
	} else if errors.As(err, new(driver.Unanswered)) {
		return err
	}
	return t.refused(err)
}

func (t target) refused(err error) error {
	if err == nil {
		return nil
	}
	return plan.Refused{Err: fmt.Errorf("%s did not install the new image, and still runs Talos %s: %s", t.Name, t.OS.Version.Tag(), strings.TrimSpace(err.Error()))}
}

// cannotUndo says why a failed node cannot return to the version that it came from. That is the one from before the
// step, unless an earlier run took the step.
func cannotUndo(from version.Version) func(context.Context, plan.Env) string {
	return func(ctx context.Context, env plan.Env) string {
		from := cmp.Or(from, env.Before.OS.Version)
		etcd := env.Etcd.Status(ctx, env.Cluster.ControlPlanes())
		if movesEtcd(env.Observation, etcd, env.Before, from, env.Node.OS.Version) && etcdServed(env.Observation, etcd, env.Node, from) {
			return fmt.Sprintf("every etcd member has moved to a newer minor, so Talos %s needs a downgrade of etcd first", from.Tag())
		}
		return ""
	}
}

func rollBack(ctx context.Context, env plan.Env) (string, error) {
	return "", talos.UpgraderOf(env.Machines).Rollback(ctx, env.Node.Address)
}
