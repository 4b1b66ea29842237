package nodeops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// EditConfig changes a node's config without a reboot, and reports whether the edit changed anything.
// A staged config gets the same edit, and stays staged.
func EditConfig(ctx context.Context, env plan.Env, node cluster.Node, edit func(*machineconfig.Config) error) (changed bool, err error) {
	e := configEdit{talos: talos.UpgraderOf(env.Machines), node: node, edit: edit}
	if err := Retry(ctx, env, env.Policy.Rollout.Timeouts.Node, node.Name, e.try); err != nil {
		return e.changed, fmt.Errorf("editing the machine config of %s: %w", e.node.Name, err)
	}
	return e.changed, nil
}

// configEdit is one edit, across its tries.
type configEdit struct {
	talos talos.Upgrader
	node  cluster.Node
	edit  func(*machineconfig.Config) error

	changed bool
	// staged is kept from the first read: applying the active config replaces it, and a later try would not find it.
	staged []byte
}

func (e *configEdit) try(ctx context.Context) error {
	active, staged, err := e.talos.Config(ctx, e.node.Address)
	if err != nil {
		return err
	}
	edited, err := e.edited(active)
	if err != nil {
		return err
	}
	if e.staged == nil && staged != nil {
		if e.staged, err = e.edited(staged); err != nil {
			return fmt.Errorf("its staged config: %w", err)
		}
	}

	// Neither Ctrl-C between the two calls, nor an API server that the first restarts, may lose the staged config.
	ctx, cancel := urgent.Outlast(ctx)
	defer cancel()
	if !bytes.Equal(edited, active) {
		e.changed = true
		if err := e.apply(ctx, edited, talos.NoReboot); err != nil {
			return err
		}
	}
	if e.changed && e.staged != nil {
		return e.apply(urgent.Mark(ctx), e.staged, talos.Staged)
	}
	return nil
}

func (e *configEdit) apply(ctx context.Context, raw []byte, mode talos.Mode) error {
	config, err := machineconfig.Parse(raw)
	if err != nil {
		return err
	}
	if err = e.talos.ApplyConfig(ctx, e.node.Address, raw, mode); err != nil && !talos.Interrupted(err) {
		// A node quotes the values that it rejects.
		return errors.New(config.Redact(err.Error()))
	}
	return err
}

func (e *configEdit) edited(raw []byte) ([]byte, error) {
	config, err := machineconfig.Parse(raw)
	if err != nil {
		return nil, err
	}
	if err := e.edit(config); err != nil {
		return nil, err
	}
	return config.Bytes(), nil
}

// Retry repeats a call that is safe to repeat, while it gets no answer.
func Retry(ctx context.Context, env plan.Env, timeout time.Duration, node string, call func(context.Context) error) error {
	return wait.For(ctx, timeout, env.Awaiting, func(ctx context.Context) error {
		err := call(ctx)
		if talos.Interrupted(err) {
			return fmt.Errorf("the Talos API of %s: %w", node, err)
		}
		return wait.Final(err)
	})
}
