package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/talos"
)

// mostResets allows for a node that came back so soon that it joined members which had yet to go down.
const mostResets = 3

// wiper empties one control plane.
type wiper struct {
	*target
	// resets are the boots in which this run has asked for one.
	resets []string
}

// wipe ends when all control planes are seen empty in one round, so that none can join what is left of another.
func (r *rollout) wipe(ctx context.Context, env plan.Env) error {
	var wipers []*wiper
	var containers []*target
	for _, t := range r.controlPlanes {
		if wipers = append(wipers, &wiper{target: t}); t.Talos.InContainer() {
			containers = append(containers, t)
			if err := env.Note(ctx, rebootNote(t.Node), t.BootID); err != nil {
				return err
			}
		}
	}
	if len(containers) > 0 {
		env.Warn("Talos cannot reset a container, so this part is yours. Stop the containers of %s, empty the folder lib/etcd in the volume that each has at /var, "+
			"and only then start them again. hop waits.", names(containers))
	}
	err := await(ctx, env, func(ctx context.Context) error {
		var pending []error
		for _, w := range wipers {
			pending = append(pending, w.advance(ctx, env))
		}
		return errors.Join(pending...)
	})
	if err == nil {
		env.Say("etcd is empty on %s", names(r.controlPlanes))
	}
	return err
}

// advance resets a node that needs it, and says why it is not ready for the snapshot.
func (w *wiper) advance(ctx context.Context, env plan.Env) error {
	if err := w.read(ctx, env); err != nil {
		return err
	}
	if slices.Contains(w.resets, w.BootID) || !w.Up() {
		return fmt.Errorf("%s has yet to come back from its reset (Talos is %s)", w.Name, w.Stage)
	}
	service, err := talos.Of(env.Machines).EtcdService(ctx, w.Address)
	switch settling := !service.HasData && service.Failure == ""; {
	case service.Waiting && w.runsWanted():
		return nil
	case w.Talos.InContainer():
		return fmt.Errorf("%s has yet to start with an empty %s", w.Name, talos.EtcdDataPath)
	case settling && len(w.resets) > 0:
		return fmt.Errorf("%s is empty, and its etcd is not ready to join: %w", w.Name, cmp.Or(err, errors.New(w.Unready)))
	case len(w.resets) == mostResets:
		return wait.Final(fmt.Errorf("after %d resets, %s still has etcd's data, or cannot start etcd. Does it join a control plane that hop does not reach? %s",
			mostResets, w.Name, service.Failure))
	}
	err = w.reboot(ctx, env, func() error { return talos.Of(env.Machines).Reset(ctx, w.Address, w.wipe.Partitions) })
	if err == nil {
		w.resets = append(w.resets, w.BootID)
		env.Say("%s: wiping %s", w.Name, strings.Join(w.wipe.Partitions, " and "))
		return fmt.Errorf("%s has yet to go down", w.Name)
	} else if !talos.Interrupted(err) {
		return wait.Final(err)
	}
	return err
}
