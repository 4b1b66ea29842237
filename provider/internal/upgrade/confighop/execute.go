package confighop

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/hop-cluster/hop/provider/internal/cluster"
	"github.com/hop-cluster/hop/provider/internal/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/policy"
	"github.com/hop-cluster/hop/provider/internal/talos"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
	"github.com/hop-cluster/hop/provider/internal/wait"
)

// applier takes one step.
type applier struct {
	step
	run *upgrade.Run
	key digestKey
}

func execute(ctx context.Context, run *upgrade.Run, steps []step, key digestKey) error {
	for i, step := range steps {
		a := applier{step, run, key}
		if err := run.At(ctx, fmt.Sprintf("%s (node %d of %d)", step.Name, i+1, len(steps))); err != nil {
			return err
		}
		apply := a.inPlace
		if step.reboots() {
			apply = a.withReboot
		}
		if err := apply(ctx); err != nil {
			return err
		}
	}
	return nil
}

// inPlace changes a running node, and sees that it is still well before the next one gets the same change.
func (a applier) inPlace(ctx context.Context) error {
	if err := a.run.Hook(ctx, policy.BeforeNode, a.Node); err != nil {
		return err
	}
	if err := a.run.Confirm(ctx); err != nil {
		return err
	}
	if err := a.send(ctx, a.wanted, talos.NoReboot); err != nil {
		return err
	}
	if err := a.settle(ctx, a.wanted); err != nil {
		return a.putBack(ctx, err)
	}
	a.run.Say("%s runs the wanted config, without a reboot", a.Name)
	if err := a.run.Gates(ctx); err != nil {
		return err
	}
	if err := a.run.Hook(ctx, policy.AfterNode, a.Node); err != nil {
		return err
	}
	// An earlier run may have written down a reboot that is no longer needed.
	return a.run.Forget(ctx, a.Node)
}

// putBack ends the hop at a node that the new config broke. It needs no lock, which may live behind that node.
func (a applier) putBack(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	failure := fmt.Errorf("%s is not well with its new config: %w", a.Name, cause)
	if a.run.Policy.Rollout.OnFailure != policy.RollBack {
		return fmt.Errorf("%w; it was left as it is, since rollout.onFailure is stop", failure)
	}
	a.run.Warn("%v; putting the previous one back", failure)
	ctx, cancel := upgrade.Detached(ctx, 2*a.patience()+steadyAfterRestart)
	defer cancel()
	if err := a.send(ctx, a.live, talos.NoReboot); err != nil {
		return fmt.Errorf("%w; putting the previous one back failed too (the backup has it): %w", failure, err)
	}
	if err := a.settle(ctx, a.live); err != nil {
		return fmt.Errorf("%w; it has the previous one again, but %w", failure, err)
	}
	return fmt.Errorf("%w; hop put the previous one back, and it is well again", failure)
}

// withReboot stages the config only once the node is drained, so that a failed drain leaves nothing for a later boot.
func (a applier) withReboot(ctx context.Context) error {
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
func (a applier) send(ctx context.Context, config *machineconfig.Config, mode talos.Mode) error {
	err := wait.For(ctx, a.patience(), a.run.Awaiting, func(ctx context.Context) error {
		active, staged, err := a.run.Talos.Config(ctx, a.Address)
		if err == nil && (!a.foreseen(active) || staged != nil && !a.foreseen(staged)) {
			err = errors.New("its config was changed by someone else while this hop ran; preview again")
		}
		if err == nil {
			err = a.run.Talos.ApplyConfig(ctx, a.Address, config.Bytes(), mode)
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
func (a applier) foreseen(config []byte) bool {
	return bytes.Equal(config, a.StagedConfig) || runs(config, a.live) == nil || runs(config, a.wanted) == nil
}
