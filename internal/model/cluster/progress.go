package cluster

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Phase is how far a hop has come.
type Phase string

// The phases of a hop. Nothing has changed yet while it is pending.
const (
	PhasePending   Phase = "Pending"
	PhaseRunning   Phase = "Running"
	PhaseCompleted Phase = "Completed"
	PhaseFailed    Phase = "Failed"
)

// Progress holds the latest hop of each component that got as far as its first change.
// A further release of the same chart has a longer key, which RecordOf finds.
type Progress map[Component]Record

// Subject is what a hop changes.
type Subject struct {
	Component Component
	// Namespace and Release name a chart's release. The namespace may be left open.
	Namespace, Release string
}

// Owner is how a record names the subject's release, or is empty.
func (s Subject) Owner() string { return strings.TrimPrefix(s.Namespace+"/"+s.Release, "/") }

func (s Subject) is(owner string) bool {
	namespace, release := path.Split(owner)
	return release == s.Release && (namespace == "" || s.Namespace == "" || namespace == s.Namespace+"/")
}

// ReleaseNote begins the key of a chart hop's notes, and its release ends it.
const ReleaseNote = "release "

// owner is empty for a completed record of 0.1.0, which any release may take for its own.
func (r Record) owner() string {
	for key := range r.Notes {
		if release, found := strings.CutPrefix(key, ReleaseNote); found && r.Release == "" {
			return release
		}
	}
	return r.Release
}

// RecordOf finds a subject's record, and the key under which to store its next one.
func (p Progress) RecordOf(s Subject) (key Component, last Record) {
	if s.Release == "" {
		return s.Component, p[s.Component]
	}
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if s.is(p[key].owner()) {
			return key, p[key]
		}
	}
	// 0.1.0 went by the release's name where only an overlay knew the chart.
	for _, key := range []Component{s.Component, Component(s.Release)} {
		if last, there := p[key]; there && last.owner() == "" {
			return key, last
		}
	}
	if _, taken := p[s.Component]; taken {
		return s.Component + Component("."+strings.ReplaceAll(s.Owner(), "/", ".")), Record{}
	}
	return s.Component, Record{}
}

// Record is what no node can tell about a hop. It is stored in the cluster, so fields may be added but never changed.
type Record struct {
	Phase Phase `json:"phase"`
	// Release is the Helm release, for a chart.
	Release string `json:"release,omitempty"`
	// From and To are versions as the component spells them, or digests for a machine config.
	From string `json:"from"`
	To   string `json:"to"`
	// Digest tells apart hops to one version: a new schematic, or new values.
	Digest string `json:"digest,omitempty"`
	// IsRollback marks a hop that undoes the one before it.
	IsRollback bool `json:"wayBack,omitempty"`
	// UndoesFailure marks one that undoes a hop which had failed, and that therefore keeps to no window.
	UndoesFailure bool `json:"undoesFailure,omitempty"`
	// Requesters are those who have had a run of it. 0.2.0 and earlier name none.
	Requesters []string  `json:"requesters,omitempty"`
	Message    string    `json:"message,omitempty"`
	Started    time.Time `json:"started"`
	// Backup is the folder of the hop's first backup, on the machine that made it.
	Backup string `json:"backup,omitempty"`
	// Trial is the version that Kubernetes emulates, from the hop that opens a trial until the end of the one that closes it.
	Trial string `json:"trial,omitempty"`
	// Baseline names what was unhealthy before the hop began, so that a resumed run does not excuse the hop's own damage.
	Baseline []string `json:"baseline,omitempty"`
	// LeftOut names the nodes that a completed hop did not bring to its target, because the rollout left them out.
	LeftOut []string `json:"leftOut,omitempty"`
	// Steps are the changes under way, by node address.
	Steps map[string]Step `json:"steps,omitempty"`
	// Notes are for the kind of hop to fill, such as the Helm revision that it started from.
	Notes map[string]string `json:"notes,omitempty"`
	// Paused is why a hop waits for the next update. Its phase is then still Running.
	Paused string `json:"paused,omitempty"`
	RunState
	Account
}

// Destination is the version that a stack must name to adopt a component whose nodes run from lowest to highest.
// Any other would turn a half-finished hop around. A hop that failed and left nothing behind counts for nothing.
func (r Record) Destination(lowest, highest version.Version) version.Version {
	if to, err := version.Parse(r.To); err == nil && to == lowest && (r.Unfinished() || len(r.LeftOut) > 0) {
		return lowest
	}
	return highest
}

// UndoneBy reports whether a hop to this target undoes the recorded one, or goes on undoing the one before it.
// Going forward again after a rollback is an ordinary hop.
func (r Record) UndoneBy(to string) bool {
	if r.IsRollback {
		return r.To == to && (r.Unfinished() || len(r.LeftOut) > 0)
	}
	return r.From == to && r.To != to
}

// Action is a change to a node whose outcome a crash can hide.
type Action string

// The actions that are written down before they are taken.
const (
	Install  Action = "install"
	Reboot   Action = "reboot"
	Rollback Action = "rollback"
)

// Step is an action on one node, and the boot in which it was taken.
type Step struct {
	Node   string `json:"node"`
	Action Action `json:"step"`
	BootID string `json:"bootId"`
	Image  string `json:"image,omitempty"`
}

// OpenNote marks a node from before its beforeNode hooks until its afterNode hooks have passed. Those may have to undo
// what the first did.
func OpenNote(node Node) string { return "afterNode " + node.Address }

// IsOpen reports whether a step on the node began, and was not seen to its end.
func (r Record) IsOpen(node Node) bool {
	_, rebooted := r.Steps[node.Address]
	return rebooted || r.Notes[OpenNote(node)] != ""
}
