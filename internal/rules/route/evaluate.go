package route

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Evaluate runs the guards that go by version numbers alone, and advises a route where a target is too far for one hop.
func Evaluate(cat *catalog.Catalog, hop compat.Hop) []guard.Finding {
	findings := compat.Evaluate(cat, hop)
	for i, finding := range findings {
		if finding.Guard == guard.MinorSkip {
			findings[i].Next = versionDetour(cat, hop, finding.Next)
		}
	}
	return findings
}

// versionDetour plans the way to a target that is too far for one hop, from the subject that is furthest from it.
func versionDetour(cat *catalog.Catalog, hop compat.Hop, fallback string) string {
	lowest, highest := hop.State[hop.Component], hop.State[hop.Component]
	if running := slices.Collect(maps.Values(hop.Running)); len(running) > 0 {
		lowest, highest = version.Lowest(running...), slices.MaxFunc(running, version.Version.Compare)
	}
	from := compat.State{}
	maps.Copy(from, hop.State)
	from[hop.Component] = lowest
	if hop.Target.Less(lowest) || compat.Adjacent(cat.Components[hop.Component], lowest.Line(), hop.Target.Line()) {
		from[hop.Component] = highest
	}

	r, err := Plan(cat, from, compat.State{hop.Component: hop.Target})
	if err != nil || len(r) == 0 {
		return versionNoDetour(fallback, err)
	}
	next := Detour(r, hop.Component, from)
	if hop.Component == cluster.Talos && lowest.Less(r[0].To) && r[0].To.Less(highest) {
		next += fmt.Sprintf("\nSome nodes run %s already: list those that are behind in rollout.only until they have caught up.", highest.Tag())
	}
	return next
}

// versionNoDetour says what forbids the route, since a refusal must not send the operator down a dead end.
func versionNoDetour(fallback string, err error) string {
	if err == nil {
		return fallback
	}
	reason := err.Error()
	return fallback + "\n" + strings.ToUpper(reason[:1]) + strings.TrimSuffix(reason[1:], ".") + "."
}
