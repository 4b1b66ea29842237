// Package versions sets the versions that a cluster runs against the catalog, for every kind of hop.
package versions

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
)

// AtStart is each component's version as it will be when this hop begins.
func AtStart(ctx context.Context, s *session.Observation) (compat.State, error) {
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
func Kubernetes(s *session.Observation) version.Version {
	return cmp.Or(s.Cluster.Trial(), s.Planned[cluster.Kubernetes])
}

// Findings runs the version guards on each subject (a node, say) and the version that it runs.
func Findings(ctx context.Context, s *session.Observation, running map[string]version.Version, target version.Version) ([]guard.Finding, error) {
	state, err := AtStart(ctx, s)
	if err != nil {
		return nil, err
	}
	hop := compat.Hop{Component: s.Component, Running: running, Target: target, State: state, Etcd: s.Cluster.Etcd, Nodes: s.Cluster.Nodes}
	hop.EtcdPinned = !slices.ContainsFunc(s.Cluster.ControlPlanes(), func(node cluster.Node) bool { return !node.EtcdPinned })
	for _, node := range s.Cluster.Nodes {
		for _, running := range node.Runs {
			if hop.NewestKubernetes.Less(running.Version) {
				hop.NewestKubernetes = running.Version
			}
		}
	}
	// Whether this stack may undo the last hop is judged apart. Whatever runs a still newer version is no part of that hop.
	if s.Last.UndoneBy(s.Component.Spell(target)) && !pastLastHop(s, running) {
		hop.CameFrom = target
	}
	return route.Evaluate(s.Catalog, hop), nil
}

func pastLastHop(s *session.Observation, running map[string]version.Version) bool {
	from, _ := version.Parse(s.Last.From)
	to, _ := version.Parse(s.Last.To)
	return slices.ContainsFunc(slices.Collect(maps.Values(running)), func(v version.Version) bool { return from.Less(v) && to.Less(v) })
}
