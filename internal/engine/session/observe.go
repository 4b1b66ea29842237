package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// ParallelNodes bounds the calls that one endpoint has to proxy at once.
const ParallelNodes = 32

// ErrUnreachable means that the cluster could not be observed at all.
var ErrUnreachable = errors.New("cannot read the cluster")

// Observe reads the cluster once. A node that does not answer is marked, and is no error.
func (s *Session) Observe(ctx context.Context) (*cluster.Cluster, error) {
	c := &cluster.Cluster{ID: s.ClusterID}
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		if c.Nodes, c.Foreign, err = s.Kube.Nodes(ctx, s.Machines); err == nil {
			c.Progress, c.Summary, err = s.Kube.Progress(ctx)
		}
		return err
	})
	if denied := s.Denied(err); denied != nil {
		return nil, denied
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, cmp.Or(s.LostQuorum(ctx), err))
	}
	controlPlanes := c.ControlPlanes()
	if s.direct {
		s.Kube.FailOverToNodes(controlPlanes)
	}

	var beside sync.WaitGroup
	beside.Go(func() { c.Etcd = s.Etcd.Status(ctx, controlPlanes) })
	beside.Go(func() { c.Name = s.ClusterName(ctx) })
	asked := slices.Clone(c.Nodes)
	beside.Go(func() { s.Kube.AskAPIServers(ctx, asked) })
	var machines errgroup.Group
	machines.SetLimit(ParallelNodes)
	for i := range c.Nodes {
		machines.Go(func() error {
			if err := s.ReadMachine(ctx, &c.Nodes[i]); err != nil {
				c.Nodes[i].Unreachable = err.Error()
			}
			return ctx.Err()
		})
	}
	err = machines.Wait()
	beside.Wait()
	if err == nil && s.Unread != "" && !s.NoMachines && !slices.ContainsFunc(c.Nodes, func(node cluster.Node) bool { return node.Nodename == node.Name }) {
		return nil, s.otherCluster(s.Kube.Config)
	}
	mislabelled := false
	for i := range asked {
		node := &c.Nodes[i]
		if node.API = asked[i].API; node.ControlPlane != asked[i].ControlPlane {
			s.Kube.KnowRole(node.Address, node.ControlPlane)
			mislabelled = true
		}
	}
	if err == nil && mislabelled {
		return s.Observe(ctx)
	}
	return c, err
}

// ReadMachine fills in what a node says of itself now.
func (s *Session) ReadMachine(ctx context.Context, node *cluster.Node) error {
	machine, err := s.Machines.Read(ctx, *node)
	if err == nil {
		node.Machine, node.Unreachable = machine, ""
		s.Machines.Inspect(ctx, node)
	}
	return err
}

// ObserveAll is Observe, with what runs on the nodes.
func (s *Session) ObserveAll(ctx context.Context) (*cluster.Cluster, *cluster.Workloads, error) {
	c, err := s.Observe(ctx)
	if err != nil {
		return nil, nil, err
	}
	workloads, err := s.readWorkloads(ctx)
	return c, workloads, err
}

func (s *Session) readWorkloads(ctx context.Context) (workloads *cluster.Workloads, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		workloads, err = s.Kube.Workloads(ctx)
		return err
	})
	return workloads, cmp.Or(s.Denied(err), err)
}
