package restore

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// Run shows the plan, and takes its steps.
func (h Restore) Run(ctx context.Context, s *session.Session) (_ recovery.Result, err error) {
	if h.nodes, err = savedNodes(h.Backup); err != nil {
		return recovery.Result{}, err
	}
	return h.Request.Run(ctx, s, h)
}

// Plan compares the nodes with the backup.
func (h Restore) Plan(ctx context.Context, seen *session.Observation) (*recovery.Plan, error) {
	seen.Cluster = seen.ObserveMachines(ctx, h.nodes)
	seen.Cluster.ID = h.Backup.ClusterID
	for i, node := range seen.Cluster.Nodes {
		if config, err := withoutMover(node.Config); err == nil {
			seen.Cluster.Nodes[i].Config = config.Bytes()
		}
	}
	r, findings, err := h.plan(ctx, seen)
	if err != nil {
		return nil, err
	}
	planned := &recovery.Plan{
		ControlPlanes: len(r.controlPlanes), Findings: findings, Finishing: r.finishing, EtcdHosts: seen.Cluster.ControlPlanes(),
		CopyDatabase: func(ctx context.Context, node cluster.Node, to io.Writer) error {
			return apiOf(seen).CopyEtcdDatabase(ctx, node.Address, to)
		},
		Steps: func(snapshot *backup.Raised) (plan.Action, []plan.Step) {
			r.snapshot = snapshot
			return r.pull, r.steps()
		},
	}
	if r.bootstrapNode != nil {
		planned.Given, planned.Rows = r.bootstrapNode.Name, r.rows()
	}
	return planned, nil
}

// rebootNote marks a node that a run rebooted, and that a later run must wait for.
func rebootNote(node cluster.Node) string { return "rebooted " + node.Address }

// AwaitEarlierRun keeps a node that the last run rebooted from being taken for a dead one, and its etcd for a lost one.
func (h Restore) AwaitEarlierRun(ctx context.Context, seen *session.Observation, ago time.Duration) error {
	notes, left := seen.Last.Notes, seen.Policy.Rollout.Timeouts.Node-ago
	if len(notes) == 0 || left <= 0 {
		return nil
	}
	_ = wait.For(ctx, left, h.Log.Status, func(ctx context.Context) error {
		for _, node := range seen.ObserveMachines(ctx, h.nodes).Nodes {
			if notes[rebootNote(node)] != "" && (node.Unreachable != "" || !node.Up()) {
				return fmt.Errorf("%s, which the last run rebooted, is not back yet", node.Name)
			}
		}
		return nil
	})
	recovery.AwaitQuorum(ctx, seen, h.nodes, h.Log.Status)
	// After a timeout, the plan says how things stand.
	return context.Cause(ctx)
}

// savedNodes takes each node's role from its config, where the backup has that.
func savedNodes(b *backup.Backup) ([]cluster.Node, error) {
	nodes, err := b.ReadNodes()
	for i, node := range nodes {
		if node.Config == nil {
			continue
		}
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", backup.ConfigFile(node.Name), err)
		}
		nodes[i].ControlPlane = config.ControlPlane()
	}
	return nodes, err
}
