package compat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// firstToDowngradeEtcd is the first Talos with the calls for it.
var firstToDowngradeEtcd = version.Line{Major: 1, Minor: 11}

const restoreInstead = "`hop restore` with the backup from before the upgrade leads back, and loses all that was written since."

// etcd judges a Talos hop that takes etcd across a minor.
func (j evaluation) etcd() []guard.Finding {
	coming := j.entry.Traits(j.Target).Etcd
	if j.Component != cluster.Talos || j.EtcdPinned || coming.IsZero() {
		return nil
	}
	oldest := j.Etcd.Oldest()
	if oldest.IsZero() {
		// No member says, so assume the worse of what the nodes' Talos versions bring.
		if oldest = j.entry.Traits(j.highest).Etcd; !coming.Line().Less(oldest.Line()) {
			oldest = j.entry.Traits(j.lowest).Etcd
		}
	}
	findings := etcdMove(j.cat, j.Etcd, j.highest, oldest, coming)
	patch := Newest(j.entry, j.lowest.Line())
	etcd := j.entry.Traits(patch).Etcd
	if len(findings) > 0 && findings[0].Level == guard.Block && !etcd.Less(j.cat.Etcd[coming.Line()].From) && j.lowest.Less(patch) && !j.begun() {
		findings[0].Next = fmt.Sprintf("Go to %s first, which has etcd %s.", j.name(patch), etcd)
	}
	return findings
}

// EtcdMove judges a change of etcd's version under one Talos.
func EtcdMove(cat *catalog.Catalog, etcd cluster.Etcd, talos, coming version.Version) []guard.Finding {
	return etcdMove(cat, etcd, talos, etcd.Oldest(), coming)
}

func etcdMove(cat *catalog.Catalog, etcd cluster.Etcd, talos, oldest, coming version.Version) []guard.Finding {
	stored := oldest.Line()
	if slices.ContainsFunc(etcd.Members, func(m cluster.Member) bool { return m.StorageVersion != version.Line{} }) {
		stored = etcd.Storage()
	}
	switch {
	case coming.IsZero() || oldest.IsZero():
	case coming.Line().Less(stored):
		return etcdDown(etcd, talos, stored, coming)
	case coming.Minor-oldest.Minor > 1:
		return []guard.Finding{{
			Guard: guard.EtcdOneWay, Level: guard.Refuse, Seen: fmt.Sprintf("etcd %s -> %s: etcd moves one minor at a time.", oldest.Line(), coming.Line()),
			Next: fmt.Sprintf("Go to etcd %d.%d first.", oldest.Major, oldest.Minor+1),
		}}
	case oldest.Line().Less(coming.Line()):
		return []guard.Finding{etcdUp(cat.Etcd[coming.Line()], oldest, coming)}
	}
	return nil
}

func etcdUp(minor catalog.EtcdMinor, oldest, coming version.Version) guard.Finding {
	from := minor.From
	if !oldest.Less(from) {
		return guard.Finding{
			Guard: guard.EtcdOneWay, Level: guard.Warn, Next: EtcdAdvice(minor, oldest),
			Seen: fmt.Sprintf("etcd %s -> %s: once every control plane has moved, go back only through hop, which downgrades etcd first. `talosctl rollback` would lose quorum.",
				oldest.Line(), coming.Line()),
		}
	}
	return guard.Finding{
		Guard: guard.EtcdOneWay, Level: guard.Block, Next: fmt.Sprintf("Bring etcd to %s first.", from),
		Seen: fmt.Sprintf("etcd %s -> %s: etcd asks for %s or later to start from.", oldest, coming, from),
	}
}

// EtcdAdvice names the patch that etcd's guide asks for before an upgrade to the minor, if an older one runs.
func EtcdAdvice(minor catalog.EtcdMinor, runs version.Version) string {
	if !runs.Less(minor.Advised) {
		return ""
	}
	return fmt.Sprintf("etcd's upgrade guide advises %s or later to start from. Go there first if you can.", minor.Advised)
}

// etcdDown objects only where Talos or etcd cannot downgrade the data.
func etcdDown(etcd cluster.Etcd, talos version.Version, stored version.Line, coming version.Version) []guard.Finding {
	refusal := guard.Finding{Guard: guard.EtcdOneWay, Level: guard.Refuse, Seen: fmt.Sprintf("etcd's data is in the format of %s, which etcd %s cannot read. ", stored, coming)}
	switch {
	case stored.Minor-coming.Minor > 1:
		refusal.Seen += "etcd goes back one minor at a time."
		refusal.Next = fmt.Sprintf("Go to etcd %d.%d first.", stored.Major, stored.Minor-1)
	case talos.Line().Less(firstToDowngradeEtcd):
		refusal.Seen += fmt.Sprintf("Talos can downgrade it only from %s on.", firstToDowngradeEtcd)
		refusal.Next = restoreInstead
	case etcd.UnhealthyMembers() != "":
		refusal.Seen += fmt.Sprintf("To downgrade it, every member must be healthy, but %s.", etcd.UnhealthyMembers())
		refusal.Next = "Repair that member, or remove it with `talosctl etcd remove-member`. Failing that, " + restoreInstead
	default:
		return nil
	}
	return []guard.Finding{refusal}
}

// ExternalEtcd names the hop that an etcd outside kubeadm's care is due for.
func ExternalEtcd(minors catalog.EtcdMinors, runs version.Version, due version.Line) (seen, next string) {
	next = "Upgrade it yourself, one member and one minor at a time."
	if step := (version.Line{Major: runs.Major, Minor: runs.Minor + 1}); runs.Less(cmp.Or(minors[step].Advised, minors[step].From)) {
		next += fmt.Sprintf(" Go to %s or a later patch first.", cmp.Or(minors[step].Advised, minors[step].From))
	}
	return fmt.Sprintf("etcd %s is external, so hop does not upgrade it. kubeadm pairs the new Kubernetes with etcd %s.", runs, due), next
}
