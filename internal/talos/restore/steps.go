package restore

import (
	"context"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

func (r *rollout) steps() (steps []plan.Step) {
	if !r.finishing {
		steps = []plan.Step{
			{Name: "the control planes' configs", Apply: r.stageConfigs},
			{Name: "Talos", Apply: r.restoreTalos},
			// The reboot starts any Talos that a stopped hop has left installed.
			{Name: "emptying etcd", Apply: r.empty, Verify: r.restoreTalos},
			{Name: "the workers' configs", Apply: r.configureWorkers},
			{Name: "the snapshot", Apply: r.bootstrap},
		}
	}
	return append(steps,
		plan.Step{Name: "etcd", Verify: r.awaitMembers},
		plan.Step{Name: "Kubernetes", Verify: recovery.AwaitSecrets},
		plan.Step{Name: "the kubelets", Apply: r.restartKubelets, Verify: r.awaitNodes})
}

// pull proves, before anything changes, that the control planes can get their images.
func (r *rollout) pull(ctx context.Context, env plan.Env) error {
	return session.Each(ctx, r.controlPlanes, func(ctx context.Context, t *target) (err error) {
		if t.reinstalls() {
			_, err = t.pullInstaller(ctx, env)
		}
		if err == nil && t.method == moveAside && t.kubeletRuns && t.etcd.HasData {
			err = t.pullMover(ctx, env)
		}
		return err
	})
}

// stageConfigs leaves each config for the reboot that is to come.
func (r *rollout) stageConfigs(ctx context.Context, env plan.Env) error {
	// From here on, an etcd with a quorum is no longer one that an earlier run has finished with.
	if err := env.Note(ctx, recovery.GivenNote, ""); err != nil {
		return err
	}
	due := where(r.controlPlanes, func(t *target) bool { return len(t.changes) > 0 || t.StagedConfig != nil })
	return session.Each(ctx, due, func(ctx context.Context, t *target) error { return t.apply(ctx, env, t.wanted, talos.Staged) })
}

// configureWorkers comes before the API does, so that no kubelet is ever newer than that.
func (r *rollout) configureWorkers(ctx context.Context, env plan.Env) error {
	for _, t := range r.workers {
		if t.unbootedIn != "" {
			if err := nodeops.AwaitInstaller(ctx, env, t.Node); err != nil {
				return err
			}
		}
		var err error
		switch {
		case len(t.changes) == 0 && t.unbootedIn == "":
			continue
		case !t.needsReboot():
			err = t.apply(ctx, env, t.wanted, talos.NoReboot)
		case t.Talos.InContainer():
			err = t.apply(ctx, env, t.wanted, talos.Staged)
			env.Warn("%s needs a reboot for its config, which Talos cannot do in a container. Restart the container.", t.Name)
		default:
			if err = t.apply(ctx, env, t.wanted, talos.Staged); err == nil {
				err = t.takeDown(ctx, env, t.reboot(env))
			}
		}
		if err != nil {
			return err
		}
		env.Say("%s was given the backup's config", t.Name)
	}
	return nil
}
