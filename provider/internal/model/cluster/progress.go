package cluster

import "time"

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
type Progress map[Component]Record

// Record is what no node can tell about a hop. It is stored in the cluster, so fields may be added but never changed.
type Record struct {
	Phase Phase `json:"phase"`
	// From and To are versions as the component spells them, or digests for a machine config.
	From string `json:"from"`
	To   string `json:"to"`
	// Digest tells apart hops to one version: a new schematic, or new values.
	Digest string `json:"digest,omitempty"`
	// WayBack marks a hop that undoes the one before it.
	WayBack bool      `json:"wayBack,omitempty"`
	Message string    `json:"message,omitempty"`
	Started time.Time `json:"started"`
	// Backup is the folder of the hop's first backup, on the machine that made it.
	Backup string `json:"backup,omitempty"`
	// Baseline names what was unhealthy before the hop began, so that a resumed run does not excuse the hop's own damage.
	Baseline []string `json:"baseline,omitempty"`
	// Steps are the changes under way, by node address.
	Steps map[string]Step `json:"steps,omitempty"`
	// Notes are for the kind of hop to fill, such as the Helm revision that it started from.
	Notes map[string]string `json:"notes,omitempty"`
}

// Unfinished reports whether the hop began and was not seen through.
func (r Record) Unfinished() bool { return r.Phase == PhaseRunning || r.Phase == PhaseFailed }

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
