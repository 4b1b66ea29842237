package confighop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// applier changes one node.
type applier struct {
	change
	key digestKey
	// hop is the digest of all wanted configs.
	hop          string
	controlPlane *nodeops.ControlPlane
	// changed says that the node may have the wanted config.
	changed bool
	// notVerified says that only an endpoint could reach the node, also before the change.
	notVerified bool
	// endpointAnswered says that the cluster's endpoint did before the change, and so must after it.
	endpointAnswered bool
	unrenderedSince  time.Time
}

func (a *applier) step() plan.Step {
	step := plan.Step{
		Node: a.Node, Disruption: plan.Restart, Hooks: true,
		Done: func(now cluster.Node) bool {
			return !a.leftover && now.StagedConfig == nil && runs(now.Config, a.wanted) == nil
		},
		Recheck: func(now cluster.Node) error { return a.expected(now.Config, now.StagedConfig) },
	}
	if !a.reboots() {
		step.Apply, step.Verify, step.Commit, step.Undo, step.Regressed = a.apply, a.verify, a.commit, a.undo, a.lostAPIServer
		return step
	}
	// The config is staged only once the node is drained, so that a failed drain leaves nothing for a later boot.
	step.Disruption, step.Install, step.Apply, step.Undo = plan.Reboot, a.stage, a.reboot, a.rebootBack
	step.CannotUndo = a.etcdMoved
	if a.networkPart != nil {
		step.Fetch = a.tryNetwork
	}
	step.Booted = func(booted cluster.Machine) error { return runs(booted.Config, a.wanted) }
	return step
}

func (a *applier) apply(ctx context.Context, env plan.Env) error {
	if err := env.Note(ctx, givenNote(a.Node), a.hop); err != nil {
		return err
	}
	a.controlPlane = nodeops.WatchControlPlane(ctx, env)
	a.endpointAnswered = a.mayLoseEndpoint() && reachEndpoint(ctx, a.live) == nil
	return a.try(ctx, env, a.wanted, a.wanted)
}

func (a *applier) verify(ctx context.Context, env plan.Env) error {
	if err := a.settle(ctx, env, a.wanted); err != nil {
		return fmt.Errorf("%s is not healthy with its new config: %w", a.Name, err)
	}
	return nil
}

func (a *applier) commit(ctx context.Context, env plan.Env) error {
	env.Say("%s runs the wanted config, without a reboot", a.Name)
	if a.notVerified && a.touchesNetwork() {
		env.Warn("hop has not verified that %s takes new connections: hop reaches it only through an endpoint, whose connection is older than the change.", a.Name)
	}
	a.awaitRecovered(ctx, env)
	return nil
}

// tryNetwork leaves the node with the config that it had. The wanted one comes as a whole, with the reboot.
func (a *applier) tryNetwork(ctx context.Context, env plan.Env) error {
	a.controlPlane = nodeops.WatchControlPlane(ctx, env)
	return a.try(ctx, env, a.networkPart, a.live)
}

func (a *applier) stage(ctx context.Context, env plan.Env) error {
	if err := env.Note(ctx, givenNote(a.Node), a.hop); err != nil {
		return err
	}
	if err := env.Note(ctx, stagedNote(a.Node), a.key.digest(a.wanted.Canonical())); err != nil {
		return err
	}
	return a.send(ctx, env, a.wanted, talos.Staged)
}

func (a *applier) reboot(ctx context.Context, env plan.Env) error {
	if err := talos.Of(env.Machines).Reboot(ctx, a.Address, env.Policy.Rollout.Reboot); err != nil {
		return fmt.Errorf("rebooting %s, which has a config staged for its next boot: %w", a.Name, err)
	}
	return nil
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

// send asks again after a lost answer, which does no harm in a mode that lasts.
func (a *applier) send(ctx context.Context, env plan.Env, config *machineconfig.Config, mode talos.Mode) error {
	return a.applyError(config, nodeops.Retry(ctx, env, settleTimeout(env), a.Name, func(ctx context.Context) error { return a.sendOnce(ctx, env, config, mode) }))
}

// sendOnce gives a node a config, unless someone else has changed it since the plan was judged.
func (a *applier) sendOnce(ctx context.Context, env plan.Env, config *machineconfig.Config, mode talos.Mode) error {
	active, staged, err := talos.Of(env.Machines).Config(ctx, a.Address)
	if err != nil {
		return err
	}
	if a.expected(active, staged) != nil {
		return errors.New("its config was changed by someone else while this hop ran; preview again")
	}
	err = talos.Of(env.Machines).ApplyConfig(ctx, a.Address, config.Bytes(), mode)
	a.changed = a.changed || config == a.wanted && (err == nil || errors.As(err, new(driver.Unanswered)))
	return err
}

// applyError is text only: the runner must not take an unanswered apply for a reboot that may be under way.
func (a *applier) applyError(config *machineconfig.Config, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("applying the config of %s: %s", a.Name, config.Redact(err.Error()))
}

// expected says why a node's configs are not among those that the plan knew of.
func (a *applier) expected(active, staged []byte) error {
	for _, config := range [][]byte{active, staged} {
		known := slices.ContainsFunc([]*machineconfig.Config{a.live, a.wanted, a.networkPart}, func(ours *machineconfig.Config) bool {
			return config == nil || bytes.Equal(config, a.Config) || bytes.Equal(config, a.StagedConfig) || ours != nil && runs(config, ours) == nil
		})
		if !known {
			return errors.New("it has another machine config")
		}
	}
	return nil
}
