package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/drain"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// Observation is one look at the cluster, from the point of view of one hop.
type Observation struct {
	*Session
	Cluster *cluster.Cluster
	Policy  policy.Policy
	// Planned holds the versions that earlier resources of this preview will have brought. An update has none.
	Planned map[cluster.Component]version.Version
	// Last is the subject's progress record, as earlier runs left it.
	Last      cluster.Record
	Component cluster.Component
	Edit      Edit
	Preview   bool

	workloads *cluster.Workloads
}

// Edit is how the stack's own target has moved since its last update.
type Edit struct {
	// Made is false at adoption, and where the target is the one that the stack had.
	Made bool
	// From is the version that it had. A machine config has none.
	From version.Version
}

func (s *Observation) drainer() *drain.Drainer {
	return &drain.Drainer{Kube: s.Kube, Catalog: s.Catalog, Rollout: s.Policy.Rollout}
}

// Workloads is what runs on the cluster, read on first use.
func (s *Observation) Workloads(ctx context.Context) (_ *cluster.Workloads, err error) {
	if s.workloads == nil {
		s.workloads, err = s.readWorkloads(ctx)
	}
	return s.workloads, err
}

// Versions is each component's version as it will be when this hop begins.
func (s *Observation) Versions(ctx context.Context) (compat.State, error) {
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	planned := maps.Clone(s.Planned)
	maps.DeleteFunc(planned, func(c cluster.Component, v version.Version) bool {
		return c == s.Component || v.IsZero() || c == cluster.Kubernetes && !s.Cluster.Trial().IsZero()
	})
	return compat.WithPlanned(s.Catalog, compat.Detect(s.Catalog, s.Cluster, workloads), planned), nil
}

// Kubernetes is the version to render charts for, or zero where that is simply the API server's. On trial the API
// server goes on reporting its binary's.
func (s *Observation) Kubernetes() version.Version {
	return cmp.Or(s.Cluster.Trial(), s.Planned[cluster.Kubernetes])
}

// VersionFindings runs the version guards on each subject (a node, say) and the version that it runs.
func (s *Observation) VersionFindings(ctx context.Context, running map[string]version.Version, target version.Version) ([]guard.Finding, error) {
	state, err := s.Versions(ctx)
	if err != nil {
		return nil, err
	}
	hop := guard.VersionHop{Component: s.Component, Running: running, Target: target, State: state, Etcd: s.Cluster.Etcd}
	hop.EtcdPinned = !slices.ContainsFunc(s.Cluster.ControlPlanes(), func(node cluster.Node) bool { return !EtcdPinned(node) })
	for _, node := range s.Cluster.Nodes {
		for _, running := range node.Runs {
			if hop.NewestKubernetes.Less(running.Version) {
				hop.NewestKubernetes = running.Version
			}
		}
	}
	// Whether this stack may undo the last hop is judged apart. Whatever runs a still newer version is no part of that hop.
	if s.Last.UndoneBy(s.Component.Spell(target)) && !s.pastLastHop(running) {
		hop.CameFrom = target
	}
	return guard.Versions(s.Catalog, hop), nil
}

func (s *Observation) pastLastHop(running map[string]version.Version) bool {
	from, _ := version.Parse(s.Last.From)
	to, _ := version.Parse(s.Last.To)
	return slices.ContainsFunc(slices.Collect(maps.Values(running)), func(v version.Version) bool { return from.Less(v) && to.Less(v) })
}

// EtcdPinned reports whether a node's etcd keeps its version when Talos moves.
func EtcdPinned(node cluster.Node) bool {
	config, err := machineconfig.Parse(node.Config)
	return err == nil && config.EtcdImage() != ""
}

// IsRollback reports whether a hop to this target undoes the last one on purpose. Once that has completed, only a stack
// that had its target can mean to.
func (s *Observation) IsRollback(to string) bool {
	deliberate := s.Edit.Made && (s.Edit.From.IsZero() || s.Component.Spell(s.Edit.From) == s.Last.To)
	return s.Last.UndoneBy(to) && (deliberate || s.Last.Unfinished() || s.Last.WayBack)
}

// Resumes reports whether the last hop had this target, and did not finish.
func (s *Observation) Resumes(to string) bool { return s.Last.Unfinished() && s.Last.To == to }

// OpenStep is the recorded step that a node has not rebooted since, so that its next boot may differ from this one.
func (s *Observation) OpenStep(node cluster.Node) (cluster.Step, bool) {
	step, ok := s.Last.Steps[node.Address]
	return step, ok && step.BootID == node.BootID
}

// Order is the order in which to reboot nodes. A node in the middle of a step goes first, and then a sick one:
// until those are through, no other could be spared.
func (s *Observation) Order(ctx context.Context, nodes []cluster.Node) ([]cluster.Node, error) {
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
	ordered := s.drainer().Order(s.Cluster, workloads, nodes)
	slices.SortStableFunc(ordered, func(a, b cluster.Node) int { return urgency(a) - urgency(b) })
	return ordered, nil
}

// DrainMode is how pods will leave a node. Nothing can leave one whose kubelet is gone.
func (s *Observation) DrainMode(node cluster.Node) policy.DrainMode {
	if !node.Ready() {
		return policy.DrainNone
	}
	return s.drainer().Mode(s.Cluster, node)
}

// KnownNodes names the first entry that is no node of the cluster. input is where the operator wrote them.
func (s *Observation) KnownNodes(input string, entries []string) error {
	for _, entry := range entries {
		if _, known := s.Cluster.Node(entry); !known && !slices.Contains(cluster.Names(s.Cluster.Foreign), entry) {
			return fmt.Errorf("%s: %w", input, spelling.Unknown("node", entry, cluster.Names(s.Cluster.Nodes)))
		}
	}
	return nil
}
