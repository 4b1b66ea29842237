package charthop

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// inlineCilium finds the machine configs' manifests that hold the agent itself. A Job that runs an installer is none.
func inlineCilium(s *session.Observation) []cluster.Claim {
	var owners []cluster.Claim
	for _, node := range s.Cluster.ControlPlanes() {
		for name, manifest := range s.Machines.(Host).InlineManifests(node) {
			owner := cluster.Claim{Manager: cluster.InlineManifest, Name: name}
			if !slices.Contains(owners, owner) && chart.Declares(manifest, "DaemonSet", agentName) {
				owners = append(owners, owner)
			}
		}
	}
	return owners
}

// Sync finds an object as it is now, and as a sync of manifests would leave it. Both are nil if the sync lacks it.
type Sync func(kind, name string) (live, next *unstructured.Unstructured)

// EvaluateInline judges, as a Cilium hop, what a sync of the bootstrap manifests at the end of a Kubernetes hop would do.
func EvaluateInline(ctx context.Context, s *session.Observation, kubernetes version.Version, sync Sync) ([]guard.Finding, error) {
	agent, nextAgent := sync("DaemonSet", agentName)
	config, nextConfig := sync("ConfigMap", ciliumConfig)
	if agent == nil || agent == nextAgent && config == nextConfig {
		return nil, nil
	}
	running := guard.CiliumPairing{Version: imageVersion(chart.PodSpec(agent)), Config: data(config), Agent: chart.PodSpec(agent)}
	next := guard.CiliumPairing{Version: imageVersion(chart.PodSpec(nextAgent)), Config: data(nextConfig), Agent: chart.PodSpec(nextAgent)}
	findings, err := evaluatePairing(ctx, s, running, next, guard.DatapathHop{Before: running.Config, After: next.Config, Stored: running.Config})
	if err != nil || running.Version == next.Version {
		return findings, err
	}

	asCilium := *s
	asCilium.Component, asCilium.Last, asCilium.Planned = cluster.Cilium, cluster.Record{}, map[cluster.Component]version.Version{cluster.Kubernetes: kubernetes}
	ofVersions, err := versions.Findings(ctx, &asCilium, map[string]version.Version{"": running.Version}, next.Version)
	return slices.Concat(guard.InlineCilium(running.Version, next.Version, ofVersions), findings), err
}
