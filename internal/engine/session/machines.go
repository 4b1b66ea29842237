package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// ObserveMachines reads the cluster without the Kubernetes API: the given nodes, and any others that those know of.
func (s *Session) ObserveMachines(ctx context.Context, known []cluster.Node) *cluster.Cluster {
	candidates := slices.Clone(known)
	for _, peer := range s.Machines.Known(ctx) {
		if !slices.ContainsFunc(candidates, func(node cluster.Node) bool { return node.Address == peer.Address }) {
			candidates = append(candidates, peer)
		}
	}
	var machines errgroup.Group
	machines.SetLimit(ParallelNodes)
	for i := range candidates {
		machines.Go(func() error {
			s.identify(ctx, &candidates[i])
			return nil
		})
	}
	_ = machines.Wait() // A node that does not answer is marked.

	c := &cluster.Cluster{}
	for _, node := range candidates {
		switch i := slices.IndexFunc(c.Nodes, func(other cluster.Node) bool { return other.Name == node.Name }); {
		case node.Name == "":
		case i < 0:
			c.Nodes = append(c.Nodes, node)
		case c.Nodes[i].Unreachable != "" && node.Unreachable == "":
			// It has another address by now.
			c.Nodes[i] = node
		}
	}
	c.Etcd = s.Etcd.Status(ctx, c.ControlPlanes())
	return c
}

func (s *Session) identify(ctx context.Context, node *cluster.Node) {
	if err := s.ReadMachine(ctx, node); err != nil {
		node.Machine, node.Unreachable = cluster.Machine{}, err.Error()
		return
	}
	node.Name = cmp.Or(node.Nodename, node.Name)
}

// LostQuorum says how each member stands and what to do, if none of them has a leader. It needs no Kubernetes API.
func (s *Session) LostQuorum(ctx context.Context) error {
	if s.busy(ctx) != nil {
		return nil //nolint:nilerr // A member that a running job restarts is not lost.
	}
	peers := s.Machines.Known(ctx)
	var members []cluster.Node
	for _, peer := range peers {
		endpoint := peer.Name == ""
		if (peer.ControlPlane || endpoint) && !slices.ContainsFunc(members, func(m cluster.Node) bool { return m.Address == peer.Address }) {
			members = append(members, peer)
		}
	}
	problems := make([]string, len(members))
	var asking sync.WaitGroup
	for i := range members {
		asking.Go(func() {
			if s.identify(ctx, &members[i]); members[i].Unreachable != "" {
				problems[i] = "the node does not answer"
			} else {
				problems[i] = s.Etcd.MemberProblem(ctx, members[i])
			}
		})
	}
	asking.Wait()
	answers := slices.ContainsFunc(members, func(m cluster.Node) bool { return m.Unreachable == "" })
	if !answers || slices.Contains(problems, "") {
		return nil
	}
	var lines []string
	for i, member := range members {
		if member.ControlPlane || member.Unreachable != "" {
			lines = append(lines, fmt.Sprintf("%s: %s", cmp.Or(member.Name, member.Address), problems[i]))
		}
	}
	slices.Sort(lines)
	return guard.LostQuorum(slices.Compact(lines), s.Backups.Newest(cmp.Or(s.ClusterID, s.settings.ClusterID), s.Authority()))
}

func (s *Session) busy(ctx context.Context) error {
	if machines, ok := s.Machines.(driver.Detached); ok {
		return machines.Busy(ctx)
	}
	return nil
}

// AwaitIdle waits for the end of a change that an earlier run has left running. What is read before that is in flux.
func (s *Session) AwaitIdle(ctx context.Context, awaiting func(string)) error {
	return wait.For(ctx, busyTimeout, awaiting, s.busy)
}

// Require refuses what only one distribution has, unless hop reaches the machines of that one.
func (s *Session) Require(distribution, inputs string) error {
	if s.Machines.Name() == distribution {
		return nil
	}
	return guard.OtherDistribution(inputs, distribution, s.Machines.Name(), s.NoMachines)
}

// RequireMachines refuses a change to a cluster of which hop can take no backup.
func (s *Session) RequireMachines() error {
	if s.NoMachines {
		return guard.NoMachines()
	}
	return nil
}
