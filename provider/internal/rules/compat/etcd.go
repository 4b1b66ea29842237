package compat

import (
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/version"
)

// etcd judges a Talos hop that takes etcd across a minor.
func (j judge) etcd() []Objection {
	coming := j.entry.Traits(j.Target).Etcd
	if j.Component != cluster.Talos || j.EtcdPinned || coming.IsZero() {
		return nil
	}
	var reported []version.Version
	for _, member := range j.Etcd.Members {
		reported = append(reported, member.Version)
	}
	oldest := version.Lowest(reported...)
	if oldest.IsZero() {
		// No member says, so assume the worse of what the nodes' Talos versions bring.
		if oldest = j.entry.Traits(j.highest).Etcd; !coming.Line().Less(oldest.Line()) {
			oldest = j.entry.Traits(j.lowest).Etcd
		}
	}
	switch stored := j.storageVersion(oldest); {
	case coming.Line().Less(stored):
		return []Objection{j.etcdDown(stored, coming)}
	case !oldest.IsZero() && oldest.Line().Less(coming.Line()):
		return []Objection{j.etcdUp(oldest, coming)}
	}
	return nil
}

// storageVersion is the format of etcd's data. It moves once the last member has the new minor.
func (j judge) storageVersion(oldest version.Version) version.Line {
	var stored []version.Line
	for _, member := range j.Etcd.Members {
		if member.StorageVersion != (version.Line{}) {
			stored = append(stored, member.StorageVersion)
		}
	}
	if len(stored) == 0 {
		return oldest.Line()
	}
	return slices.MaxFunc(stored, version.Line.Compare)
}

func (j judge) etcdUp(oldest, coming version.Version) Objection {
	from := j.cat.Etcd[coming.Line()].From
	if !oldest.Less(from) {
		return Objection{
			Rule: EtcdOneWay, Level: Warn,
			Seen: fmt.Sprintf("etcd %s -> %s: once every control plane has moved, Talos %s is reachable only from the snapshot.",
				oldest.Line(), coming.Line(), j.lowest.Line()),
		}
	}
	objection := Objection{
		Rule: EtcdOneWay, Level: Block,
		Seen: fmt.Sprintf("etcd %s -> %s is one way, and etcd asks for %s or later to start from.", oldest, coming, from),
		Next: fmt.Sprintf("Bring etcd to %s first.", from),
	}
	patch := Newest(j.entry, j.lowest.Line())
	if etcd := j.entry.Traits(patch).Etcd; !etcd.Less(from) && j.lowest.Less(patch) && !j.begun() {
		objection.Next = fmt.Sprintf("Go to %s first, which has etcd %s.", j.name(patch), etcd)
	}
	return objection
}

func (j judge) etcdDown(stored version.Line, coming version.Version) Objection {
	return Objection{
		Rule: EtcdOneWay, Level: Refuse,
		Seen: fmt.Sprintf("etcd's data is in the format of %s, which etcd %s of %s cannot read.", stored, coming, j.name(j.Target)),
		Next: "Only the snapshot from before the upgrade leads back, and all that was written since is lost.\n" +
			"That hop's backup folder has these commands filled in, and says what they erase:\n" +
			"  talosctl -n NODE rollback   # every node\n" +
			"  talosctl -n NODE reset --graceful=false --reboot --system-labels-to-wipe EPHEMERAL   # every control plane\n" +
			"  talosctl -n NODE bootstrap --recover-from SNAPSHOT   # one control plane",
	}
}
