package kubehop

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func (r *rollout) evaluate(ctx context.Context, s *session.Observation, p *plan.Plan) error {
	moves := r.moves(cluster.Processes()...)
	ofVersions, err := versions.Findings(ctx, s, r.subjects(), r.target)
	if err != nil {
		return err
	}
	hosts := nodesOf(moves)
	if r.traits.NoHosts {
		hosts = nil
	}
	p.Findings = slices.Concat(
		ofVersions,
		guard.Skew(append(r.instances(r.components, component.version), foreignKubelets(s.Cluster)...), r.instances(moves, r.versionAfter)),
		guard.Editable(nodesOf(moves)),
		p.Findings,
		guard.DiskRoom(hosts),
		guard.RemovedFlags(s.Catalog.Removals, commandLines(moves), r.target.Line()),
		r.removedAPIs(ctx, s),
	)
	return nil
}

// subjects is what the version guards judge: each node in reach or, where a node's components differ, each of those.
func (r *rollout) subjects() map[string]version.Version {
	subjects := map[string]version.Version{}
	for node, components := range byNode(r.where(r.movable())) {
		if distinct := slices.Compact(versionsOf(components)); len(distinct) == 1 {
			subjects[node] = distinct[0]
			continue
		}
		for _, c := range components {
			subjects[c.String()] = c.version()
		}
	}
	return subjects
}

// instances lists components at the version that each behaves as.
func (r *rollout) instances(components []component, behavesAs func(component) version.Version) []guard.Instance {
	all := make([]guard.Instance, len(components))
	for i, c := range components {
		all[i] = guard.Instance{Node: c.node.Name, Process: c.process, Version: behavesAs(c), Local: r.local(c)}
	}
	return all
}

// local reports whether a component talks only to the API server of its own node.
func (r *rollout) local(c component) bool {
	return r.traits.PodsTogether && (c.process == cluster.ControllerManager || c.process == cluster.Scheduler)
}

// versionAfter is the one that a component behaves as once it has moved. On trial that is still the old one.
func (r *rollout) versionAfter(c component) version.Version {
	if c.wanted(r.target).Emulated != (version.Line{}) {
		return r.trial.from
	}
	return r.target
}

func foreignKubelets(c *cluster.Cluster) (all []guard.Instance) {
	for _, node := range c.Foreign {
		all = append(all, guard.Instance{Node: node.Name, Process: cluster.Kubelet, Version: node.KubernetesVersion(), Foreign: true})
	}
	return all
}

func commandLines(moves []component) (lines []guard.CommandLine) {
	for _, c := range moves {
		line := guard.CommandLine{Node: c.node.Name, Process: c.process, Spec: c.spec}
		if c.running.Ready {
			line.Accepted = c.version().Line()
		}
		lines = append(lines, line)
	}
	return lines
}

// removedAPIs searches only while an API server has a minor to cross.
func (r *rollout) removedAPIs(ctx context.Context, s *session.Observation) []guard.Finding {
	from, to := r.apiServerLine(), r.target.Line()
	if !from.Less(to) || len(r.moves(cluster.APIServer)) == 0 {
		return nil
	}
	return r.usersOf(ctx, s, s.Catalog.Removals.GoneAPIs(from, to))
}

func (r *rollout) usersOf(ctx context.Context, s *session.Observation, gone []catalog.API) []guard.Finding {
	to := r.target.Line()
	search := kube.Audit{From: r.apiServerLine(), To: to, ControlPlanes: s.Cluster.ControlPlanes()}
	search.Deprecated = func(kind schema.GroupVersionKind) bool {
		return s.Catalog.Removals.Deprecated(kind, to) || slices.Contains(search.Gone, kind)
	}
	for _, api := range gone {
		search.Gone = append(search.Gone, api.GroupVersionKind)
	}
	audit := s.Kube.AuditAPIs(ctx, search)
	for _, manifest := range r.rendered {
		for _, object := range manifest.Objects {
			if kind := object.GroupVersionKind(); slices.Contains(search.Gone, kind) {
				audit.Uses = append(audit.Uses, cluster.APIUse{Kind: kind, Evidence: cluster.InManifest, User: manifest.Name})
			}
		}
	}
	return guard.RemovedAPIs(gone, audit, to)
}
