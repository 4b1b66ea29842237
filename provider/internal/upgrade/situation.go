package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/spelling"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/rules/compat"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/service/drain"
)

// Situation is one look at the cluster, from the point of view of one hop.
type Situation struct {
	*Session
	Cluster *cluster.Cluster
	Policy  policy.Policy
	// Planned holds the versions that earlier resources of this preview will have brought. An update has none.
	Planned map[cluster.Component]version.Version
	// Last is the component's progress record. During a run it is the record of this hop.
	Last    cluster.Record
	Preview bool

	component cluster.Component
	workloads *cluster.Workloads
	drainer   *drain.Drainer
}

func (s *Session) situation(ctx context.Context, request Request) (*Situation, error) {
	if findings := guard.SameCluster(s.clusterID, request.ClusterID, ""); len(findings) > 0 {
		return nil, findings[0]
	}
	c, err := request.Glance.at(ctx, s)
	if err != nil {
		return nil, err
	}
	component := request.Hop.Component()
	return &Situation{
		Session: s, Cluster: c, Policy: request.Policy, Last: c.Progress[component], component: component,
		drainer: &drain.Drainer{Kube: s.Kube, Catalog: s.Catalog, Rollout: request.Policy.Rollout},
	}, nil
}

// Workloads is what runs on the cluster, read on first use.
func (s *Situation) Workloads(ctx context.Context) (_ *cluster.Workloads, err error) {
	if s.workloads == nil {
		s.workloads, err = s.readWorkloads(ctx)
	}
	return s.workloads, err
}

// Versions is each component's version as it will be when this hop begins.
func (s *Situation) Versions(ctx context.Context) (compat.State, error) {
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	planned := maps.Clone(s.Planned)
	maps.DeleteFunc(planned, func(c cluster.Component, v version.Version) bool { return c == s.component || v.IsZero() })
	return compat.WithPlanned(s.Catalog, compat.Detect(s.Catalog, s.Cluster, workloads), planned), nil
}

// VersionFindings runs the version guards on each subject (a node, say) and the version that it runs.
func (s *Situation) VersionFindings(ctx context.Context, running map[string]version.Version, target version.Version) ([]guard.Finding, error) {
	state, err := s.Versions(ctx)
	if err != nil {
		return nil, err
	}
	hop := guard.VersionHop{Component: s.component, Running: running, Target: target, State: state, Etcd: s.Cluster.Etcd}
	hop.EtcdPinned = !slices.ContainsFunc(s.Cluster.ControlPlanes(), func(node cluster.Node) bool { return !EtcdPinned(node) })
	for _, node := range s.Cluster.Nodes {
		for _, running := range node.Runs {
			if hop.NewestKubernetes.Less(running.Version) {
				hop.NewestKubernetes = running.Version
			}
		}
	}
	if s.WayBack(s.component.Spell(target)) {
		hop.CameFrom = target
	}
	return guard.Versions(s.Catalog, hop), nil
}

// EtcdPinned reports whether a node's etcd keeps its version when Talos moves.
func EtcdPinned(node cluster.Node) bool {
	config, err := machineconfig.Parse(node.Config)
	return err == nil && config.EtcdImage() != ""
}

// WayBack reports whether a hop to this version undoes the last one, or goes on undoing it.
// Going forward again after a rollback is an ordinary hop.
func (s *Situation) WayBack(to string) bool {
	if s.Last.WayBack {
		return s.Last.Unfinished() && s.Last.To == to
	}
	return s.Last.From == to && s.Last.To != to
}

// Order is the order in which to reboot nodes. A node in the middle of a step goes first, and then a sick one:
// until those are through, no other could be spared.
func (s *Situation) Order(ctx context.Context, nodes []cluster.Node) ([]cluster.Node, error) {
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	urgency := func(node cluster.Node) int {
		member, isMember := s.Cluster.Etcd.On(node.Name)
		switch _, midStep := s.Last.Steps[node.Address]; {
		case midStep:
			return 0
		case !node.Ready() || (isMember && !member.Votes()) || node.API.Problem != "":
			return 1
		}
		return 2
	}
	ordered := s.drainer.Order(s.Cluster, workloads, nodes)
	slices.SortStableFunc(ordered, func(a, b cluster.Node) int { return urgency(a) - urgency(b) })
	return ordered, nil
}

// DrainMode is how pods will leave a node. Nothing can leave one whose kubelet is gone.
func (s *Situation) DrainMode(node cluster.Node) policy.DrainMode {
	if !node.Ready() {
		return policy.DrainNone
	}
	return s.drainer.Mode(s.Cluster, node)
}

// KnownNodes names the first entry that is no node of the cluster. input is where the operator wrote them.
func (s *Situation) KnownNodes(input string, entries []string) error {
	for _, entry := range entries {
		if _, known := s.Cluster.Node(entry); !known && !slices.Contains(s.Cluster.Foreign, entry) {
			return fmt.Errorf("%s: %w", input, spelling.Unknown("node", entry, cluster.Names(s.Cluster.Nodes)))
		}
	}
	return nil
}
