package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// A member is defragmented when at least a third of it is free, and that is more than a trifle.
const (
	defragmentShare = 3
	defragmentFloor = 8 << 20
)

func fragmented(member cluster.Member) bool {
	free := member.DBSize - member.DBSizeInUse
	return free >= defragmentFloor && free*defragmentShare >= member.DBSize
}

// toDefragment lists the members worth it, leader last. A cluster that is not whole is spared the extra strain.
func (p *evaluatedPlan) toDefragment(etcd cluster.Etcd) []cluster.Member {
	if p.rollback || p.resuming || !allVote(etcd) {
		return nil
	}
	return slices.DeleteFunc(leaderLast(etcd), func(m cluster.Member) bool { return !fragmented(m) })
}

func (r *run) defragment(ctx context.Context) error {
	for _, member := range r.plan.toDefragment(r.Cluster.Etcd) {
		name := cmp.Or(member.Node, member.Hostname)
		r.Awaiting("etcd on " + name + " to defragment")
		if err := r.Etcd.Defragment(ctx, member); err != nil {
			return fmt.Errorf("defragmenting etcd on %s: %w", name, err)
		}
		err := wait.For(ctx, r.Policy.Rollout.Timeouts.Gate, r.Awaiting, func(ctx context.Context) error {
			etcd := r.Etcd.Status(ctx, r.Cluster.ControlPlanes())
			if !allVote(etcd) {
				return fmt.Errorf("not every etcd member is healthy since %s was defragmented", name)
			}
			now := etcd.Member(member.ID)
			r.Say("%s: defragmented etcd from %s to %s", name, size(member.DBSize), size(now.DBSize))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
