package taloshop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/provider/internal/client/talos"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/imageref"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/plan"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/rules/installer"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/session"
)

// rollout is the planned hop.
type rollout struct {
	to version.Version
	// due are the nodes to reboot, in order. done are those that run their image already.
	due, done []target
}

// Plan picks each node's image and the order of the reboots.
func (h Hop) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	targets, schematics, err := h.targets(s)
	if err != nil {
		return nil, err
	}
	r := &rollout{to: h.Target}
	p := &plan.Plan{To: h.Target.Tag(), Digest: schematics, Prepare: r.pull}
	running := map[string]version.Version{}
	var behind []version.Version
	for _, t := range targets {
		if running[t.Name] = t.Talos; t.Talos != h.Target {
			behind = append(behind, t.Talos)
		}
		switch _, midStep := s.OpenStep(t.Node); {
		case t.Unreachable != "":
			// The node gate names it, and the hop cannot end while it is behind.
		case midStep || !t.image.Runs(t.Machine):
			r.due = append(r.due, t)
		default:
			r.done = append(r.done, t)
		}
	}
	p.From = cmp.Or(version.Lowest(behind...), h.Target).Tag()

	if err := r.sort(ctx, s); err != nil {
		return nil, err
	}
	unread := r.lookUpSchematics(ctx, s.Cluster)
	p.Steps = r.steps(s)
	p.Summary = pace(nodes(r.due), s.Policy.Rollout)
	p.Rows = slices.Concat(r.imageRows(unread), r.orderRows(s))

	if p.Findings, err = s.VersionFindings(ctx, running, h.Target); err != nil {
		return nil, err
	}
	p.Findings = slices.Concat(p.Findings, r.judge(s))
	return p, nil
}

func (r *rollout) sort(ctx context.Context, s *session.Observation) error {
	ordered, err := s.Order(ctx, nodes(r.due))
	if err != nil {
		return err
	}
	names := cluster.Names(ordered)
	slices.SortFunc(r.due, func(a, b target) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	return nil
}

// lookUpSchematics fills in what is known of schematics given by ID: from a node that runs one, or else from its
// factory. It returns why the others stay unknown.
func (r *rollout) lookUpSchematics(ctx context.Context, c *cluster.Cluster) map[string]error {
	known, unread := map[string]installer.Schematic{}, map[string]error{}
	for _, node := range c.Nodes {
		known[node.Schematic] = installer.Running(node.Machine)
	}
	for i := range r.due {
		image := &r.due[i].image
		id := image.Schematic.ID
		if id == "" || image.Schematic.Known || unread[id] != nil {
			continue
		}
		if _, ok := known[id]; !ok {
			text, err := talos.LookUpSchematic(ctx, image.Factory, id)
			if err == nil {
				known[id], err = installer.ParseSchematic(text)
			}
			if unread[id] = err; err != nil {
				continue
			}
		}
		image.Schematic.Known, image.Schematic.Extensions = known[id].Known, known[id].Extensions
	}
	return unread
}

func (r *rollout) judge(s *session.Observation) []guard.Finding {
	due := nodes(r.due)
	findings := slices.Concat(guard.DiskRoom(due), guard.StagedConfig(due), guard.Unrendered(due))
	for _, t := range r.due {
		findings = append(findings, guard.Installer(t.Node, t.image)...)
		if config, err := machineconfig.Parse(t.Config); err == nil && r.to.Line().Less(t.Talos.Line()) {
			var unreadable []string
			for _, novelty := range config.NewerThan(r.to.Line()) {
				unreadable = append(unreadable, novelty.What)
			}
			findings = append(findings, guard.OlderTalos(t.Name, r.to, unreadable)...)
		}

		// The only way to learn what an unfinished install left is to boot it, which must not close the way back.
		step, midStep := s.OpenStep(t.Node)
		if installed := imageref.Version(step.Image); midStep && installed != r.to && movesEtcd(s, s.Cluster.Etcd, t.Node, r.to, installed) {
			findings = append(findings, guard.Finding{
				Guard: guard.EtcdOneWay, Level: guard.Refuse, Subject: t.Name,
				Seen: fmt.Sprintf("Talos %s may be installed for its next boot, and booting that would move etcd's data for good.", installed.Tag()),
				Next: fmt.Sprintf("Finish the hop to %s, or write the old image over it: talosctl -n %s upgrade --image %s", installed.Tag(), t.Address, t.image),
			})
		}
	}
	return findings
}

// movesEtcd reports whether a node on the newer Talos leaves no member on the older one's etcd minor.
// etcd then rewrites its data, and the older Talos cannot read it.
func movesEtcd(s *session.Observation, etcd cluster.Etcd, node cluster.Node, older, newer version.Version) bool {
	if !node.ControlPlane || session.EtcdPinned(node) {
		return false
	}
	releases := s.Catalog.Components[cluster.Talos]
	before, after := releases.Traits(older).Etcd, releases.Traits(newer).Etcd
	if older.Line() == newer.Line() || (!after.IsZero() && !before.Line().Less(after.Line())) {
		return false
	}
	return !slices.ContainsFunc(etcd.Members, func(m cluster.Member) bool {
		return m.Node != node.Name && !m.Version.IsZero() && m.Version.Line() == before.Line()
	})
}

func nodes(targets []target) []cluster.Node {
	all := make([]cluster.Node, len(targets))
	for i, t := range targets {
		all[i] = t.Node
	}
	return all
}
