package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/service/drain"
	"github.com/hop-cluster/hop/provider/internal/service/hook"
	"github.com/hop-cluster/hop/provider/internal/service/lock"
)

// Run is a hop under way: the lock is held, and the methods are the safe ways to act. They may run concurrently.
type Run struct {
	*Situation

	request Request
	judged  *judgement
	lock    *lock.Lock
	live    *progress

	backupDir string
	// began is set before the first change. partial is set when rollout.only or skip left nodes behind.
	began, partial bool

	// recording guards Last and moved.
	recording sync.Mutex
	moved     []drain.Moved
}

func newRun(s *Situation, request Request, j *judgement, held *lock.Lock, live *progress) *Run {
	r := &Run{Situation: s, request: request, judged: j, lock: held, live: live}
	r.drainer.Confirm, r.drainer.Awaiting = r.Confirm, r.Awaiting
	r.drainer.Say = func(text string) { r.Say("%s", text) }
	return r
}

// Confirm proves that the lock is still this run's. It comes before every change but the undoing of the last one.
func (r *Run) Confirm(ctx context.Context) error { return r.lock.Confirm(ctx) }

// Say keeps a line, in the output and in the report.
func (r *Run) Say(format string, args ...any) {
	r.request.log().Info(r.live.keep(fmt.Sprintf(format, args...)))
}

// Warn is Say for a line that must stand out.
func (r *Run) Warn(format string, args ...any) {
	r.request.log().Warn(r.live.keep(fmt.Sprintf(format, args...)))
}

// Awaiting shows what the run waits for.
func (r *Run) Awaiting(what string) { r.live.awaiting(what) }

// At shows where the run is, as in "cp-2, node 3 of 7", live and in the progress record.
func (r *Run) At(ctx context.Context, position string) error {
	r.live.at(position)
	return r.note(ctx, nil)
}

// Note stores something in Last.Notes, for a run that resumes this hop.
func (r *Run) Note(ctx context.Context, key, value string) error {
	return r.note(ctx, func(record *cluster.Record) {
		if record.Notes == nil {
			record.Notes = map[string]string{}
		}
		record.Notes[key] = value
	})
}

func (r *Run) note(ctx context.Context, change func(*cluster.Record)) error {
	if err := r.Confirm(ctx); err != nil {
		return err
	}
	return r.record(ctx, cluster.PhaseRunning, "running"+r.live.position(), change)
}

// Gates waits until the cluster is as well as it was before the hop, and the operator's checks pass.
func (r *Run) Gates(ctx context.Context) error {
	return r.gates(r.Awaiting).Wait(ctx, r.judged.baseline)
}

// Checks waits for the operator's checks alone, as they must hold once the change is made.
func (r *Run) Checks(ctx context.Context) error {
	return r.gates(r.Awaiting).WaitChecks(ctx, r.lastBaseline())
}

// Hook runs the operator's hooks for a moment. The node is zero for the hop as a whole.
func (r *Run) Hook(ctx context.Context, at policy.Moment, node cluster.Node) error {
	if slices.ContainsFunc(r.Policy.Hooks, func(h policy.Hook) bool { return h.At == at }) {
		r.Awaiting("the " + string(at) + " hook")
		defer r.Awaiting("")
	}
	return hook.Run(ctx, r.Policy.Hooks, hook.Event{
		At: at, Component: r.component, From: r.judged.From, To: r.judged.To,
		Node: node.Name, NodeAddress: node.Address, BackupDir: r.backupDir,
	})
}

// Pull has all nodes pull at once, and names each that failed.
func (r *Run) Pull(ctx context.Context, nodes []cluster.Node, pull func(context.Context, cluster.Node) error) error {
	r.Awaiting("images on " + report.Count(len(nodes), "node"))
	timeout := r.Policy.Rollout.Timeouts.Pull
	failures := make([]error, len(nodes))
	var pulls errgroup.Group
	pulls.SetLimit(parallelNodes)
	for i, node := range nodes {
		pulls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if err := pull(ctx, node); errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
				failures[i] = fmt.Errorf("%s did not finish its pull within %s (rollout.timeouts.pull)", node.Name, timeout)
			} else if err != nil {
				failures[i] = fmt.Errorf("%s: %w", node.Name, err)
			}
			return nil
		})
	}
	return errors.Join(append(failures, pulls.Wait())...)
}
