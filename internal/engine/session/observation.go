package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/drain"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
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
	// Requester names the stack and the resource that ask for the hop.
	Requester string
	Preview   bool

	workloads *sharedWorkloads
}

// Edit is how the stack's own target has moved since its last update.
type Edit struct {
	// Made is false at adoption, and where the target is the one that the stack had.
	Made bool
	// From is the version that it had. A machine config has none.
	From version.Version
	// Stateless is true of a front end that keeps no state. The last hop's record then stands in for that.
	Stateless bool
}

func (s *Observation) drainer() *drain.Drainer {
	return &drain.Drainer{Kube: s.Kube, Catalog: s.Catalog, Rollout: s.Policy.Rollout}
}

// Workloads is what runs on the cluster, read on first use. Other plans may share it, so nobody may change it.
func (s *Observation) Workloads(ctx context.Context) (*cluster.Workloads, error) {
	if s.workloads == nil {
		s.workloads = &sharedWorkloads{}
	}
	return s.workloads.get(ctx, s.Session)
}

// IsRollback reports whether a hop to this target undoes the last one. Once that has completed, only a stack that had
// its target can mean to.
func (s *Observation) IsRollback(to string) bool {
	return s.Last.UndoneBy(to) && (s.HadLastTarget() || s.Last.Unfinished() || s.Last.IsRollback)
}

// HadLastTarget reports whether the requester has had the last hop's target. The state of a stack keeps no target whose
// hop is unfinished, so the record names those stacks.
func (s *Observation) HadLastTarget() bool {
	if s.Edit.Stateless && s.MadeLastHop() {
		return true
	}
	edited := s.Edit.Made && (s.Edit.From.IsZero() || s.Component.Spell(s.Edit.From) == s.Last.To)
	return edited || s.Last.Unfinished() && (len(s.Last.Requesters) == 0 || s.MadeLastHop())
}

// MadeLastHop reports whether the requester has had a run of the last hop.
func (s *Observation) MadeLastHop() bool { return slices.Contains(s.Last.Requesters, s.Requester) }

// ConfirmsRollback reports whether undoing the last hop takes a waiver. Without state, a stale file looks like an edit, so
// it always does for a hop that somebody else has made.
func (s *Observation) ConfirmsRollback() bool {
	return s.Policy.Rollout.ConfirmRollback || s.Edit.Stateless && !s.MadeLastHop()
}

// Resumes reports whether the last hop had this target, and did not finish.
func (s *Observation) Resumes(to string) bool { return s.Last.Unfinished() && s.Last.To == to }

// OpenStep is the recorded step that a node has not rebooted since, so that its next boot may differ from this one.
func (s *Observation) OpenStep(node cluster.Node) (cluster.Step, bool) {
	step, ok := s.Last.Steps[node.Address]
	return step, ok && step.BootID == node.BootID
}

// Order is the order in which to reboot nodes. A node in the middle of its reboot goes first, and then an unhealthy one:
// until those are through, no other could be spared. One whose step has begun comes next.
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
		case s.Last.IsOpen(node):
			return 2
		}
		return 3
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
