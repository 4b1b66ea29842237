package cluster

import (
	"strings"

	"github.com/hop-cluster/hop/internal/model/version"
)

// HopState is how a hop stands. Guards, holds, `hop status` and routes all go by it.
type HopState int

// The states.
const (
	NoHop HopState = iota
	// Paused has stopped between two steps, with nothing wrong.
	Paused
	// Killed has a run that died, Interrupted one that got Ctrl-C, and Failed one that met an error.
	Killed
	Interrupted
	Failed
	// OnTrial is complete, and has left the component where it can still be taken back.
	OnTrial
	Completed
)

// String is the state as the history stores it. A hop that looks killed may be running.
func (s HopState) String() string {
	return [...]string{"none", "paused", "unfinished", Interruption, "failed", "on trial", "completed"}[s]
}

// Interruption begins the stored message of a hop that Ctrl-C has stopped.
const Interruption = "interrupted"

// State names the state of the hop as the next run will find it. Only the lock can tell whether a run that looks killed
// is in fact alive.
func (r Record) State() HopState {
	switch {
	case r.Phase == "":
		return NoHop
	case r.Phase == PhaseCompleted && r.Trial != "":
		return OnTrial
	case r.Phase == PhaseCompleted:
		return Completed
	case r.Paused != "":
		return Paused
	case r.Phase != PhaseFailed:
		return Killed
	case strings.HasPrefix(r.Message, Interruption):
		return Interrupted
	}
	return Failed
}

// Allowed is what a state lets the next update do.
type Allowed struct {
	// Resume is true if the hop is unfinished, so that an update with its target goes on.
	Resume bool
	// IgnoreWindow lets an update finish an open step, or undo the hop, while the window is closed.
	IgnoreWindow bool
	// RollBackUnconfirmed lets the stack that made the hop undo it without a waiver.
	RollBackUnconfirmed bool
	// PruneBackup is true once the hop's first backup may go.
	PruneBackup bool
}

var allowed = map[HopState]Allowed{
	NoHop:       {PruneBackup: true},
	Paused:      {Resume: true},
	Killed:      {Resume: true, IgnoreWindow: true, RollBackUnconfirmed: true},
	Interrupted: {Resume: true, IgnoreWindow: true, RollBackUnconfirmed: true},
	Failed:      {Resume: true, IgnoreWindow: true, RollBackUnconfirmed: true},
	OnTrial:     {RollBackUnconfirmed: true},
	Completed:   {PruneBackup: true},
}

// Allows is what the hop's state allows. A trial can be taken back also while its hop is paused.
func (r Record) Allows() Allowed {
	a := allowed[r.State()]
	if from, err := version.Parse(r.Trial); err == nil {
		to, _ := version.Parse(r.To)
		a.RollBackUnconfirmed = a.RollBackUnconfirmed || from.Line().Less(to.Line())
	}
	return a
}

// Unfinished reports whether the hop began and was not seen through.
func (r Record) Unfinished() bool { return r.Allows().Resume }

// Restore is the component in the summary that a restore leaves. It stays until the next hop.
const Restore Component = "restore"

// Summary is the latest run of any hop, as a person reads it in the progress record.
type Summary struct {
	Component       Component
	Phase           Phase
	Current, Target string
	Message         string
	// Requester is who started the run. 0.2.0 and earlier leave it empty.
	Requester string
}

// Attempt is the latest run, if that has not come as far as its first change. Such a run has only the summary.
func (c *Cluster) Attempt() (attempt Record, found bool) {
	s := c.Summary
	for _, record := range c.Progress {
		if record.Phase == s.Phase && record.To == s.Target && record.Message == s.Message {
			return Record{}, false
		}
	}
	return Record{Phase: s.Phase, From: s.Current, To: s.Target, Message: s.Message}, s.Phase == PhasePending || s.Phase == PhaseFailed
}
