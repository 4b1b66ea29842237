// Package restore takes a cluster back to a backup, through the Talos API alone.
//
// Every control plane is emptied before one is given the snapshot, and the others then join that one. So whatever a
// stopped run has left, starting over is safe. The journal only spares the next run from doing so once etcd is back.
package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Restore is a backup to go back to.
type Restore struct {
	recovery.Request
	// Wipe names the control planes that are to lose their EPHEMERAL partition, with any volume on it.
	Wipe []string

	// nodes are as the backup has them.
	nodes []cluster.Node
}

// rollout is the planned restore.
type rollout struct {
	Restore
	controlPlanes, workers []*target
	// bootstrapNode is the control plane that is given the snapshot.
	bootstrapNode *target
	// finishing says that an earlier run has brought etcd back, and that this one leaves its data as it is.
	finishing bool
	snapshot  *backup.Raised
}

// plan compares the nodes with the backup.
func (h Restore) plan(ctx context.Context, s *session.Observation) (*rollout, []guard.Finding, error) {
	r := &rollout{Restore: h}
	for _, node := range s.Cluster.Nodes {
		if node.Unreachable != "" {
			continue
		}
		t, err := h.newTarget(node)
		if err != nil {
			return nil, nil, fmt.Errorf("the machine config of %s: %w", node.Name, err)
		}
		if t.installedIn = s.Last.Notes[installNote(node)]; node.ControlPlane {
			r.controlPlanes = append(r.controlPlanes, t)
		} else {
			r.workers = append(r.workers, t)
		}
	}
	if err := cluster.NoControlPlaneAnswers(s.Cluster.Nodes); err != nil {
		return nil, nil, fmt.Errorf("%w\nA restore needs one that runs Talos with this cluster's machine config", err)
	}
	for _, name := range h.Wipe {
		if !slices.ContainsFunc(r.controlPlanes, func(t *target) bool { return t.Is(name) }) {
			return nil, nil, fmt.Errorf("--wipe takes a control plane that is reachable (%s), and not %q", names(r.controlPlanes), name)
		}
	}
	// Another cluster's configs are not sent to a node, not even to look at.
	if findings := r.foreignKeys(); len(findings) > 0 {
		return r, findings, nil
	}
	err := session.Each(ctx, r.workers, func(ctx context.Context, t *target) error { return t.findUnbooted(ctx, apiOf(s), r.Log) })
	if err != nil {
		return nil, nil, err
	}
	r.chooseBootstrapNode(s)
	err = session.Each(ctx, r.all(), func(ctx context.Context, t *target) error { return t.dryRun(ctx, apiOf(s)) })
	if err != nil || r.finishing {
		return r, nil, err
	}
	if err := r.chooseMethods(ctx, apiOf(s)); err != nil {
		return nil, nil, err
	}
	return r, r.evaluate(s), nil
}

// chooseBootstrapNode takes the oldest etcd: a newer one would move the data to a format that the others cannot join.
// Among equals it keeps to an earlier run's choice, whose call may still be at work.
func (r *rollout) chooseBootstrapNode(s *session.Observation) {
	earlier := slices.IndexFunc(r.controlPlanes, func(t *target) bool { return t.Address == s.Last.Notes[recovery.GivenNote] })
	// Another config or an install on a node shows that the cluster has moved on since that run.
	changed := slices.ContainsFunc(r.all(), func(t *target) bool { return len(t.changes) > 0 || t.unbootedIn != "" })
	r.finishing = earlier >= 0 && s.Cluster.Etcd.Unreadable == "" && !r.Force && !changed
	r.bootstrapNode = r.controlPlanes[max(earlier, 0)]
	for _, t := range r.controlPlanes {
		if etcd := t.comingEtcd(s.Catalog); !r.finishing && !etcd.IsZero() && etcd.Line().Less(r.bootstrapNode.comingEtcd(s.Catalog).Line()) {
			r.bootstrapNode = t
		}
	}
}

func (r *rollout) all() []*target { return slices.Concat(r.controlPlanes, r.workers) }

func where(targets []*target, holds func(*target) bool) []*target {
	return slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return !holds(t) })
}

func names(targets []*target) string {
	var all []string
	for _, t := range targets {
		all = append(all, t.Name)
	}
	return strings.Join(all, ", ")
}
