package upgrade

import (
	"context"
	"errors"
	"fmt"

	"github.com/hop-cluster/hop/provider/internal/client/kube"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/service/drain"
)

// Drained makes a change to a node while its pods are elsewhere, with all the node's hooks.
func (r *Run) Drained(ctx context.Context, node cluster.Node, change func(context.Context) error) error {
	if err := r.emptied(ctx, node, change); err != nil {
		return err
	}
	return r.Hook(ctx, policy.AfterNode, node)
}

// emptied drains a node, makes the change, and uncordons. Only a node that the change left broken stays cordoned.
func (r *Run) emptied(ctx context.Context, node cluster.Node, change func(context.Context) error) error {
	if err := r.Hook(ctx, policy.BeforeNode, node); err != nil {
		return err
	}
	r.Awaiting("the drain of " + node.Name)
	moved, err := r.drainer.Drain(ctx, node, r.DrainMode(node))
	r.recording.Lock()
	r.moved = append(r.moved, moved...)
	r.recording.Unlock()
	if err != nil {
		return err
	}

	if err = r.gates(r.Awaiting).WaitDrained(ctx, node, r.judged.baseline); err == nil {
		if err = r.Hook(ctx, policy.AfterDrain, node); err == nil {
			err = change(ctx)
		}
	}
	if err == nil {
		return r.drainer.Uncordon(ctx, node.Name)
	}
	if errors.As(err, new(brokenNode)) {
		return err
	}
	cleanUp, cancel := Detached(ctx, CleanUpTimeout)
	defer cancel()
	if r.DrainMode(node) != policy.DrainNone && r.drainer.Uncordon(cleanUp, node.Name) != nil {
		r.Warn("%s is still cordoned, as the API is away. The next run uncordons it.", node.Name)
	}
	return err
}

// liftCordons undoes every cordon that a killed run left.
func (r *Run) liftCordons(ctx context.Context) error {
	r.live.at("")
	return r.liftCordonsBut(ctx, func(cluster.Node) bool { return false })
}

func (r *Run) liftCordonsBut(ctx context.Context, keep func(cluster.Node) bool) error {
	var nodes []cluster.Node
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		nodes, _, err = r.Kube.Nodes(ctx)
		return err
	})
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if !drain.Cordoned(node) || keep(node) {
			continue
		}
		if err := r.Confirm(ctx); err != nil {
			return err
		}
		if err := r.drainer.Uncordon(ctx, node.Name); err != nil {
			return fmt.Errorf("lifting the cordon that an earlier run left: %w", err)
		}
		r.Say("%s: lifted the cordon that an earlier run left", node.Name)
	}
	return nil
}
