package talosdriver

import (
	"context"
	"io"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
)

type etcd struct{ client *talos.Client }

func (e etcd) Status(ctx context.Context, controlPlanes []cluster.Node) cluster.Etcd {
	return e.client.Etcd(ctx, controlPlanes)
}

func (e etcd) MemberProblem(ctx context.Context, node cluster.Node) string {
	return e.client.MemberProblem(ctx, node)
}

func (e etcd) Snapshot(ctx context.Context, member cluster.Member, to io.Writer) error {
	return e.client.Snapshot(ctx, member.Address, to)
}

func (e etcd) Defragment(ctx context.Context, member cluster.Member) error {
	return e.client.Defragment(ctx, member.Address)
}

func (e etcd) MoveLeader(ctx context.Context, member cluster.Member) error {
	return e.client.ForfeitLeadership(ctx, member.Address)
}
