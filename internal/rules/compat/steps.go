package compat

import (
	"fmt"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Adjacent reports whether two minors are the same or neighbours. A major's first minor follows the last
// that the catalog knows of the major before.
func Adjacent(entry catalog.Component, a, b version.Line) bool {
	if b.Less(a) {
		a, b = b, a
	}
	if a.Major == b.Major {
		return b.Minor-a.Minor <= 1
	}
	_, known := entry.Releases[a]
	_, followed := entry.Releases[version.Line{Major: a.Major, Minor: a.Minor + 1}]
	return known && !followed && b == version.Line{Major: a.Major + 1}
}

func (j evaluation) minorSkip() []guard.Finding {
	if j.lowest.IsZero() {
		return nil
	}
	// API servers stay within a minor of each other. So once the target's minor runs, whatever is further behind is a
	// kubelet or kube-proxy, which may catch up at once (version skew policy) and has no other way forward.
	catchingUp := j.Component == cluster.Kubernetes && j.begun()
	hosts := j.entry.Releases[j.Target.Line()].Hosts

	for _, from := range []version.Version{j.lowest, j.highest} {
		var seen string
		switch {
		case catchingUp && from.Less(j.Target):
			continue
		case j.entry.OneMinorAtATime && !Adjacent(j.entry, from.Line(), j.Target.Line()):
			seen = fmt.Sprintf("%s, and %s is more than one minor away. %s moves one minor at a time.",
				j.runs(from), j.Component.Spell(j.Target), j.cat.Title(j.Component))
		case !hosts.IsZero() && !hosts.Contains(from.Line()):
			seen = fmt.Sprintf("%s, and the installer of %s runs only on %s.", j.runs(from), j.Component.Spell(j.Target), hosts)
		default:
			continue
		}
		return []guard.Finding{{Guard: guard.MinorSkip, Level: guard.Refuse, Seen: seen, Next: "Set a version of the minor next to the one that runs."}}
	}
	return nil
}

func (j evaluation) downgrade() []guard.Finding {
	var limit string
	switch {
	case j.entry.NoWayBack == catalog.Minor && j.Target.Line().Less(j.highest.Line()):
		limit = "minor"
	case j.entry.NoWayBack == catalog.Patch && j.Target.Less(j.highest):
		limit = "version"
	default:
		return nil
	}
	return []guard.Finding{{
		Guard: guard.Downgrade, Level: guard.Refuse,
		Seen: fmt.Sprintf("%s, which cannot go back to an older %s such as %s: it may have stored data that the older one cannot read.",
			j.runs(j.highest), limit, j.Component.Spell(j.Target)),
		Next: fmt.Sprintf("Set %s or later. Only a restore from backup leads back.", j.Component.Spell(j.highest)),
	}}
}

func (j evaluation) unexpectedDowngrade() []guard.Finding {
	if !j.Target.Less(j.highest) || j.Target == j.CameFrom {
		return nil
	}
	next := fmt.Sprintf("If the config is stale, set %s.", j.Component.Spell(j.highest))
	if !j.CameFrom.IsZero() && j.CameFrom.Less(j.highest) {
		next += fmt.Sprintf(" To undo the last hop, set %s.", j.Component.Spell(j.CameFrom))
	}
	return []guard.Finding{{
		Guard: guard.UnexpectedDowngrade, Level: guard.Block, Next: next,
		Seen: fmt.Sprintf("%s. The target, %s, is older, and is not where the last hop came from.", j.runs(j.highest), j.Component.Spell(j.Target)),
	}}
}

// latestPatchFirst keeps quiet once the hop has begun, when a turn back to the patch would be a downgrade,
// and where the newest patch fits this Kubernetes worse than the one that runs.
func (j evaluation) latestPatchFirst() []guard.Finding {
	newest := Newest(j.entry, j.lowest.Line())
	if !j.climbs() || j.begun() || !j.lowest.Less(newest) {
		return nil
	}
	if from := j.entry.Releases[j.Target.Line()].UpgradeFrom; j.lowest.Less(from) {
		return []guard.Finding{{
			Guard: guard.LatestPatchFirst, Level: guard.Block,
			Seen: fmt.Sprintf("%s. It supports the upgrade to %s only from %s on.", j.runs(j.lowest), j.Target.Line(), j.Component.Spell(from)),
			Next: fmt.Sprintf("Go to %s first.", j.Component.Spell(newest)),
		}}
	}
	if kubernetes := j.State[cluster.Kubernetes]; !kubernetes.IsZero() &&
		widens(gap(j.entry.Traits(j.lowest).Kubernetes, kubernetes), gap(j.entry.Traits(newest).Kubernetes, kubernetes)) {
		return nil
	}
	level, rule := guard.Warn, "A minor hop is safest from the newest patch"
	if j.entry.NewestPatchFirst {
		level, rule = guard.Block, "It supports a minor upgrade only from the newest patch"
	}
	return []guard.Finding{{
		Guard: guard.LatestPatchFirst, Level: level,
		Seen: fmt.Sprintf("%s. %s, which is %s.", j.runs(j.lowest), rule, j.Component.Spell(newest)),
		Next: fmt.Sprintf("Go to %s first.", j.Component.Spell(newest)),
	}}
}
