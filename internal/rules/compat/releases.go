package compat

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Newest is the newest known patch of a minor that is not known to be bad. It is zero for an unknown minor.
// Where the catalog names no patch it is the minor's first release.
func Newest(entry catalog.Component, line version.Line) version.Version {
	release, known := entry.Releases[line]
	if !known {
		return version.Version{}
	}
	named := append(slices.Collect(maps.Keys(release.Since)), release.Newest, version.Version{Major: line.Major, Minor: line.Minor})
	for _, bad := range release.KnownBad {
		if bad.Fix.Line() == line {
			named = append(named, bad.Fix)
		}
	}
	for _, later := range entry.Releases {
		if later.UpgradeFrom.Line() == line {
			named = append(named, later.UpgradeFrom)
		}
	}
	newest := slices.MaxFunc(named, version.Version.Compare)
	if newest.Patch == 0 && release.Newest.Pre != "" && release.Newest.Patch == 0 {
		newest = release.Newest
	}
	return goodAtOrBelow(entry, newest)
}

func goodAtOrBelow(entry catalog.Component, v version.Version) version.Version {
	for ; v.Patch >= 0; v.Patch-- {
		if _, bad := entry.Bad(v); !bad {
			return v
		}
	}
	return version.Version{}
}

// Stops lists the versions worth stopping at, from old to new: each minor's newest patch, and the last patch
// before each change to the Kubernetes versions that it takes.
func Stops(entry catalog.Component) []version.Version {
	var stops []version.Version
	for line, release := range entry.Releases {
		stops = append(stops, Newest(entry, line))
		for since, changed := range release.Since {
			if !changed.Kubernetes.IsZero() || changed.MinKubernetes != (version.Line{}) {
				stops = append(stops, goodAtOrBelow(entry, version.Version{Major: since.Major, Minor: since.Minor, Patch: since.Patch - 1}))
			}
		}
	}
	stops = slices.DeleteFunc(stops, version.Version.IsZero)
	slices.SortFunc(stops, version.Version.Compare)
	return slices.Compact(stops)
}

// unread objects to subjects that did not tell their version. On the way back they are to be expected.
func (j evaluation) unread() []guard.Finding {
	level := guard.Block
	if j.Target == j.CameFrom {
		level = guard.Warn
	}
	var findings []guard.Finding
	for _, subject := range slices.Sorted(maps.Keys(j.Running)) {
		if j.Running[subject].IsZero() {
			findings = append(findings, guard.Finding{
				Guard: guard.UnknownVersion, Level: level, Subject: subject,
				Seen: fmt.Sprintf("The running version of %s cannot be read, so the step to %s cannot be judged.",
					j.cat.Title(j.Component), j.Component.Spell(j.Target)),
				Next: "Check that it is up, and that its image is tagged with a version.",
			})
		}
	}
	return findings
}

func (j evaluation) unknownTarget() []guard.Finding {
	if _, known := j.entry.Releases[j.Target.Line()]; known || len(j.entry.Releases) == 0 || j.arrived() {
		return nil
	}
	level := guard.Block
	if !j.changesMinor() {
		level = guard.Warn
	}
	return []guard.Finding{{
		Guard: guard.UnknownVersion, Level: level,
		Seen: fmt.Sprintf("The catalog does not know %s %s. It knows %s.", j.cat.Title(j.Component), j.Target.Line(), knownLines(j.entry)),
		Next: "Check the version. If it is right, " + describeInOverlay + ".",
	}}
}

// preRelease only warns where the catalog itself names the version, or a pre-release runs already.
func (j evaluation) preRelease() []guard.Finding {
	if j.Target.Pre == "" || len(j.entry.Releases) == 0 || j.arrived() {
		return nil
	}
	level := guard.Block
	if j.entry.Releases[j.Target.Line()].Newest == j.Target || j.Target == j.CameFrom || j.lowest.Pre != "" && !j.changesMinor() {
		level = guard.Warn
	}
	return []guard.Finding{{
		Guard: guard.UnknownVersion, Level: level,
		Seen: fmt.Sprintf("%s is a pre-release. What hop knows of %s holds for its releases, and upstream promises no way on from this one.",
			j.name(j.Target), j.Target.Line()),
		Next: "Set a release.",
	}}
}

func (j evaluation) unknownRemovals() []guard.Finding {
	upTo := j.cat.Removals.UpTo
	if j.Component != cluster.Kubernetes || !j.climbs() || !upTo.Less(j.Target.Line()) {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.UnknownVersion, Level: guard.Warn, Subject: "removals",
		Seen: fmt.Sprintf("The catalog knows the removed flags, feature gates and APIs only up to Kubernetes %s, so it cannot tell what %s would reject.",
			upTo, j.Target.Line()),
		Next: "Read that release's notes. An overlay can list its removals, and then set removals.upTo.",
	}}
}

func knownLines(entry catalog.Component) catalog.Range {
	lines := entry.Lines()
	return catalog.Range{Min: lines[0], Max: lines[len(lines)-1]}
}

// notes gives those of every minor that the hop enters, since some add-ons may pass several at once.
func (j evaluation) notes() []guard.Finding {
	if !j.climbs() {
		return nil
	}
	var findings []guard.Finding
	for _, line := range j.entry.Lines() {
		if !j.lowest.Line().Less(line) || j.Target.Line().Less(line) {
			continue
		}
		notes := j.entry.Releases[line].Notes
		for _, key := range slices.Sorted(maps.Keys(notes)) {
			note := notes[key]
			finding := guard.Finding{Guard: guard.ReleaseNote, Level: guard.Warn, Seen: note.Text, Next: note.Next}
			if note.Block {
				finding.Level, finding.Subject = guard.Block, key
			}
			if j.meets(note.Condition) == met {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}
