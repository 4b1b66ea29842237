// Package upgrade is the frame that every hop runs in: observe, judge, lock, back up, change, gate, report.
//
// Each kind of hop lives in a package below this one, and says only how it stands and what it would do.
// Preview, update and resume share that one plan, because resuming is planning again.
package upgrade

import (
	"context"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
)

// Hop is a target for one component. Neither method changes anything.
type Hop interface {
	Component() cluster.Component
	// Status compares the cluster with the target. It never judges.
	Status(ctx context.Context, s *Situation) (Status, error)
	// Plan says how to get there, and what speaks against it. It is called when Status has something pending, or
	// the last hop is unfinished; the plan must then cope with having nothing left to change.
	Plan(ctx context.Context, s *Situation) (*Plan, error)
}

// Status is where a component stands.
type Status struct {
	// Current is the lowest version observed. A machine config has none.
	Current version.Version
	// Nodes says what each node runs, by name.
	Nodes map[string]string
	// Pending says, a short phrase each, what is not at the target. When it is empty there is no hop to make.
	Pending []string
	// Notes are warnings that hold even when there is no hop to make.
	Notes []string
	// Strangers is the error of inputs that name no node of the cluster. It stops a hop, but not a refresh: the inputs
	// in the state may be older than a node's leaving.
	Strangers error
}

// Plan is one hop, judged and ready to run.
type Plan struct {
	// From and To are versions as the component spells them, or digests for a machine config.
	From, To string
	// Digest identifies a change to config, values or schematic. A waiver may name it in place of To.
	Digest string
	// Summary ends the headline, as in "7 nodes, one at a time".
	Summary string
	Rows    []report.Row
	// Detail follows the findings: a diff, say. It never holds a secret.
	Detail   string
	Findings []guard.Finding

	// Reboots and Drains list the nodes that will be rebooted, and those that will be drained, in order.
	// The frame adds the findings on quorum and on the drain.
	Reboots, Drains []cluster.Node
	// Saves are files to add to the backup, by relative path.
	Saves map[string][]byte

	// MendsFirst skips the gates before Execute, for a hop that an earlier run left in a state which only Execute can mend.
	MendsFirst bool

	// Prepare, if set, runs before the backup. It may pull images, and changes nothing that runs.
	Prepare func(ctx context.Context, run *Run) error
	// Execute makes the change and sees it running.
	Execute func(ctx context.Context, run *Run) error
}
