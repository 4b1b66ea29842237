package charthop

import (
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Rendered is a Cilium that a pull request has as plain manifests. hop only previews it.
type Rendered struct {
	// Objects are the agents' DaemonSet and their config.
	Objects diff.Objects
}

var _ plan.Hop = Rendered{}

// Subject is Cilium.
func (Rendered) Subject(cat *catalog.Catalog) cluster.Subject { return Hop{}.Subject(cat) }

// pairings gives Cilium as it runs, and as the objects would leave it. The first has no agent where none runs.
func (r Rendered) pairings(ctx context.Context, s *session.Observation) (running, next guard.CiliumPairing, err error) {
	workloads, err := Hop{}.lookalikes(ctx, s)
	for id, agent := range workloads {
		if id.Kind != "DaemonSet" || id.Name != agentName {
			continue
		}
		config, err := s.Kube.Core.CoreV1().ConfigMaps(id.Namespace).Get(ctx, ciliumConfig, metav1.GetOptions{})
		if err != nil {
			return running, next, fmt.Errorf("reading Cilium's config: %w", err)
		}
		running = guard.CiliumPairing{Version: imageVersion(chart.PodSpec(agent)), Config: config.Data, Agent: chart.PodSpec(agent)}
	}
	next = running
	for id, object := range r.Objects {
		if id.IsWorkload() {
			next.Version, next.Agent = imageVersion(chart.PodSpec(object)), chart.PodSpec(object)
		} else {
			next.Config = data(object)
		}
	}
	return running, next, err
}

// Status goes by the agents' version and their config.
func (r Rendered) Status(ctx context.Context, s *session.Observation) (plan.Status, error) {
	running, next, err := r.pairings(ctx, s)
	status := plan.Status{Current: running.Version}
	if running.Config != nil && (running.Version != next.Version || !maps.Equal(running.Config, next.Config)) {
		status.Pending = []string{"a file changes Cilium's manifests"}
	}
	return status, err
}

// Plan runs the guards that need no chart.
func (r Rendered) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	running, next, err := r.pairings(ctx, s)
	if err != nil {
		return nil, err
	}
	p := &plan.Plan{
		From: running.Version.String(), To: next.Version.String(), Summary: "rendered manifests",
		Rows: []report.Row{{Label: "diff", Text: "none: hop judges the agents' version and " + ciliumConfig}},
	}
	if p.Findings, err = versions.Findings(ctx, s, map[string]version.Version{"": running.Version}, next.Version); err != nil {
		return nil, err
	}
	findings, err := evaluatePairing(ctx, s, running, next, guard.DatapathHop{Before: running.Config, After: next.Config, Stored: running.Config})
	p.Findings = append(p.Findings, findings...)
	return p, err
}
