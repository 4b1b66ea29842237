package charthop

import (
	"context"
	"slices"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/manifests"
)

// inlineCilium finds the machine configs' manifests that hold the agent itself. A Job that runs an installer is none.
func inlineCilium(c *cluster.Cluster) []cluster.Claim {
	var owners []cluster.Claim
	for _, node := range c.ControlPlanes() {
		// A config that cannot be read has a finding of its own.
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			continue
		}
		for _, manifest := range config.InlineManifests() {
			owner := cluster.Claim{Manager: cluster.InlineManifest, Name: manifest.Name}
			if !slices.Contains(owners, owner) && chart.Declares(manifest.Contents, "DaemonSet", agentName) {
				owners = append(owners, owner)
			}
		}
	}
	return owners
}

// JudgeInline judges, as a Cilium hop, what a sync of the bootstrap manifests at the end of a Kubernetes hop would do.
func JudgeInline(ctx context.Context, s *session.Observation, kubernetes version.Version, sync *manifests.Plan) ([]guard.Finding, error) {
	agent, nextAgent := sync.Find("DaemonSet", agentName)
	config, nextConfig := sync.Find("ConfigMap", ciliumConfig)
	if agent == nil || agent == nextAgent && config == nextConfig {
		return nil, nil
	}
	running := guard.CiliumPairing{Version: imageVersion(chart.PodSpec(agent)), Config: data(config), Agent: chart.PodSpec(agent)}
	next := guard.CiliumPairing{Version: imageVersion(chart.PodSpec(nextAgent)), Config: data(nextConfig), Agent: chart.PodSpec(nextAgent)}
	findings, err := judgePairing(ctx, s, running, next, guard.DatapathHop{Before: running.Config, After: next.Config, Stored: running.Config})
	if err != nil || running.Version == next.Version {
		return findings, err
	}

	asCilium := *s
	asCilium.Component, asCilium.Last, asCilium.Planned = cluster.Cilium, cluster.Record{}, map[cluster.Component]version.Version{cluster.Kubernetes: kubernetes}
	versions, err := asCilium.VersionFindings(ctx, map[string]version.Version{"": running.Version}, next.Version)
	return slices.Concat(guard.InlineCilium(running.Version, next.Version, versions), findings), err
}
