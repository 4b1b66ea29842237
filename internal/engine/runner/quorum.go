package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// handOverLeader spares the others a second without writes. They elect a leader anyway.
func (r *run) handOverLeader(ctx context.Context, node cluster.Node) {
	if !node.ControlPlane {
		return
	}
	etcd := r.Etcd.Status(ctx, r.Cluster.ControlPlanes())
	if etcd.Leader() != node.Name || len(etcd.Members) == 1 || !allVote(etcd) {
		return
	}
	leader, _ := etcd.On(node.Name)
	if err := r.Etcd.MoveLeader(ctx, leader); err == nil {
		r.Say("%s handed over etcd's leadership", node.Name)
	} else if ctx.Err() == nil {
		r.Warn("%s could not hand over etcd's leadership: %v", node.Name, err)
	}
}

func allVote(etcd cluster.Etcd) bool {
	for _, member := range etcd.Members {
		if !member.Votes() {
			return false
		}
	}
	return etcd.Unreadable == ""
}

func (r *run) awaitQuorum(ctx context.Context, node cluster.Node) error {
	if !node.ControlPlane {
		return nil
	}
	err := wait.For(ctx, r.Policy.Rollout.Timeouts.Gate, r.Awaiting, func(ctx context.Context) error { return r.quorum(ctx, node) })
	if err != nil {
		return fmt.Errorf("%s was not rebooted, %w", node.Name, err)
	}
	return nil
}

func (r *run) quorum(ctx context.Context, node cluster.Node) error {
	etcd := r.Etcd.Status(ctx, r.Cluster.ControlPlanes())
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

// awaitOtherAPIServer proves that the API stays up while a control plane's own server restarts.
func (r *run) awaitOtherAPIServer(ctx context.Context, node cluster.Node) error {
	if !node.ControlPlane {
		return nil
	}
	if err := wait.For(ctx, r.Policy.Rollout.Timeouts.Gate, r.Awaiting, func(ctx context.Context) error { return r.otherAPIServer(ctx, node) }); err != nil {
		return fmt.Errorf("%s was left as it is, %w", node.Name, err)
	}
	return nil
}

func (r *run) otherAPIServer(ctx context.Context, node cluster.Node) error {
	if len(r.Cluster.ControlPlanes()) == 1 {
		return nil
	}
	nodes, _, err := r.Kube.Nodes(ctx, r.Machines)
	if err != nil {
		return err
	}
	r.Kube.AskAPIServers(ctx, nodes)
	if !slices.ContainsFunc(nodes, func(other cluster.Node) bool { return other.Address != node.Address && other.ServesAPI() }) {
		return fmt.Errorf("no API server but that of %s is serving", node.Name)
	}
	return nil
}
