// Package compat holds the version rules. The guards report what they say, and the route planner steers by them,
// so a planned hop meets no finding that the plan did not name.
//
// The rules judge the hop and not the cluster's past: a gap that was there before, and is no wider after, only warns.
package compat

import (
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// State is the lowest version that runs of each component. One that is not installed has no entry.
// One that is installed, but whose version cannot be read, has the zero Version.
type State = map[cluster.Component]version.Version

// Hop is one component's change of version.
type Hop struct {
	Component cluster.Component
	// Running is the version on each subject: a node, or a process on a node. When empty, State stands in.
	Running map[string]version.Version
	Target  version.Version
	// CameFrom is where the component's last hop started. Going there is the way back.
	CameFrom version.Version
	State    State
	// NewestKubernetes is the highest version among Kubernetes's processes, where that is not the one in State.
	NewestKubernetes version.Version
	// Etcd is what the members report. Without it, the catalog says which etcd each Talos runs.
	Etcd cluster.Etcd
	// EtcdPinned is true when the machine configs name the etcd image, which then does not follow the OS.
	EtcdPinned bool
	// Nodes settle the conditions on extensions and machine configs. A hop that is judged by versions alone has none.
	Nodes []cluster.Node
}

// Evaluate applies every rule. It has nothing to say about a component that the catalog has never heard of,
// but that its version should not fall by surprise.
func Evaluate(cat *catalog.Catalog, hop Hop) []guard.Finding {
	j := newEvaluation(cat, hop)
	if hop.Target.IsZero() {
		return []guard.Finding{{Guard: guard.UnknownVersion, Level: guard.Refuse, Seen: "The target version is not known.", Next: "Set it to a full version."}}
	}
	findings := slices.Concat(j.minorSkip(), j.downgrade())
	possible := !slices.ContainsFunc(findings, func(o guard.Finding) bool { return o.Level == guard.Refuse })
	findings = slices.Concat(findings, j.unread(), j.unknownTarget(), j.preRelease(), j.unknownRemovals(), j.knownBad(), j.windows(), j.etcd())
	if possible {
		// Advice on a hop that cannot be made would only bury the refusal.
		findings = slices.Concat(findings, j.unexpectedDowngrade(), j.latestPatchFirst(), j.notes())
	}
	return findings
}

// evaluation is a hop with what every rule needs of it.
type evaluation struct {
	Hop
	cat   *catalog.Catalog
	entry catalog.Component
	// lowest and highest are among the versions that were read. They are zero when none was.
	lowest, highest version.Version
}

func newEvaluation(cat *catalog.Catalog, hop Hop) evaluation {
	if current, installed := hop.State[hop.Component]; installed && len(hop.Running) == 0 {
		hop.Running = map[string]version.Version{"": current}
	}
	j := evaluation{Hop: hop, cat: cat, entry: cat.Components[hop.Component]}
	if read := slices.DeleteFunc(slices.Collect(maps.Values(hop.Running)), version.Version.IsZero); len(read) > 0 {
		j.lowest, j.highest = slices.MinFunc(read, version.Version.Compare), slices.MaxFunc(read, version.Version.Compare)
	}
	return j
}

// subjects lists those whose version was read and matches.
func (j evaluation) subjects(match func(version.Version) bool) []string {
	var subjects []string
	for subject, v := range j.Running {
		if !v.IsZero() && match(v) {
			subjects = append(subjects, subject)
		}
	}
	slices.Sort(subjects)
	return subjects
}

// arrived reports whether no version changes, as in a hop to new values or a new schematic.
func (j evaluation) arrived() bool { return j.lowest == j.Target && j.highest == j.Target }

// changesMinor reports whether any subject moves to another minor.
func (j evaluation) changesMinor() bool {
	return j.lowest.Line() != j.Target.Line() || j.highest.Line() != j.Target.Line()
}

// climbs reports whether any subject moves up to the target's minor.
func (j evaluation) climbs() bool { return !j.lowest.IsZero() && j.lowest.Line().Less(j.Target.Line()) }

// begun reports whether the target's minor already runs somewhere.
func (j evaluation) begun() bool { return !j.highest.Line().Less(j.Target.Line()) }
