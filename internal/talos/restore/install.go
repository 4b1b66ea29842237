package restore

import (
	"context"
	"errors"
	"fmt"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// installNote is where the journal has the boot in which a node's install began.
func installNote(node cluster.Node) string { return "installed " + node.Address }

// findUnbooted is for a worker that a hop has left between its install and its reboot. The restore takes away that
// hop's record, so nothing would know later that the worker's next boot is another Talos.
func (t *target) findUnbooted(ctx context.Context, api API, log report.Log) error {
	if t.Talos.InContainer() || !talos.HasLifecycle(t.OS.Version) {
		return nil
	}
	installed, err := api.InstalledSinceBoot(ctx, t.Address)
	if err != nil && ctx.Err() == nil {
		// A worker must not stand between the operator and etcd.
		log.Warn(fmt.Sprintf("hop cannot read the logs of %s (%v). If a hop has stopped at that node, reboot it after the restore.", t.Name, err))
		return nil
	} else if !installed {
		return err
	}
	t.unbootedIn = t.BootID
	err = t.keepTalos()
	t.changes = machineconfig.Compare(t.live, t.wanted)
	return t.about(err)
}

// pullInstaller lets a restore do without a patch that is not to be had. Another minor may bring another etcd, which would
// rewrite the snapshot's data, or fail to read it.
func (t *target) pullInstaller(ctx context.Context, env plan.Env) (pulled string, err error) {
	err = env.Pull(ctx, env.Awaiting, []cluster.Node{t.Node}, func(ctx context.Context, node cluster.Node) (err error) {
		pulled, err = apiOf(env.Observation).PullInstaller(ctx, node, t.installer)
		return err
	})
	if err != nil && (t.OS.Version.Line() != t.talos.Line() || ctx.Err() != nil) {
		return "", fmt.Errorf("cannot pull %s: %w", t.installer, err)
	} else if err != nil {
		env.Warn("%s stays on Talos %s, since %s cannot be pulled: %v", t.Name, t.OS.Version.Tag(), t.installer, err)
		t.talos = t.OS.Version
	}
	return pulled, nil
}

// restoreTalos needs neither etcd nor a drain. A rollback would boot whatever the other entry holds.
func (r *rollout) restoreTalos(ctx context.Context, env plan.Env) error {
	due := where(r.controlPlanes, func(t *target) bool { return t.installer != "" && t.reinstalls() })
	return session.Each(ctx, due, func(ctx context.Context, t *target) error {
		if err := t.install(ctx, env); err != nil {
			return err
		}
		// A staged upgrade boots the old version once more, to install.
		err := await(ctx, env, func(ctx context.Context) error {
			if err := t.readUp(ctx, env); err != nil || !t.reinstalls() {
				return err
			}
			return fmt.Errorf("%s still runs Talos %s", t.Name, t.OS.Version.Tag())
		})
		if err == nil {
			env.Say("%s runs Talos %s", t.Name, t.OS.Version.Tag())
		}
		return err
	})
}

func (t *target) install(ctx context.Context, env plan.Env) error {
	api, next := apiOf(env.Observation), t.Node
	if next.Config = t.wanted.Bytes(); !nodeops.InstallsApart(next) {
		return t.takeDown(ctx, env, func(ctx context.Context) error {
			if err := api.Upgrade(ctx, t.Address, talos.LegacyUpgrade{Image: t.installer, Stage: true, Force: true}); err != nil {
				return err
			}
			return nodeops.BootStaged(ctx, env, t.Node)
		})
	}
	if err := t.prepareInstall(ctx, env); err != nil || !t.reinstalls() {
		return err
	}
	pulled, err := t.pullInstaller(ctx, env)
	if err != nil || !t.reinstalls() {
		return err
	}
	if err := env.Note(ctx, installNote(t.Node), t.BootID); err != nil {
		return err
	}
	env.Awaiting("the installer on " + t.Name)
	bounded, cancel := context.WithTimeout(ctx, env.Policy.Rollout.Timeouts.Node)
	defer cancel()
	if err = api.Install(bounded, t.Address, pulled); errors.As(err, new(driver.Unanswered)) {
		err = nodeops.AwaitInstaller(ctx, env, t.Node)
	}
	if err != nil {
		return t.about(err)
	}
	if err := t.rebootAndWait(ctx, env); err != nil || !t.reinstalls() {
		return err
	}
	return fmt.Errorf("%s has rebooted, but runs Talos %s, and not %s; its console shows why", t.Name, t.OS.Version.Tag(), t.talos.Tag())
}

// prepareInstall boots what a stopped hop or restore may have installed, since a second install would overwrite the running
// entry. The node's log may no longer tell, and the hop's record is in etcd.
// It also activates the backup's config for another minor's installer, which reads the active one.
func (t *target) prepareInstall(ctx context.Context, env plan.Env) error {
	switch needsConfig := t.OS.Version.Line() != t.talos.Line() && !t.runsWanted(); {
	case !t.rebooted, needsConfig && t.answer.NeedsReboot:
		if err := nodeops.AwaitInstaller(ctx, env, t.Node); err != nil {
			return err
		}
		return t.rebootAndWait(ctx, env)
	case needsConfig:
		return t.apply(ctx, env, t.wanted, talos.NoReboot)
	}
	return nil
}
