package runner

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/drain"
	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// run is a hop under way, with the lock held.
type run struct {
	*session.Observation
	*progress.Tracker
	runner  *Runner
	request Request
	plan    *evaluatedPlan
	lock    *lock.Lock
	drainer *drain.Drainer

	backupDir string
	// waiting names the nodes with a step ahead of them. The board must not wait for mu, which a write holds.
	waiting atomic.Pointer[[]string]
	// result is how the run has ended, for its last hooks.
	result string
	// passed are the steps that were verified, in order.
	passed []*task

	// mu guards the fields below, which the steps of a batch share.
	mu wait.Mutex
	// record is this hop's own. It is nil until just before the first change.
	record *cluster.Record
	// replaced is the hop before this one, until the history has it.
	replaced []cluster.Entry
	// known holds each node as the plan saw it, or as this run has left it.
	known map[string]cluster.Node
	moved []drain.Moved
}

var _ plan.Run = (*run)(nil)

func newRun(runner *Runner, seen *session.Observation, request Request, evaluated *evaluatedPlan, live *progress.Tracker) *run {
	r := &run{Observation: seen, runner: runner, request: request, plan: evaluated, lock: runner.held.Load(), Tracker: live, known: map[string]cluster.Node{}}
	r.drainer = newDrainer(seen)
	r.drainer.Say, r.drainer.Awaiting = func(text string) { r.Say("%s", text) }, r.Awaiting
	for _, node := range seen.Cluster.Nodes {
		r.known[node.Address] = node
	}
	return r
}

func newDrainer(seen *session.Observation) *drain.Drainer {
	return &drain.Drainer{Kube: seen.Kube, Catalog: seen.Catalog, Rollout: seen.Policy.Rollout}
}

func (r *run) env(node cluster.Node) plan.Env {
	return plan.Env{Observation: r.Observation, Run: r, Node: node, Before: node}
}

func (r *run) gates() *health.Gates {
	gates := newGates(r.Observation, r.Awaiting)
	gates.Began, gates.OldAlerts = r.began(), r.plan.oldAlerts
	return gates
}

// began is when the hop's first run did.
func (r *run) began() time.Time {
	if r.plan.resuming {
		return r.Last.Started
	}
	return r.Started.UTC().Truncate(time.Second)
}

// awaitGates waits until the cluster is as healthy as it was before the hop, and the operator's checks pass.
func (r *run) awaitGates(ctx context.Context) error {
	r.Doing("gates")
	return r.gates().Wait(ctx, r.plan.baseline)
}

func (r *run) hasHook(at policy.Moment) bool {
	return slices.ContainsFunc(r.Policy.Hooks, func(h policy.Hook) bool { return h.At == at })
}

// hook runs the operator's hooks for a moment. The node is zero for the hop as a whole.
func (r *run) hook(ctx context.Context, at policy.Moment, node cluster.Node) error {
	if !r.hasHook(at) {
		return nil
	}
	if err := r.lock.Confirm(ctx); err != nil {
		return err
	}
	r.Doing("hook")
	r.Awaiting("the " + string(at) + " hook")
	defer r.Awaiting("")
	return r.RunHooks(ctx, r.Policy.Hooks, hook.Event{
		At: at, Component: r.Component, From: r.plan.From, To: r.plan.To,
		Node: node.Name, NodeAddress: node.Address, BackupDir: r.backupDir, Result: r.result,
	})
}

func (r *run) nodeHook(ctx context.Context, at policy.Moment, t *task) error {
	if !t.Hooks {
		return nil
	}
	return r.hook(ctx, at, t.env.Node)
}
