package guard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/route"
)

// VersionHop is a change of version, and the cluster around it.
type VersionHop = compat.Hop

// Versions runs the guards that judge by version numbers alone. The rules are those that the route planner follows.
func Versions(cat *catalog.Catalog, hop VersionHop) []Finding {
	var findings []Finding
	for _, objection := range compat.Judge(cat, hop) {
		if objection.Rule == compat.MinorSkip {
			objection.Next = versionDetour(cat, hop, objection.Next)
		}
		findings = append(findings, OfObjection(objection))
	}
	return findings
}

// OfObjection is the finding that a version rule's objection becomes.
func OfObjection(o compat.Objection) Finding {
	return Finding{Guard: Name(o.Rule), Level: Level(o.Level), Subject: o.Subject, Seen: o.Seen, Next: o.Next, NeedsCheck: o.NeedsCheck}
}

// versionDetour plans the way to a target that is too far for one hop, from the subject that is furthest from it.
func versionDetour(cat *catalog.Catalog, hop VersionHop, fallback string) string {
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

	r, err := route.Plan(cat, from, compat.State{hop.Component: hop.Target})
	if err != nil || len(r) == 0 {
		return versionNoDetour(fallback, err)
	}
	next := route.Detour(r, hop.Component, from)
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

// UnreadableVersion blocks a hop that no version guard can judge, because a chart does not say what it installs.
func UnreadableVersion(release, title string) Finding {
	return Finding{
		Guard: UnknownVersion, Level: Block, Subject: release,
		Seen: fmt.Sprintf("The appVersion of its chart, or of the new one, is no version number, so hop cannot tell which %s it runs.", title),
		Next: fmt.Sprintf("Check in the upgrade notes of %s that it allows this step, on this Kubernetes.", title),
	}
}

// InexactVersion blocks a proposal whose version is a range, a digest or a substitution.
func InexactVersion(at, written, chart string) Finding {
	return Finding{
		Guard: UnknownVersion, Level: Block,
		Seen: fmt.Sprintf("%s becomes %q, which names no one version, so hop has judged only the values.", at, written),
		Next: fmt.Sprintf("Pin the version, or add the one that it will come to: --addon %s=VERSION.", chart),
	}
}
