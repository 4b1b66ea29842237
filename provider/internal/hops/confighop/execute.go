package confighop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/client/talos"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// applier takes one step.
type applier struct {
	step
	run          *upgrade.Run
	key          digestKey
	controlPlane *upgrade.ControlPlane
	// changed says that the node may have the wanted config, and settled that it was seen well with it.
	changed, settled bool
	unrenderedSince  time.Time
}

func (v *survey) execute(ctx context.Context, run *upgrade.Run, steps []step) error {
	if err := noteAdded(ctx, run, steps); err != nil {
		return err
	}
	var appliers []*applier
	for i, step := range steps {
		a := &applier{step: step, run: run, key: v.key}
		appliers = append(appliers, a)
		apply := a.inPlace
		if step.reboots() {
			apply = a.withReboot
		}
		err := run.At(ctx, fmt.Sprintf("%s (node %d of %d)", step.Name, i+1, len(steps)))
		if err == nil {
			err = run.Note(ctx, givenNote(step.Node), run.Last.To)
		}
		if err == nil {
			err = apply(ctx)
		}
		if err != nil {
			err = errors.Join(append([]error{err}, mendEarlier(ctx, appliers)...)...)
			return fmt.Errorf("%w\n%s", err, v.whoHasIt(run.Last, appliers))
		}
	}
	return nil
}

// inPlace changes a running node, and sees that it is still well before the next one gets the same change.
func (a *applier) inPlace(ctx context.Context) error {
	if err := a.run.Hook(ctx, policy.BeforeNode, a.Node); err != nil {
		return err
	}
	if err := a.run.SpareAPIServer(ctx, a.Node); err != nil {
		return err
	}
	a.controlPlane = a.run.WatchControlPlane(ctx, a.Node)
	if err := a.run.Confirm(ctx); err != nil {
		return err
	}
	if err := a.send(ctx, a.wanted, talos.NoReboot); err != nil {
		return err
	}
	if err := a.settle(ctx, a.wanted); err != nil {
		return a.putBack(ctx, err)
	}
	a.settled = true
	a.run.Say("%s runs the wanted config, without a reboot", a.Name)
	a.awaitMended(ctx)
	if err := a.run.Gates(ctx); err != nil {
		return err
	}
	if err := a.run.Hook(ctx, policy.AfterNode, a.Node); err != nil {
		return err
	}
	// An earlier run may have written down a reboot that is no longer needed.
	return a.run.Forget(ctx, a.Node)
}

// withReboot stages the config only once the node is drained, so that a failed drain leaves nothing for a later boot.
func (a *applier) withReboot(ctx context.Context) error {
	return a.run.Cycle(ctx, upgrade.Reboot{
		Node: a.Node,
		Change: func(ctx context.Context) error {
			if err := a.run.Note(ctx, stagedNote(a.Node), a.key.digest(a.wanted.Canonical())); err != nil {
				return err
			}
			err := a.send(ctx, a.wanted, talos.Staged)
			if err == nil {
				err = a.run.BeginReboot(ctx, a.Node, cluster.Reboot, "")
			}
			if err != nil {
				a.run.Warn("%s was not rebooted, but may have the new config staged for its next boot. The next run finishes that, or takes it back.", a.Name)
				return err
			}
			return a.run.Talos.Reboot(ctx, a.Address)
		},
		Verify: func(booted cluster.Machine) error { return runs(booted.Config, a.wanted) },
		// This one is not written down: the API may be away with this very node, and the step on record makes a later
		// run wait for the node either way.
		Undo: func(ctx context.Context, _ cluster.Node) error {
			if err := a.send(ctx, a.live, talos.Staged); err != nil {
				return err
			}
			a.changed = false
			return a.run.Talos.Reboot(ctx, a.Address)
		},
	})
}

// runs says in what a node's active config differs from the expected one.
func runs(active []byte, expected *machineconfig.Config) error {
	config, err := machineconfig.Parse(active)
	if err != nil {
		return fmt.Errorf("its active config cannot be read: %w", err)
	}
	if changes := machineconfig.Compare(expected, config); len(changes) > 0 {
		return fmt.Errorf("its active config differs from the one that it was given, in %s", fields(changes))
	}
	return nil
}

// send gives a node a config, unless someone else has changed it since the plan was judged. Sending one twice does
// no harm, so a lost answer is asked again.
func (a *applier) send(ctx context.Context, config *machineconfig.Config, mode talos.Mode) error {
	err := wait.For(ctx, a.patience(), a.run.Awaiting, func(ctx context.Context) error {
		active, staged, err := a.run.Talos.Config(ctx, a.Address)
		if err == nil && (!a.foreseen(active) || staged != nil && !a.foreseen(staged)) {
			err = errors.New("its config was changed by someone else while this hop ran; preview again")
		}
		if err == nil {
			err = a.run.Talos.ApplyConfig(ctx, a.Address, config.Bytes(), mode)
			a.changed = a.changed || err == nil || talos.Interrupted(err)
		}
		if talos.Interrupted(err) {
			return fmt.Errorf("the Talos API of %s: %w", a.Name, err)
		}
		return wait.Final(err)
	})
	if err != nil {
		// As text only: the reboot cycle must not take an unanswered apply for a reboot that may be under way.
		return fmt.Errorf("applying the config of %s: %s", a.Name, config.Redact(err.Error()))
	}
	return nil
}

// foreseen reports whether a config on the node is one that the plan knew of.
func (a *applier) foreseen(config []byte) bool {
	return bytes.Equal(config, a.StagedConfig) || runs(config, a.live) == nil || runs(config, a.wanted) == nil
}
