package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// bootstrapNote is where the journal names the one control plane that may be given the snapshot.
const bootstrapNote = "founder"

func (r *rollout) steps() (steps []plan.Step) {
	if r.bootstrapNode == "" {
		steps = []plan.Step{
			{Name: "the control planes' configs", Apply: r.stageConfigs},
			{Name: "Talos", Apply: r.installTalos, Verify: r.awaitTalos},
			{Name: "the wipe", Apply: r.wipe},
		}
	}
	return append(steps,
		plan.Step{Name: "the workers' configs", Apply: r.configureWorkers},
		plan.Step{Name: "etcd", Apply: r.found, Verify: r.awaitMembers},
		plan.Step{Name: "Kubernetes", Apply: r.awaitSecrets},
		plan.Step{Name: "the kubelets", Apply: r.restartKubelets, Verify: r.awaitNodes})
}

// await is wait.For with a restore's one timeout.
func await(ctx context.Context, env plan.Env, assert func(context.Context) error) error {
	return wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, assert)
}

// retry repeats a call that is safe to repeat, while it gets no answer.
func retry(ctx context.Context, env plan.Env, t *target, call func(context.Context) error) error {
	if err := nodeops.Retry(ctx, env, env.Policy.Rollout.Timeouts.Node, t.Name, call); err != nil {
		return fmt.Errorf("%s: %s", t.Name, t.wanted.Redact(err.Error()))
	}
	return nil
}

func (t *target) apply(ctx context.Context, env plan.Env, mode talos.Mode) error {
	return retry(ctx, env, t, func(ctx context.Context) error {
		return talos.Of(env.Machines).ApplyConfig(ctx, t.Address, t.wanted.Bytes(), mode)
	})
}

// stageConfigs leaves each config for the reboot that the wipe brings.
func (r *rollout) stageConfigs(ctx context.Context, env plan.Env) error {
	for _, t := range r.controlPlanes {
		if len(t.changes) > 0 || t.StagedConfig != nil {
			if err := t.apply(ctx, env, talos.Staged); err != nil {
				return err
			}
		}
	}
	return nil
}

// configureWorkers comes before the API does, so that no kubelet is ever newer than that.
func (r *rollout) configureWorkers(ctx context.Context, env plan.Env) error {
	for _, t := range r.workers {
		var err error
		switch {
		case len(t.changes) == 0:
			continue
		case !t.needsReboot():
			err = t.apply(ctx, env, talos.NoReboot)
		case t.Talos.InContainer():
			err = t.apply(ctx, env, talos.Staged)
			env.Warn("%s needs a reboot for its config, which Talos cannot do in a container. Restart the container.", t.Name)
		default:
			if err = t.apply(ctx, env, talos.Staged); err == nil {
				err = t.reboot(ctx, env, func() error { return talos.Of(env.Machines).Reboot(ctx, t.Address, env.Policy.Rollout.Reboot) })
			}
		}
		if err != nil {
			return err
		}
		env.Say("%s was given the backup's config", t.Name)
	}
	return nil
}

// reboot writes down a call that takes the node away. One that gets no answer may have worked, so the node is watched.
func (t *target) reboot(ctx context.Context, env plan.Env, call func() error) error {
	if err := env.Note(ctx, rebootNote(t.Node), t.BootID); err != nil {
		return err
	}
	if err := call(); err != nil && !errors.As(err, new(driver.Unanswered)) {
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	return nil
}

func (r *rollout) reinstalled() []*target {
	return slices.DeleteFunc(slices.Clone(r.controlPlanes), func(t *target) bool { return t.installer == "" })
}

// pull lets a restore do without a patch that is not to be had. Another minor may bring another etcd, which would rewrite
// the snapshot's data, or fail to read it.
func (r *rollout) pull(ctx context.Context, env plan.Env) error {
	for _, t := range r.reinstalled() {
		err := nodeops.Pull(ctx, env, []cluster.Node{t.Node}, func(ctx context.Context, node cluster.Node) error {
			_, err := talos.Of(env.Machines).PullInstaller(ctx, node, t.installer)
			return err
		})
		switch {
		case err == nil:
		case t.OS.Version.Line() != t.saved.OS.Version.Line() || ctx.Err() != nil:
			return fmt.Errorf("cannot pull %s: %w", t.installer, err)
		default:
			env.Warn("%s stays on Talos %s, since %s cannot be pulled: %v", t.Name, t.OS.Version.Tag(), t.installer, err)
			t.installer = ""
		}
	}
	return nil
}

// installTalos has the installer run at the next boot, which needs neither etcd nor a drain, and reads the staged config.
// A rollback would boot whatever the other entry holds.
func (r *rollout) installTalos(ctx context.Context, env plan.Env) error {
	for _, t := range r.reinstalled() {
		err := t.reboot(ctx, env, func() error {
			return talos.Of(env.Machines).Upgrade(ctx, t.Address, talos.LegacyUpgrade{Image: t.installer, Stage: true, Force: true})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rollout) awaitTalos(ctx context.Context, env plan.Env) error {
	for _, t := range r.reinstalled() {
		err := await(ctx, env, func(ctx context.Context) error {
			if err := t.read(ctx, env); err != nil || t.OS.Version == t.saved.OS.Version {
				return err
			}
			return fmt.Errorf("%s still runs Talos %s", t.Name, t.OS.Version.Tag())
		})
		if err != nil {
			return err
		}
		env.Say("%s runs Talos %s again", t.Name, t.OS.Version.Tag())
	}
	return nil
}

func (t *target) read(ctx context.Context, env plan.Env) error {
	machine, err := talos.Of(env.Machines).Machine(ctx, t.Address)
	if err != nil {
		return fmt.Errorf("%s does not answer (%w)", t.Name, err)
	}
	t.Machine = machine
	return nil
}

func (t *target) runsWanted() bool {
	active, err := machineconfig.Parse(t.Config)
	return err == nil && len(machineconfig.Compare(active, t.wanted)) == 0
}
