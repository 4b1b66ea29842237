// Package plan is what a kind of hop tells the runner: how its component stands, and the steps that it would take.
//
// Preview, update and resume share that one plan, because resuming is planning again.
package plan

import (
	"context"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Hop is a target for one component. No method changes anything.
type Hop interface {
	Subject(*catalog.Catalog) cluster.Subject
	// Status compares the cluster with the target. It never judges.
	Status(ctx context.Context, s *session.Observation) (Status, error)
	// Plan says how to get there, and what speaks against it. It is called when Status has something pending, or
	// the last hop is unfinished; the plan must then cope with having nothing left to change.
	Plan(ctx context.Context, s *session.Observation) (*Plan, error)
}

// Particular is a Hop that only one distribution has.
type Particular interface {
	// Distribution is that one's name, and Inputs names what asks for the hop.
	Distribution() (name, inputs string)
}

// Status is where a component stands.
type Status struct {
	// Current is the lowest version observed. A machine config has none.
	Current version.Version
	// Emulated is the minor that Kubernetes behaves as while a trial is open, and otherwise empty.
	Emulated string
	// Nodes says what each node runs, by name.
	Nodes map[string]string
	// Pending says, a short phrase each, what is not at the target. When it is empty there is no hop to make.
	Pending []string
	// LeftOut names the nodes that are not at the target, and that the rollout does not cover.
	LeftOut []string
	// Notes are warnings that hold even when there is no hop to make.
	Notes []string
	// UnknownNodes is the error of inputs that name no node of the cluster. It stops a hop, but not a refresh: the inputs
	// in the state may be older than a node's leaving.
	UnknownNodes error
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

	// Saves are files to add to the backup, by relative path.
	Saves map[string][]byte
	// Notes go into the record before the first change, for a run that resumes this hop.
	Notes map[string]string

	// Prepare, if set, runs before the backup. It may pull images, and changes nothing that runs.
	Prepare Action
	Steps   []Step
	// DescribeFailure, if set, says in a sentence how a failed step leaves the cluster.
	DescribeFailure func() string
	Rollback        Rollback
	// Trial is the version to which the component can be taken back for as long as it is on trial. EndsTrial says that
	// this hop closes the trial.
	Trial     string
	EndsTrial bool
}

// Rollback is what a failed run and RECOVERY.md may advise. Where it is zero, setting From again takes the hop back.
type Rollback struct {
	// Irreversible says in a sentence from when on, and why, hop refuses From.
	Irreversible string
	// Requires says in a sentence what hop needs in order to take From, where that may be lacking.
	Requires string
	// Revert is what must be done in Git beside setting From, as the start of a command.
	Revert string
	// Possible, if set, reports whether setting From would do now, in spite of those three.
	Possible func(ctx context.Context, now *session.Observation) bool
	// Command takes the hop back without hop.
	Command string
	// ByHand holds the commands that take each node back without hop, by its address.
	ByHand map[string][]string
	// MovesEtcd says that a control plane must not go back without hop.
	MovesEtcd bool
}

// Disrupts lists, in order, the nodes that steps still to be taken disrupt at least so much.
func (p *Plan) Disrupts(least Disruption) []cluster.Node {
	return p.nodes(func(step Step) bool { return step.Disruption >= least })
}

func (p *Plan) nodes(matches func(Step) bool) (nodes []cluster.Node) {
	listed := map[string]bool{}
	for _, step := range p.Steps {
		if matches(step) && !listed[step.Node.Address] && (step.Done == nil || !step.Done(step.Node)) {
			listed[step.Node.Address] = true
			nodes = append(nodes, step.Node)
		}
	}
	return nodes
}

// StopsEtcd lists, in order, the control planes whose etcd member a step still to be taken stops.
func (p *Plan) StopsEtcd() []cluster.Node {
	return p.nodes(func(step Step) bool { return step.Node.ControlPlane && (step.StopsEtcd || step.Disruption == Reboot) })
}
