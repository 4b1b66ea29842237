package compat

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// gap counts the minors by which Kubernetes lies above a range, or, when negative, below it.
func gap(window catalog.Range, kubernetes version.Version) int {
	switch line := kubernetes.Line(); {
	case window.IsZero() || kubernetes.IsZero() || window.Contains(line):
		return 0
	case line.Less(window.Min):
		return -max(1, window.Min.Minor-line.Minor)
	default:
		return max(1, line.Minor-window.Max.Minor)
	}
}

// widens also holds for a gap that opens, or that moves to the range's other side.
func widens(before, after int) bool { return after > max(before, 0) || after < min(before, 0) }

// pairing is Talos or an add-on beside Kubernetes.
type pairing struct {
	version, kubernetes version.Version
}

// shift is how a hop changes a pairing. One of the two versions stays.
type shift struct {
	cat       *catalog.Catalog
	component cluster.Component
	entry     catalog.Component
	was, will pairing
}

func (s shift) gap(p pairing) int { return gap(s.entry.Traits(p.version).Kubernetes, p.kubernetes) }

func (s shift) widens() bool { return widens(s.gap(s.was), s.gap(s.will)) }

func (s shift) movesKubernetes() bool { return s.was.kubernetes != s.will.kubernetes }

func (s shift) name(v version.Version) string { return Name(s.cat, s.component, v) }

// windows judges every pairing that the hop bears on: all of them for Kubernetes, else the component's own.
func (j evaluation) windows() []guard.Finding {
	if j.Component != cluster.Kubernetes {
		return j.ownWindow()
	}
	var findings []guard.Finding
	for _, component := range slices.Sorted(maps.Keys(j.State)) {
		entry := j.cat.Components[component]
		if component == cluster.Kubernetes || len(entry.Releases) == 0 {
			continue
		}
		s := shift{j.cat, component, entry, pairing{j.State[component], j.lowest}, pairing{j.State[component], j.Target}}
		var found []guard.Finding
		if _, known := entry.Releases[s.will.version.Line()]; known {
			found = s.judge()
		} else if j.changesMinor() {
			found = []guard.Finding{s.unknownRange()}
		}
		for _, finding := range found {
			finding.Cause = component
			findings = append(findings, finding)
		}
	}
	return findings
}

func (j evaluation) ownWindow() []guard.Finding {
	oldest, installed := j.State[cluster.Kubernetes]
	if _, known := j.entry.Releases[j.Target.Line()]; !installed || !known {
		return nil
	}
	if oldest.IsZero() {
		return []guard.Finding{{
			Guard: guard.UnknownVersion, Level: guard.Block, Subject: string(cluster.Kubernetes),
			Seen: fmt.Sprintf("Its version cannot be read, so whether %s takes it cannot be judged.", j.name(j.Target)),
			Next: "Check that the control plane and the kubelets are up.",
		}}
	}
	// The oldest process may fall below the range, and after an unfinished Kubernetes hop the newest may rise above it.
	// Likewise a hop up starts from the lowest subject, and a hop down from the highest.
	shifts := []shift{
		{j.cat, j.Component, j.entry, pairing{j.lowest, oldest}, pairing{j.Target, oldest}},
		{j.cat, j.Component, j.entry, pairing{j.highest, cmp.Or(j.NewestKubernetes, oldest)}, pairing{j.Target, cmp.Or(j.NewestKubernetes, oldest)}},
	}
	if !shifts[0].widens() && shifts[1].widens() {
		return shifts[1].judge()
	}
	return shifts[0].judge()
}

func (s shift) judge() []guard.Finding {
	if s.component == cluster.Talos {
		return s.talosWindow()
	}
	return s.addonWindow()
}

func (s shift) talosWindow() []guard.Finding {
	width := s.gap(s.will)
	if width == 0 {
		return nil
	}
	window := s.entry.Traits(s.will.version).Kubernetes
	finding := guard.Finding{
		Guard: guard.TalosWindow, Level: guard.Refuse, Gap: max(width, -width),
		Seen: fmt.Sprintf("%s supports Kubernetes %s, not %s.", s.name(s.will.version), window, s.will.kubernetes.Line()),
	}
	closer, closable := s.closer()
	switch {
	case width < 0:
		finding.Next = fmt.Sprintf("Bring Kubernetes to %s first; `hop route` gives the order.", window.Min)
	case !closable:
		finding.Next = fmt.Sprintf("The catalog knows no Talos that does. Stay on Kubernetes %s; when there is one, %s.", window.Max, describeInOverlay)
	case s.movesKubernetes():
		finding.Next = fmt.Sprintf("Bring every node to %s first; `hop route` gives the order.", s.name(closer))
	default:
		finding.Next = fmt.Sprintf("Set Talos %s or later.", closer.Line())
	}
	if !s.widens() {
		finding.Level, finding.Next = guard.Warn, notWidened
	}
	return []guard.Finding{finding}
}

const notWidened = "The gap is there already, and this hop does not widen it."

func (s shift) addonWindow() []guard.Finding {
	traits, width := s.entry.Traits(s.will.version), s.gap(s.will)
	finding := guard.Finding{Guard: guard.AddonWindow, Level: guard.Warn, Subject: string(s.component), Gap: max(width, -width)}

	if !s.runs(s.will) && (s.runs(s.was) || s.widens()) {
		finding.Level = guard.Refuse
		finding.Seen = fmt.Sprintf("%s needs Kubernetes %s or later, and does not run on %s.",
			s.name(s.will.version), traits.MinKubernetes, s.will.kubernetes.Line())
		finding.Next = s.remedy()
		return []guard.Finding{finding}
	}
	if width == 0 {
		return nil
	}
	finding.Seen = fmt.Sprintf("%s is tested on Kubernetes %s, not on %s.", s.name(s.will.version), traits.Kubernetes, s.will.kubernetes.Line())
	if !s.widens() {
		finding.Next = notWidened
		if closer, closable := s.closer(); closable {
			finding.Next += fmt.Sprintf(" %s closes it.", s.name(closer))
		}
		return []guard.Finding{finding}
	}
	finding.Next = s.remedy()
	if _, closable := s.closer(); closable || s.entry.Critical || s.narrows() {
		finding.Level, finding.NeedsCheck = guard.Block, !s.entry.Gated
	}
	return []guard.Finding{finding}
}

// narrows reports whether a later release comes closer to the coming Kubernetes. Being further behind must never be
// the easier way past this rule.
func (s shift) narrows() bool {
	return s.gap(s.will) > 0 && slices.ContainsFunc(Stops(s.entry), func(v version.Version) bool {
		gap := s.gap(pairing{v, s.will.kubernetes})
		return s.will.version.Less(v) && 0 <= gap && gap < s.gap(s.will)
	})
}

func (s shift) runs(p pairing) bool {
	return !p.kubernetes.Line().Less(s.entry.Traits(p.version).MinKubernetes)
}

// closer is a release whose range has the coming Kubernetes. Where the component's own hop overshoots, it is the
// furthest short of the target. Otherwise it is the nearest ahead, if possible one that also takes the present Kubernetes.
func (s shift) closer() (version.Version, bool) {
	closers := slices.DeleteFunc(Stops(s.entry), func(v version.Version) bool {
		return v.Less(s.was.version) && v.Less(s.will.version) || s.gap(pairing{v, s.will.kubernetes}) != 0
	})
	overshoots := s.gap(s.will) < 0
	if overshoots {
		closers = slices.DeleteFunc(closers, s.will.version.Less)
	}
	switch {
	case len(closers) == 0:
		return version.Version{}, false
	case overshoots:
		return closers[len(closers)-1], true
	}
	return closers[max(0, slices.IndexFunc(closers, s.bridges))], true
}

func (s shift) bridges(v version.Version) bool { return s.gap(pairing{v, s.was.kubernetes}) == 0 }

func (s shift) remedy() string {
	closer, closable := s.closer()
	coming := s.will.kubernetes.Line()
	switch {
	case !s.movesKubernetes() && closable && closer != s.was.version:
		return fmt.Sprintf("Set %s, which is tested on %s; `hop route` gives the order from there.", s.name(closer), coming)
	case !s.movesKubernetes() && s.gap(s.will) < 0:
		return fmt.Sprintf("Bring Kubernetes to %s first; `hop route` gives the order.", s.entry.Traits(s.will.version).Kubernetes.Min)
	case !s.movesKubernetes() && closable:
		return fmt.Sprintf("Stay on %s, which is tested on %s.", s.name(closer), coming)
	case !closable && s.narrows():
		return fmt.Sprintf("No release that the catalog knows is tested on %s, but newer ones come closer. Bring it to the newest first.", coming)
	case !closable:
		return fmt.Sprintf("No release that the catalog knows is tested on %s. When there is one, %s.", coming, describeInOverlay)
	case s.bridges(closer):
		return fmt.Sprintf("Go to %s first, which is tested on both %s and %s.", s.name(closer), s.was.kubernetes.Line(), coming)
	}
	return fmt.Sprintf("%s closes the gap, but is not tested on %s; `hop route` gives the order.", s.name(closer), s.was.kubernetes.Line())
}

// unknownRange is for a minor hop of Kubernetes beside a component whose range is not known.
func (s shift) unknownRange() guard.Finding {
	finding := guard.Finding{
		Guard: guard.AddonWindow, Level: guard.Warn, Subject: string(s.component),
		Seen: fmt.Sprintf("The catalog does not know %s %s, so whether it works on Kubernetes %s cannot be judged.",
			s.cat.Title(s.component), s.will.version.Line(), s.will.kubernetes.Line()),
		Next: "Look up its range, and " + describeInOverlay + ".",
	}
	if s.will.version.IsZero() {
		finding.Seen = fmt.Sprintf("The running version of %s cannot be read, so whether it works on Kubernetes %s cannot be judged.",
			s.cat.Title(s.component), s.will.kubernetes.Line())
		finding.Next = "Look up its version and its range."
	}
	switch {
	case s.component == cluster.Talos:
		finding.Guard, finding.Level = guard.UnknownVersion, guard.Block
	case s.entry.Critical, s.outdated():
		finding.Level, finding.NeedsCheck = guard.Block, !s.entry.Gated
	}
	return finding
}

// outdated reports whether the component is older than the catalog's oldest release, and even that one falls short.
func (s shift) outdated() bool {
	oldest := s.entry.Lines()[0]
	return !s.will.version.IsZero() && s.will.version.Line().Less(oldest) && gap(s.entry.Releases[oldest].Kubernetes, s.will.kubernetes) > 0
}
