package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// ParallelNodes bounds the calls that one endpoint has to proxy at once.
const ParallelNodes = 32

// ErrUnreachable means that the cluster could not be observed at all.
var ErrUnreachable = errors.New("cannot read the cluster")

// Observe reads the cluster once. A node that does not answer is marked, and is no error.
func (s *Session) Observe(ctx context.Context) (*cluster.Cluster, error) {
	c := &cluster.Cluster{ID: s.ClusterID}
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		if c.Nodes, c.Foreign, err = s.Kube.Nodes(ctx); err == nil {
			c.Progress, err = s.Kube.Progress(ctx)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, cmp.Or(s.LostQuorum(ctx), err))
	}
	controlPlanes := c.ControlPlanes()
	if s.direct {
		s.Kube.FailOverToNodes(controlPlanes)
	}

	var beside sync.WaitGroup
	beside.Go(func() { c.Etcd = s.Talos.Etcd(ctx, controlPlanes) })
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
	for i := range asked {
		c.Nodes[i].API = asked[i].API
	}
	if err == nil && s.correctRoles(c.Nodes) {
		return s.Observe(ctx)
	}
	return c, err
}

// correctRoles reports whether any node's label told another role than its machine type.
func (s *Session) correctRoles(nodes []cluster.Node) (corrected bool) {
	for _, node := range nodes {
		if config, err := machineconfig.Parse(node.Config); err == nil && config.Complete() && config.ControlPlane() != node.ControlPlane {
			s.Kube.KnowRole(node.Address, config.ControlPlane())
			corrected = true
		}
	}
	return corrected
}

// ReadMachine fills in what Talos says of a node now.
func (s *Session) ReadMachine(ctx context.Context, node *cluster.Node) error {
	machine, err := s.Talos.Machine(ctx, node.Address)
	if err == nil {
		node.Machine, node.Unreachable = machine, ""
		node.Unrendered = s.unrendered(ctx, *node)
	}
	return err
}

// unrendered has nothing to say about a node that is still starting, or that cannot be read.
func (s *Session) unrendered(ctx context.Context, node cluster.Node) string {
	config, configErr := machineconfig.Parse(node.Config)
	specs, err := s.Talos.Specs(ctx, node)
	if configErr != nil || err != nil || !node.Running() {
		return ""
	}
	return config.Unrendered(specs)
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
	return workloads, err
}

// Owners names the GitOps controller of each add-on that has one.
func (s *Session) Owners(ctx context.Context, workloads *cluster.Workloads) (map[cluster.Component]string, error) {
	managers, err := gitops.ReadManagers(ctx, s.Kube)
	return compat.Owners(s.Catalog, workloads, managers.Of), err
}
