package restore

import (
	"context"
	"errors"
	"fmt"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// await is wait.For with a restore's one timeout.
func await(ctx context.Context, env plan.Env, assert func(context.Context) error) error {
	return wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, assert)
}

// about names the node in an error, which may be nil.
func (t *target) about(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", t.Name, err)
}

// retry repeats a call that is safe to repeat, while it gets no answer.
func (t *target) retry(ctx context.Context, env plan.Env, call func(context.Context) error) error {
	if err := nodeops.Retry(ctx, env, env.Policy.Rollout.Timeouts.Node, t.Name, call); err != nil {
		return fmt.Errorf("%s: %s", t.Name, t.live.Redact(t.wanted.Redact(err.Error())))
	}
	return nil
}

func (t *target) apply(ctx context.Context, env plan.Env, config *machineconfig.Config, mode talos.Mode) error {
	return t.retry(ctx, env, func(ctx context.Context) error {
		return apiOf(env.Observation).ApplyConfig(ctx, t.Address, config.Bytes(), mode)
	})
}

// takeDown writes down a call that takes the node away. One that gets no answer may have worked, and is not sent again.
func (t *target) takeDown(ctx context.Context, env plan.Env, call func(context.Context) error) error {
	if err := env.Note(ctx, rebootNote(t.Node), t.BootID); err != nil {
		return err
	}
	t.rebooted = true
	return t.retry(ctx, env, func(ctx context.Context) error {
		if err := call(ctx); !errors.As(err, new(driver.Unanswered)) {
			return err
		}
		return nil
	})
}

func (t *target) takeDownAndWait(ctx context.Context, env plan.Env, call func(context.Context) error) error {
	before := t.BootID
	if err := t.takeDown(ctx, env, call); err != nil {
		return err
	}
	return await(ctx, env, func(ctx context.Context) error {
		if err := t.readUp(ctx, env); err != nil || t.BootID != before {
			return err
		}
		return fmt.Errorf("%s has yet to go down", t.Name)
	})
}

func (t *target) reboot(env plan.Env) func(context.Context) error {
	return func(ctx context.Context) error {
		return apiOf(env.Observation).Reboot(ctx, t.Address, env.Policy.Rollout.Reboot)
	}
}

func (t *target) rebootAndWait(ctx context.Context, env plan.Env) error {
	return t.takeDownAndWait(ctx, env, t.reboot(env))
}

// readUp reads the node again, and fails unless it runs or boots.
func (t *target) readUp(ctx context.Context, env plan.Env) error {
	machine, err := env.Machines.Read(ctx, t.Node)
	if err != nil {
		return fmt.Errorf("%s is unreachable (%w)", t.Name, err)
	}
	if t.Machine = machine; !t.Up() {
		return fmt.Errorf("%s: Talos is %s", t.Name, t.Stage)
	}
	return nil
}

func (t *target) runsWanted() bool {
	active, err := machineconfig.Parse(t.Config)
	return err == nil && len(machineconfig.Compare(active, t.wanted)) == 0
}
