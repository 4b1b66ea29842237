package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// slowWaitAfter is the most that a run waits at one place before it says so. Half of the gates' timeout may be less.
const slowWaitAfter = 10 * time.Minute

// notify tells the operator's receivers. One that is dead only earns a warning.
func (r *Runner) notify(ctx context.Context, request Request, text string) {
	if len(r.Receivers) == 0 {
		return
	}
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	text = strings.TrimSpace("hop "+r.ClusterName(bounded)) + ": " + text
	if err := r.Receivers.Send(report.Printable(request.Mask.Text(text))); err != nil {
		request.Log.Warn(report.Printable(err.Error()))
	}
}

// event leaves a line in the cluster's Events, on the node or else on the progress record. Nothing depends on it.
func (r *run) event(ctx context.Context, reason string, node cluster.Node, text string) {
	r.Kube.Event(ctx, kube.Event{Reason: reason, Node: node.Name, Message: report.Printable(r.request.Mask.Text(text)), Warning: reason == "HopFailed"})
}

func (r *run) stepEvent(ctx context.Context, reason, verb string, b batch) {
	for _, t := range b.tasks {
		r.event(ctx, reason, t.Node, fmt.Sprintf("%s: %s %s", r.plan.title, verb, stepName(t.Step)))
	}
}

// publishStatus makes the run visible: to `hop status` through the lock, and to the receivers when it has waited for long.
func (r *run) publishStatus(ctx context.Context) {
	r.lock.Show(func() cluster.Live {
		live := r.Live()
		live.Component, live.From, live.To = r.Component, r.plan.From, r.plan.To
		live.Awaited = r.request.Mask.Text(live.Awaited)
		return live
	})
	if watch := r.request.Watch; watch != nil {
		r.Show(r.board, func(event progress.Event) {
			event.Board.Awaited = r.request.Mask.Text(event.Board.Awaited)
			watch(event)
		})
	}
	r.WhenSlow(min(slowWaitAfter, r.Policy.Rollout.Timeouts.Gate/2), func(waited time.Duration) {
		r.runner.notify(ctx, r.request, fmt.Sprintf("%s has been held for %s%s", r.plan.title, waited, r.Where()))
	})
}

// board lists the nodes in the order of their first steps, after those that earlier runs have finished.
func (r *run) board() progress.Board {
	board := progress.Board{Cluster: r.Cluster.Name, Title: r.plan.title}
	var planned []string
	for _, b := range r.plan.batches {
		planned = append(planned, b.nodes()...)
	}
	var earlier []string
	if r.plan.resuming {
		earlier = r.Last.Reached
	}
	waiting, listed := ptr.Deref(r.waiting.Load(), planned), map[string]bool{}
	for _, name := range slices.Concat(earlier, planned) {
		row := progress.Row{Node: name, State: progress.NodeDone}
		if slices.Contains(waiting, name) {
			row.State = progress.NodeWaiting
		}
		if !listed[name] {
			listed[name], board.Rows = true, append(board.Rows, row)
		}
	}
	return board
}

// updateEstimate notes what is left from a batch on: its nodes for the record, and its time for the status.
func (r *run) updateEstimate(left []batch) {
	var (
		waiting []string
		takes   time.Duration
	)
	for _, b := range left {
		if b.first().Disruption != plan.None {
			waiting, takes = append(waiting, b.nodes()...), takes+r.record.ExpectedDuration(b.first().Name)
		}
	}
	r.edit(func(record *cluster.Record) { record.Waiting = slices.Compact(slices.Sorted(slices.Values(waiting))) })
	r.waiting.Store(&waiting)
	r.Estimate(takes)
}
