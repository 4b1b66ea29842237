package upgrade

import (
	"context"
	"fmt"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
)

// makeWay proves that etcd and the API can spare a node, and has it hand over if it leads.
func (r *Run) makeWay(ctx context.Context, node cluster.Node) error {
	if !node.ControlPlane {
		return nil
	}
	if err := r.SpareAPIServer(ctx, node); err != nil {
		return err
	}
	etcd := r.Talos.Etcd(ctx, r.Cluster.ControlPlanes())
	if etcd.Leader() == node.Name && len(etcd.Members) > 1 && allVote(etcd) {
		if err := r.Confirm(ctx); err != nil {
			return err
		}
		// The others elect a leader anyway, if after a second without writes.
		if err := r.Talos.ForfeitLeadership(ctx, node.Address); err != nil {
			r.Warn("%s could not hand over etcd's leadership: %v", node.Name, err)
		} else {
			r.Say("%s handed over etcd's leadership", node.Name)
		}
	}
	return r.awaitQuorum(ctx, node)
}

func allVote(etcd cluster.Etcd) bool {
	for _, member := range etcd.Members {
		if !member.Votes() {
			return false
		}
	}
	return etcd.Unreadable == ""
}

func (r *Run) awaitQuorum(ctx context.Context, node cluster.Node) error {
	if !node.ControlPlane {
		return nil
	}
	err := wait.For(ctx, r.Policy.Rollout.Timeouts.Gate, r.Awaiting, func(ctx context.Context) error { return r.quorum(ctx, node) })
	if err != nil {
		return fmt.Errorf("%s was not rebooted, %w", node.Name, err)
	}
	return nil
}

func (r *Run) quorum(ctx context.Context, node cluster.Node) error {
	etcd := r.Talos.Etcd(ctx, r.Cluster.ControlPlanes())
	if len(r.Cluster.ControlPlanes()) == 1 && len(r.Cluster.Etcd.Members) == 1 && etcd.Unreadable != "" {
		// A lone member that is down has no quorum left to lose.
		return nil
	}
	// Members go by the names that the nodes had at the start, and this one may have come back under another.
	atStart, _ := r.Cluster.Node(node.Address)
	for _, finding := range guard.Quorum(etcd, atStart.Name) {
		if finding.Level == guard.Refuse {
			return finding
		}
	}
	return nil
}
