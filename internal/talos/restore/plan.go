// Package restore takes a cluster back to a backup, through the Talos API alone.
//
// Every control plane is emptied before one is given the snapshot, and the others then join that one. So whatever a
// killed run has left, starting over is safe, and the journal only spares the next run from doing so.
package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
)

// Restore is a backup to go back to.
type Restore struct {
	Backup *backup.Backup
	// Store takes what the cluster has now, and the journal.
	Store *backup.Store
	// Force goes ahead although etcd has a quorum, or may have one.
	Force bool
	// Confirm is shown the plan, and can stop it.
	Confirm func(ctx context.Context, shown string) error
	Log     report.Log

	// nodes are as the backup has them, and about says which backup it is.
	nodes []cluster.Node
	about string
}

// rollout is the planned restore.
type rollout struct {
	Restore
	controlPlanes, workers []*target
	absent                 []cluster.Node
	// bootstrapNode is the address of the control plane that an earlier run gave the snapshot to.
	bootstrapNode string
}

// plan compares the nodes with the backup.
func (h Restore) plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	r := &rollout{Restore: h, bootstrapNode: s.Last.Notes[bootstrapNote]}
	for _, node := range s.Cluster.Nodes {
		if node.Unreachable != "" {
			r.absent = append(r.absent, node)
			continue
		}
		t, err := h.newTarget(node)
		if err != nil {
			return nil, fmt.Errorf("the machine config of %s: %w", node.Name, err)
		}
		if node.ControlPlane {
			r.controlPlanes = append(r.controlPlanes, t)
		} else {
			r.workers = append(r.workers, t)
		}
	}
	if err := cluster.NoControlPlaneAnswers(s.Cluster.Nodes); err != nil {
		return nil, fmt.Errorf("%w\nA restore needs one that runs Talos with this cluster's machine config", err)
	}
	p := &plan.Plan{Summary: "Restore of " + report.Count(len(r.controlPlanes), "control plane")}
	// Another cluster's configs are not sent to a node, not even to look at.
	if p.Findings = r.foreignKeys(); len(p.Findings) > 0 {
		return p, nil
	}
	if !slices.ContainsFunc(r.controlPlanes, func(t *target) bool { return t.Address == r.bootstrapNode }) {
		r.bootstrapNode = ""
	}
	for _, t := range r.all() {
		if err := t.ask(ctx, talos.Of(s.Machines)); err != nil {
			return nil, err
		}
	}
	p.Rows, p.Findings, p.Prepare, p.Steps = r.rows(s), r.evaluate(s), r.pull, r.steps()
	return p, nil
}

func (r *rollout) all() []*target { return slices.Concat(r.controlPlanes, r.workers) }

func names(targets []*target) string {
	var all []string
	for _, t := range targets {
		all = append(all, t.Name)
	}
	return strings.Join(all, ", ")
}
