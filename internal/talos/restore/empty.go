package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/talos"
)

// mostRounds allows for a node that came back so soon that it joined members which had yet to be wiped.
const mostRounds = 4

// empty ends when all control planes are seen empty in one round, so that none can join what is left of another.
// It moves every folder before it restarts any node, which also freezes those members.
func (r *rollout) empty(ctx context.Context, env plan.Env) error {
	for round := 0; ; round++ {
		if err := session.Each(ctx, r.controlPlanes, func(ctx context.Context, t *target) error { return t.readEtcd(ctx, env) }); err != nil {
			return err
		}
		due := where(r.controlPlanes, func(t *target) bool { return !t.isEmpty() })
		if len(due) == 0 {
			env.Say("etcd is empty on %s", names(r.controlPlanes))
			return nil
		} else if round == mostRounds {
			return fmt.Errorf("after %d restarts, %s still has etcd's data, or cannot start etcd. Does it join a control plane that hop does not reach? %s",
				mostRounds, due[0].Name, due[0].etcd.Failure)
		}
		moving := where(due, func(t *target) bool { return t.method == moveAside && t.etcd.HasData })
		if err := session.Each(ctx, moving, func(ctx context.Context, t *target) error { return t.move(ctx, env) }); err != nil {
			return err
		}
		askForContainers(env, where(due, func(t *target) bool { return t.Talos.InContainer() }))
		if err := session.Each(ctx, due, func(ctx context.Context, t *target) error { return t.restart(ctx, env) }); err != nil {
			return err
		}
	}
}

func askForContainers(env plan.Env, containers []*target) {
	if len(containers) == 0 {
		return
	}
	between := ""
	if manual := where(containers, func(t *target) bool { return t.method == byHand }); len(manual) > 0 {
		between = " empty the folder lib/etcd in the volume at /var of " + names(manual) + ","
	}
	env.Warn("Talos cannot reboot a container, so this part is yours. Stop the containers of %s,%s and only then start them again. hop waits.", names(containers), between)
}

// isEmpty is false while an earlier run's install waits for a reboot: that run may have been of another backup's Talos.
func (t *target) isEmpty() bool {
	return t.etcd.Waiting && t.runsWanted() && (t.installedIn == "" || t.installedIn != t.BootID)
}

// readEtcd needs no answer about etcd from a node that is to be wiped, whose file system may be the reason for the restore.
func (t *target) readEtcd(ctx context.Context, env plan.Env) error {
	return await(ctx, env, func(ctx context.Context) (err error) {
		if err = t.readUp(ctx, env); err != nil {
			return err
		}
		if t.etcd, err = apiOf(env.Observation).EtcdService(ctx, t.Address); t.method == moveAside {
			return t.about(err)
		}
		return nil
	})
}

// restart ends once the node's etcd waits for a cluster, has found one, or has failed.
func (t *target) restart(ctx context.Context, env plan.Env) error {
	api, container := apiOf(env.Observation), t.Talos.InContainer()
	var err error
	switch partition := map[method]string{wipeEtcd: talos.EtcdPartition, wipeEphemeral: talos.EphemeralPartition}[t.method]; {
	case container:
		err = env.Note(ctx, rebootNote(t.Node), t.BootID)
	case partition != "":
		env.Say("%s: wiping %s", t.Name, partition)
		err = t.takeDownAndWait(ctx, env, func(ctx context.Context) error { return api.Reset(ctx, t.Address, []string{partition}) })
	default:
		err = t.rebootAndWait(ctx, env)
	}
	if err != nil {
		return err
	}
	return await(ctx, env, func(ctx context.Context) (err error) {
		if err = t.readUp(ctx, env); err != nil {
			return err
		}
		// A container keeps its boot ID, which is the host's. So only its etcd shows that it has restarted.
		switch t.etcd, err = api.EtcdService(ctx, t.Address); {
		case t.isEmpty(), t.etcd.HasData && t.method != byHand, !container && (t.etcd.Waiting || t.etcd.Failure != ""):
			return nil
		case container:
			return fmt.Errorf("%s has yet to restart with an empty %s", t.Name, talos.EtcdDataPath)
		}
		return fmt.Errorf("%s is empty, and its etcd is not ready to join: %w", t.Name, cmp.Or(err, errors.New(t.Unready)))
	})
}
