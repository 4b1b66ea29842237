package taloshop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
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
		if running[t.Name] = t.OS.Version; t.OS.Version != h.Target {
			behind = append(behind, t.OS.Version)
		}
		switch _, midStep := t.installedNotBooted(s); {
		case t.Unreachable != "":
			// The node gate names it, and the hop cannot end while it is behind.
		case midStep || !t.image.Runs(t.Machine):
			r.due = append(r.due, t)
		default:
			r.done = append(r.done, t)
		}
	}
	from := cmp.Or(version.Lowest(behind...), h.Target)
	p.From, p.Rollback = from.Tag(), r.planRollback(s, from)

	if err := r.sort(ctx, s); err != nil {
		return nil, err
	}
	unread := r.lookUpSchematics(ctx, s.Cluster)
	p.Steps = r.steps(s)
	p.Summary = describeBatches(nodes(r.due), s.Policy.Rollout)
	p.Rows = slices.Concat(r.imageRows(unread), r.etcdMove(s).Rows(s.Cluster.Etcd), r.orderRows(s))

	if p.Findings, err = versions.Findings(ctx, s, running, h.Target); err != nil {
		return nil, err
	}
	p.Findings = slices.Concat(p.Findings, r.evaluate(ctx, s))
	return p, nil
}

// planRollback needs every member of etcd, once the last control plane has taken that to a newer minor.
func (r *rollout) planRollback(s *session.Observation, from version.Version) plan.Rollback {
	if s.Resumes(r.to.Tag()) {
		from, _ = version.Parse(s.Last.From)
	}
	back := r.etcdMove(s).Rollback(s)
	back.ByHand = map[string][]string{}
	for _, t := range r.due {
		// talosctl would drop the kernel arguments.
		if len(nodeops.KernelArgs(t.Node)) == 0 {
			back.ByHand[t.Address] = nodeops.InstallSavedImage(t.Node, t.previous)
		}
	}
	crosses := func(node cluster.Node) bool { return from.Less(r.to) && movesEtcd(s, cluster.Etcd{}, node, from, r.to) }
	if slices.ContainsFunc(s.Cluster.Nodes, crosses) {
		back.Requires = fmt.Sprintf("Going back to %s now takes a downgrade of etcd, which works only while every member is healthy.", from.Tag())
		back.Possible = func(_ context.Context, now *session.Observation) bool {
			return len(compat.EtcdMove(s.Catalog, now.Cluster.Etcd, r.to, s.Catalog.EtcdOn(from, ""))) == 0
		}
	}
	return back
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
		known[node.Talos.Schematic] = installer.Running(node.Machine)
	}
	for i := range r.due {
		image := &r.due[i].image
		id := image.Schematic.ID
		if id == "" || image.Schematic.Known || unread[id] != nil {
			continue
		}
		if _, ok := known[id]; !ok {
			if image.Factory == "" {
				continue
			}
			text, err := talos.LookUpSchematic(ctx, image.Factory, id)
			if err == nil {
				known[id], err = installer.ParseSchematic(text)
			}
			if unread[id] = err; err != nil {
				continue
			}
		}
		image.Schematic = known[id]
		image.Schematic.ID = id
	}
	return unread
}

func nodes(targets []target) []cluster.Node {
	all := make([]cluster.Node, len(targets))
	for i, t := range targets {
		all[i] = t.Node
	}
	return all
}
