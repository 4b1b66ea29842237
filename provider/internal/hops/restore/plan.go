// Package restore takes a cluster back to a backup, through the Talos API alone.
//
// Every control plane is emptied before one is given the snapshot, and the others then join that one. So whatever a
// killed run has left, starting over is safe, and the journal only spares the next run from doing so.
package restore

import (
	"context"
	"errors"
	"fmt"
	"github.com/hop-cluster/hop/provider/internal/rules/installer"
	"io"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/provider/internal/client/talos"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/plan"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/session"
)

// Restore is a backup to go back to.
type Restore struct {
	// About says which backup it is, and Revision is its snapshot's.
	About    string
	Revision int64
	// Nodes are as the backup has them.
	Nodes    []cluster.Node
	Snapshot func(io.Writer) error
	// Force goes ahead although etcd has a quorum, or may have one.
	Force bool
}

// target is a node that answers, and what it goes back to.
type target struct {
	cluster.Node
	// saved is the node in the backup. It is zero for one that has joined since.
	saved        cluster.Node
	live, wanted *machineconfig.Config
	changes      []machineconfig.Change
	answer       talos.DryRun
	// installer is set for a control plane that goes back to another minor of Talos.
	installer string
	wipe      talos.Wipe
	// unlisted says why its folders are not known.
	unlisted error
}

// rollout is the planned restore.
type rollout struct {
	Restore
	controlPlanes, workers []*target
	absent                 []cluster.Node
	// founder is the address of the control plane that an earlier run gave the snapshot to.
	founder string
}

// Plan compares the nodes with the backup.
func (h Restore) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	r := &rollout{Restore: h, founder: s.Last.Notes[founderNote]}
	for _, node := range s.Cluster.Nodes {
		if node.Unreachable != "" {
			r.absent = append(r.absent, node)
			continue
		}
		t, err := h.look(node)
		if err != nil {
			return nil, fmt.Errorf("the machine config of %s: %w", node.Name, err)
		}
		if node.ControlPlane {
			r.controlPlanes = append(r.controlPlanes, t)
		} else {
			r.workers = append(r.workers, t)
		}
	}
	if len(r.controlPlanes) == 0 {
		return nil, errors.New("no control plane answers, and a restore needs one that runs Talos with this cluster's machine config")
	}
	p := &plan.Plan{Summary: "Restore of " + report.Count(len(r.controlPlanes), "control plane")}
	// Another cluster's configs are not sent to a node, not even to look at.
	if p.Findings = r.foreignKeys(); len(p.Findings) > 0 {
		return p, nil
	}
	if !slices.ContainsFunc(r.controlPlanes, func(t *target) bool { return t.Address == r.founder }) {
		r.founder = ""
	}
	for _, t := range r.all() {
		if err := t.ask(ctx, s.Talos); err != nil {
			return nil, err
		}
	}
	p.Rows, p.Findings, p.Prepare, p.Steps = r.rows(s), r.judge(s), r.pull, r.steps()
	return p, nil
}

func (r *rollout) all() []*target { return slices.Concat(r.controlPlanes, r.workers) }

func (h Restore) look(node cluster.Node) (t *target, err error) {
	t = &target{Node: node}
	if t.live, err = machineconfig.Parse(node.Config); err != nil {
		return nil, err
	}
	wanted := node.Config
	if i := slices.IndexFunc(h.Nodes, func(saved cluster.Node) bool { return saved.Name == node.Name && saved.Config != nil }); i >= 0 {
		t.saved, wanted = h.Nodes[i], h.Nodes[i].Config
	}
	if t.wanted, err = machineconfig.Parse(wanted); err != nil {
		return nil, err
	}
	// Another minor may bring another etcd, which would rewrite the snapshot's data, or fail to read it.
	if was := t.saved.Talos; node.ControlPlane && !node.InContainer() && !was.IsZero() && was.Line() != node.Talos.Line() {
		t.installer = installer.For(node.Machine, t.wanted.InstallImage(), installer.Request{}, was).String()
	} else if was != node.Talos {
		err = t.keepTalos()
	}
	err = errors.Join(err, t.wanted.StopFounding())
	t.changes = machineconfig.Compare(t.live, t.wanted)
	return t, err
}

// keepTalos fits the saved config to a node that stays on another Talos, whose default images are not the backup's.
func (t *target) keepTalos() error {
	var errs []error
	for _, process := range cluster.Processes() {
		if pinned := t.live.Image(process); pinned != "" && t.wanted.Image(process) == "" {
			errs = append(errs, t.wanted.SetImage(process, pinned))
		}
	}
	if image := t.live.InstallImage(); image != "" {
		errs = append(errs, t.wanted.SetInstallImage(image))
	}
	return errors.Join(errs...)
}

func (t *target) ask(ctx context.Context, client *talos.Client) (err error) {
	if len(t.changes) > 0 {
		if t.answer, err = client.DryRunConfig(ctx, t.Address, t.wanted.Bytes()); err != nil {
			return fmt.Errorf("asking %s about its saved config: %s", t.Name, t.wanted.Redact(err.Error()))
		}
	}
	if t.ControlPlane && !t.InContainer() {
		// A file system that cannot be read may be the very reason for the restore.
		if t.wipe, t.unlisted = client.PlanWipe(ctx, t.Address); len(t.wipe.Partitions) == 0 {
			return fmt.Errorf("asking %s about its partitions: %w", t.Name, t.unlisted)
		}
	}
	return nil
}

func (t *target) needsReboot() bool {
	return t.answer.NeedsReboot || slices.ContainsFunc(t.changes, func(field machineconfig.Change) bool { return field.Takes == machineconfig.Boot })
}

func names(targets []*target) string {
	var all []string
	for _, t := range targets {
		all = append(all, t.Name)
	}
	return strings.Join(all, ", ")
}
