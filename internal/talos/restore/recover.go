package restore

import (
	"context"
	"errors"
	"fmt"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/recovery"
)

// bootstrap gives the snapshot to one control plane, and never to a second.
func (r *rollout) bootstrap(ctx context.Context, env plan.Env) error {
	api, t := apiOf(env.Observation), r.bootstrapNode
	if err := env.Note(ctx, recovery.GivenNote, t.Address); err != nil {
		return err
	}
	sent := false
	return await(ctx, env, func(ctx context.Context) error {
		service, err := api.EtcdService(ctx, t.Address)
		switch {
		case err == nil && service.HasData && !sent:
			return wait.Final(errors.Join(fmt.Errorf("%s has joined an etcd before it was given the snapshot", t.Name), env.Note(ctx, recovery.GivenNote, "")))
		case err == nil && !service.HasData:
			// Talos turns both calls down until its clock and its container runtime are ready.
			sent, err = true, api.RecoverEtcd(ctx, t.Address, r.snapshot.Send)
		}
		if err != nil {
			return fmt.Errorf("giving %s the snapshot: %w", t.Name, err)
		}
		env.Say("%s has the snapshot", t.Name)
		return nil
	})
}

func (r *rollout) awaitMembers(ctx context.Context, env plan.Env) error {
	err := await(ctx, env, func(ctx context.Context) error {
		etcd := env.Etcd.Status(ctx, env.Cluster.ControlPlanes())
		for _, t := range r.controlPlanes {
			if member, joined := etcd.On(t.Name); joined && member.Votes() {
				continue
			}
			if service, _ := apiOf(env.Observation).EtcdService(ctx, t.Address); service.Failure != "" {
				// What a failed start leaves behind is cleared only by emptying the node again.
				return wait.Final(errors.Join(fmt.Errorf("etcd failed on %s: %s", t.Name, service.Failure), env.Note(ctx, recovery.GivenNote, "")))
			}
			return fmt.Errorf("%s is no voting member of etcd yet; `talosctl -n %s logs etcd` shows why", t.Name, t.Address)
		}
		return nil
	})
	if err == nil {
		env.Say("etcd is healthy on %s", names(r.controlPlanes))
	}
	return err
}

// restartKubelets is for a worker that has joined since the backup: a kubelet registers its Node only when it starts.
func (r *rollout) restartKubelets(ctx context.Context, env plan.Env) error {
	for _, t := range r.workers {
		if t.needsReboot() && !t.Talos.InContainer() {
			continue
		}
		if err := t.retry(ctx, env, func(ctx context.Context) error { return apiOf(env.Observation).RestartKubelet(ctx, t.Address) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollout) awaitNodes(ctx context.Context, env plan.Env) error {
	return await(ctx, env, func(ctx context.Context) error {
		for _, t := range r.all() {
			if err := r.ready(ctx, env, t); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *rollout) ready(ctx context.Context, env plan.Env, t *target) error {
	if err := t.readUp(ctx, env); err != nil {
		return err
	} else if t.BootID == t.unbootedIn {
		return fmt.Errorf("%s has yet to reboot", t.Name)
	} else if !t.runsWanted() {
		return fmt.Errorf("%s does not run the backup's config yet", t.Name)
	}
	return recovery.Reported(ctx, env, r.Backup, t.Node)
}
