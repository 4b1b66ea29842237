package command

import (
	"context"
	"fmt"
	"maps"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

// position is where a cluster stands.
type position struct {
	// lowest and highest differ in the middle of a hop, and where a node is late.
	lowest, highest compat.State
	progress        cluster.Progress
	onTrial         bool
	// owners names the GitOps controller of each add-on that has one.
	owners map[cluster.Component]string
}

// locate needs every node: one that is silent may run anything.
func locate(ctx context.Context, conn *session.Session, c *cluster.Cluster, workloads *cluster.Workloads) (position, error) {
	for _, node := range c.Nodes {
		if node.Unreachable != "" {
			return position{}, fmt.Errorf("%s does not answer, so its version is not known: %s; try again once it is back", node.Name, node.Unreachable)
		}
	}
	return positionOf(ctx, conn, c, workloads)
}

// positionOf goes by the nodes that answer.
func positionOf(ctx context.Context, conn *session.Session, c *cluster.Cluster, workloads *cluster.Workloads) (position, error) {
	owners, err := versions.Owners(ctx, conn, workloads)
	p := position{lowest: compat.Detect(conn.Catalog, c, workloads), progress: c.Progress, onTrial: !c.Trial().IsZero(), owners: owners}
	p.highest = maps.Clone(p.lowest)
	for _, component := range []cluster.Component{cluster.Talos, cluster.Kubernetes} {
		if highest := c.Highest(component); !highest.IsZero() {
			p.highest[component] = highest
		}
	}
	return p, err
}

// owed is the version at which a half-finished hop of the component must end before another can begin.
// A hop that failed and left nothing behind is owed nothing: the operator may well have another target by now.
func (p position) owed(component cluster.Component) (version.Version, bool) {
	lowest, highest, record := p.lowest[component], p.highest[component], p.progress[component]
	to := record.Destination(lowest, highest)
	return to, lowest != highest || record.Unfinished() && record.To == component.Spell(to)
}
