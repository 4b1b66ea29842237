package confighop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// A change without a reboot is first tried: Talos takes it back by itself unless it is confirmed in time.
const (
	// tryFor is how long a node that hop can no longer reach keeps the config.
	tryFor = time.Minute
	// proveWithin leaves time for an answer that is lost, and for the confirmation. A late one would apply the config all the same.
	proveWithin = tryFor / 2
	// steadyOnNetwork gives Talos the time to rebuild links, routes and the firewall.
	steadyOnNetwork = 5 * time.Second
)

// triedNote is where the progress record says which config hop tried on a node, and in place of which.
func triedNote(node cluster.Node) string { return "tried on " + node.Address }

func (k digestKey) try(before, tried *machineconfig.Config) string {
	return k.digest(before.Canonical(), tried.Canonical())
}

// try gives the node a config on trial. If the node takes new connections with that, it gets the one to keep for good.
func (a *applier) try(ctx context.Context, env plan.Env, tried, keep *machineconfig.Config) error {
	if a.leftover {
		// A second try would fall back to the first, and not to what the node had.
		if err := a.send(ctx, env, a.live, talos.NoReboot); err != nil || len(a.changes) == 0 {
			return err
		}
	}
	_, err := talos.Of(env.Machines).ConfigDirectly(ctx, a.Address)
	a.notVerified = err != nil
	if err := env.Note(ctx, triedNote(a.Node), a.key.try(a.live, tried)); err != nil {
		return err
	}
	// Ctrl-C must not leave a config that goes away by itself a minute later.
	ctx, cancel := urgent.Outlast(ctx)
	defer cancel()
	// The config may cut off the very answer, so the node is watched whether or not one came.
	if err := a.sendOnce(ctx, env, tried, talos.Try(tryFor)); err != nil && !errors.As(err, new(driver.Unanswered)) {
		return a.applyError(tried, err)
	}
	// It may also have taken the API server away, and with it the lock.
	ctx = urgent.Mark(ctx)
	if err := a.answers(ctx, env, tried, proveWithin); err != nil {
		return a.abandon(ctx, env, err)
	}
	return a.send(ctx, env, keep, talos.NoReboot)
}

// answers waits until the node has kept answering with a config for a moment.
func (a *applier) answers(ctx context.Context, env plan.Env, config *machineconfig.Config, timeout time.Duration) error {
	steady := steadyFor
	if a.touchesNetwork() {
		steady = steadyOnNetwork
	}
	return wait.Steady(ctx, timeout, steady, a.awaiting(env), func(ctx context.Context) (err error) {
		var active []byte
		if a.notVerified {
			active, _, err = talos.Of(env.Machines).Config(ctx, a.Address)
		} else {
			active, err = talos.Of(env.Machines).ConfigDirectly(ctx, a.Address)
		}
		if err != nil {
			return fmt.Errorf("it takes no new connection (%w)", err)
		}
		return runs(active, config)
	})
}

// abandon sees a tried config gone. That happens whatever rollout.onFailure says, since Talos would do it anyway.
func (a *applier) abandon(ctx context.Context, env plan.Env, cause error) error {
	if timedOut, ok := errors.AsType[*wait.Timeout](cause); ok {
		cause = timedOut.Last
	}
	a.changed = false
	failure := fmt.Errorf("%s did not answer with its new config: %w", a.Name, cause)
	if ctx.Err() != nil {
		return failure
	}
	env.Warn("%v. It was only tried, so Talos takes it back within %s.", failure, tryFor)
	if err := a.answers(ctx, env, a.live, tryFor+settleTimeout(env)); err != nil {
		return fmt.Errorf("%w\nIt has not come back either, %w\nThe config was never saved: restart the machine, and it has the previous one", failure, err)
	}
	if err := a.settle(ctx, env, a.live); err != nil {
		return fmt.Errorf("%w\nIt has the previous config again, but %w", failure, err)
	}
	return fmt.Errorf("%w\nTalos took it back, and it is healthy again with the previous config", failure)
}
