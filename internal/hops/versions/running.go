package versions

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
)

// Running is the versions that a cluster runs, and the hops that are open on it.
type Running struct {
	// Lowest and Highest differ in the middle of a hop, in a trial, and where a node is late.
	Lowest, Highest compat.State
	Progress        cluster.Progress
	OnTrial         bool
	// ExternalEtcd is the version of an etcd that no hop moves, or zero.
	ExternalEtcd version.Version
	// Owners names the GitOps controller of each add-on that has one.
	Owners map[cluster.Component]string
	// Nodes are for the catalog's conditions on machines.
	Nodes []cluster.Node
}

// Of goes by what each kubelet last reported, where a node does not answer.
func Of(ctx context.Context, s *session.Session, c *cluster.Cluster, workloads *cluster.Workloads) (Running, error) {
	managers, err := gitops.ReadManagers(ctx, s.Kube)
	r := Running{
		Lowest: compat.Detect(s.Catalog, c, workloads), Progress: c.Progress, OnTrial: !c.Trial().IsZero(),
		Owners: compat.Owners(s.Catalog, workloads, managers.Of), Nodes: c.Nodes,
	}
	if c.Etcd.External {
		r.ExternalEtcd = c.Etcd.Oldest()
	}
	r.Highest = maps.Clone(r.Lowest)
	for _, component := range []cluster.Component{cluster.Talos, cluster.Kubernetes} {
		if highest := c.Highest(component); !highest.IsZero() {
			r.Highest[component] = highest
		}
	}
	return r, err
}

// OfAll needs every node, since one that does not answer may run anything.
func OfAll(ctx context.Context, s *session.Session, c *cluster.Cluster, workloads *cluster.Workloads) (Running, error) {
	for _, node := range c.Nodes {
		if node.Unreachable != "" {
			return Running{}, fmt.Errorf("%s does not answer, so its version is not known: %s; try again once it is back", node.Name, node.Unreachable)
		}
	}
	return Of(ctx, s, c, workloads)
}

// Destination is the version at which a half-finished hop of the component must end before another can begin.
// A hop that failed and left nothing behind need not be finished: the operator may well have another target by now.
func (r Running) Destination(component cluster.Component) (to version.Version, unfinished bool) {
	lowest, highest, record := r.Lowest[component], r.Highest[component], r.Progress[component]
	to = record.Destination(lowest, highest)
	return to, lowest != highest || record.Unfinished() && record.To == component.Spell(to)
}

// Finish lists the half-finished hops that a route to the wanted versions begins with, and gives the versions after
// them. It leaves out a hop that the operator wants undone, and a trial that the route need not touch.
func (r Running) Finish(cat *catalog.Catalog, wanted compat.State) (steps route.Route, after compat.State) {
	after = maps.Clone(r.Highest)
	for _, component := range route.InOrder(r.Lowest) {
		to, unfinished := r.Destination(component)
		if target, given := wanted[component]; !unfinished || given && target.Less(to) {
			continue
		}
		step := route.Step{Component: component, Title: cat.Title(component), From: r.Lowest[component], To: to, Why: "It was begun and not finished."}
		if step.From == to {
			step.From = r.Highest[component]
		}
		if after[component] = to; component == cluster.Kubernetes && r.Progress[component].State() == cluster.OnTrial {
			step.Why = "It is on trial, and this hop makes it final."
			if r.keepsTrial(cat, wanted) {
				continue
			}
		}
		steps = append(steps, step)
	}
	return steps, after
}

// keepsTrial reports whether the wanted versions suit both the minor that Kubernetes behaves as, and that of its binaries.
func (r Running) keepsTrial(cat *catalog.Catalog, wanted compat.State) bool {
	if _, given := wanted[cluster.Kubernetes]; given || len(wanted) == 0 {
		return false
	}
	for _, kubernetes := range []version.Version{r.Lowest[cluster.Kubernetes], r.Highest[cluster.Kubernetes]} {
		from := maps.Clone(r.Highest)
		from[cluster.Kubernetes] = kubernetes
		if planned, err := route.Plan(cat, from, wanted); err != nil || planned.Moves(cluster.Kubernetes) {
			return false
		}
	}
	return true
}

// KnownBad warns of the component's versions that run, and are broken for this cluster.
func (r Running) KnownBad(cat *catalog.Catalog, component cluster.Component) (findings []guard.Finding) {
	for _, v := range slices.Compact([]version.Version{r.Lowest[component], r.Highest[component]}) {
		findings = append(findings, compat.RunsKnownBad(cat, component, v, r.Lowest, r.Nodes)...)
	}
	return findings
}
