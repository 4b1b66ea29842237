package fake

import (
	"context"
	"errors"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// etcd is the etcd driver of one run.
type etcd struct{ *Run }

var etcdVersion = version.MustParse("3.6.12")

func (d etcd) Status(ctx context.Context, asked []cluster.Node) (found cluster.Etcd) {
	c := d.cluster
	defer c.lock()()
	answers := func(of cluster.Node) bool { return c.node(of.Address).runsEtcd() }
	if d.alive(ctx) != nil || !c.hasQuorum() || !slices.ContainsFunc(asked, answers) {
		return cluster.Etcd{Unreadable: "no member has a leader"}
	}
	if !c.leader.runsEtcd() {
		c.leader = c.nodes[slices.IndexFunc(c.nodes, (*node).runsEtcd)]
	}
	for i, n := range c.nodes[:c.shape.ControlPlanes] {
		member := cluster.Member{ID: uint64(i + 1), Hostname: n.name, Node: n.name, Address: n.address, Problem: "it does not answer"}
		if n.runsEtcd() {
			member.Problem, member.Leader, member.Version = "", n == c.leader, etcdVersion
		}
		found.Members = append(found.Members, member)
	}
	return found
}

func (d etcd) MemberProblem(ctx context.Context, of cluster.Node) string {
	return d.Status(ctx, []cluster.Node{of}).Unreadable
}

func (etcd) Defragment(context.Context, cluster.Member) error { return errors.ErrUnsupported }

func (d etcd) MoveLeader(ctx context.Context, _ cluster.Member) error {
	c := d.cluster
	defer c.lock()()
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n != c.leader && n.runsEtcd() }); i >= 0 && d.alive(ctx) == nil {
		c.leader = c.nodes[i]
	}
	return nil
}
