package plan

import (
	"context"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Step is one change, which the runner takes in this order:
//
//  1. Read the node again, and ask Done and Recheck.
//  2. Await, the beforeNode hooks, the drain, the afterDrain hooks, and 1 once more.
//  3. Fetch, Install and Apply.
//  4. Await the boot, or Verify; then the operator's checks. On a failure, save the logs, and Undo.
//  5. Commit, uncordon, the gates, the afterNode hooks.
//
// Every field is optional. No action needs to think of the lock: the clients confirm it before each change.
type Step struct {
	// Name says what changes, as in "kubelet". It is empty where that is the node as a whole.
	Name string
	// Node is zero for a change to the cluster.
	Node       cluster.Node
	Disruption Disruption
	// Hooks has the node hooks run around the step. It stays open, across runs, until they have passed.
	Hooks bool
	// StopsEtcd says that a step without a reboot restarts the node's etcd member, which etcd must be able to spare.
	StopsEtcd bool
	// Parallel lets workers take the step together, up to rollout.maxUnavailable.
	Parallel bool
	// Repairs skips the gates before a first step, which repairs what an earlier run left and they would wait for.
	Repairs bool
	// Begun says that the change is half made already, so that the step is open. One with Hooks need not say so.
	Begun bool
	// Watches says that somebody else makes the change, and that a beforeHop hook may set them off. Once those hooks
	// have run, nothing holds the step back.
	Watches bool
	// AllChecks holds the step to each of the operator's checks, and not only to those of its node.
	AllChecks bool
	// PullsAtBoot gives the node the time for a pull, on top of that for its reboot.
	PullsAtBoot bool
	// Image is what the step writes to the node's disk: in Install, or without one in Apply.
	Image string

	// Done reports whether the node has the change already. An open step then goes on at 4, and any other is skipped.
	Done func(now cluster.Node) bool
	// Recheck says why the plan no longer holds for the node.
	Recheck func(now cluster.Node) error

	// Await waits for what would otherwise hold the step up on a drained node.
	Await Action
	// RebootDue, if set, is asked after Install, which may itself have taken the node down. Without a reboot, the step goes on at 4.
	RebootDue func(context.Context, Env) (bool, error)
	// Fetch and Install are the slow parts before a reboot, which Apply then sets off.
	Fetch, Install, Apply Action
	// Booted says why what booted is not what was meant.
	Booted func(cluster.Machine) error
	// Verify waits until a change without a reboot is seen running.
	Verify Action
	Commit Action

	// CannotUndo says why Undo cannot work now, or is empty.
	CannotUndo func(context.Context, Env) string
	// Undo brings the old state back and sees it running, or else sets off the reboot into it.
	// It says what then runs, as in "it runs v1.35.2 again".
	Undo func(context.Context, Env) (restored string, err error)
	// Regressed is asked when a later step has failed. It says why this one, which passed, must be undone too.
	Regressed Action
}

// Disruption is what a step does to its node, or to the cluster.
type Disruption int

// The disruptions. Each brings the safeguards of those before it.
const (
	// None needs no safeguard but the lock.
	None Disruption = iota
	// Restart needs another API server, and the gates afterwards.
	Restart
	// Drain moves the node's pods away first.
	Drain
	// Reboot needs etcd to spare the node.
	Reboot
)

// Action is one part of a step.
type Action func(context.Context, Env) error

// Do runs the action, unless it is nil.
func (a Action) Do(ctx context.Context, env Env) error {
	if a == nil {
		return nil
	}
	return a(ctx, env)
}

// Env is what an action has to work with.
type Env struct {
	// Observation is the cluster as it was when the hop was planned.
	*session.Observation
	Run
	// Node is the step's node as it was last read, and Before as it was just before the change.
	Node, Before cluster.Node
}

// Run is the hop under way. It is safe for concurrent use.
type Run interface {
	// Say keeps a line, in the output and in the report. Warn does so for one that must stand out.
	Say(format string, args ...any)
	Warn(format string, args ...any)
	// Awaiting shows what the run waits for.
	Awaiting(what string)
	// Note stores something in the record's Notes, for a run that resumes this hop.
	Note(ctx context.Context, key, value string) error
}

// Refused is an install that the node is known not to have made, so that the next run need not look for it.
type Refused struct{ Err error }

func (r Refused) Error() string { return r.Err.Error() }
func (r Refused) Unwrap() error { return r.Err }

// HalfApplied is a failure of Apply that counts as one of Verify, or one of Install that leaves the node cordoned.
type HalfApplied struct{ Err error }

func (h HalfApplied) Error() string { return h.Err.Error() }
func (h HalfApplied) Unwrap() error { return h.Err }
