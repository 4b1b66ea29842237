package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
)

// begin replaces the last hop's record. Until now it had to stay, since it holds the way back.
func (r *run) begin(ctx context.Context) error {
	last := r.Last
	record := &cluster.Record{
		Release: r.request.Hop.Subject(r.Catalog).Owner(), From: r.plan.From, To: r.plan.To, Digest: r.plan.Digest, IsRollback: r.plan.rollback, Trial: r.plan.Trial,
		UndoesFailure: r.plan.undoesFailure, Requesters: []string{r.Requester},
		Started: r.began(), Backup: r.request.Mask.Text(r.backupDir), Steps: map[string]cluster.Step{}, Notes: map[string]string{},
	}
	for _, key := range r.plan.baseline {
		record.Baseline = append(record.Baseline, r.request.Mask.Text(key))
	}
	maps.Copy(record.Steps, last.Steps)
	maps.Copy(record.Notes, last.Notes)
	if maps.Copy(record.Notes, r.plan.Notes); !r.plan.resuming {
		delete(record.Notes, movableNote)
	}
	if r.plan.resuming {
		record.Backup, record.RunState = last.Backup, last.RunState
		record.Requesters = slices.Compact(slices.Sorted(slices.Values(slices.Concat(last.Requesters, record.Requesters))))
	}
	record.FailedSteps, record.Failures = r.plan.failedSteps(last)
	record.Alerts, record.Account, r.record = r.plan.oldAlerts, r.account(), record
	if key, _ := r.Cluster.Progress.RecordOf(r.request.Hop.Subject(r.Catalog)); !r.plan.resuming && last.State() != cluster.NoHop {
		r.replaced = []cluster.Entry{last.Entry(key)}
	}
	return r.write(ctx, cluster.PhaseRunning, "starting", nil)
}

// complete keeps only the steps that are still open or have failed, on nodes that the rollout leaves out.
func (r *run) complete(ctx context.Context, leftOut []string) error {
	message := "done"
	if len(leftOut) > 0 {
		message += ", but for " + spelling.Some(leftOut, 10, ", ") + ", which the rollout leaves out"
	}
	return r.write(ctx, cluster.PhaseCompleted, message, func(record *cluster.Record) {
		open := map[string]string{}
		for _, node := range r.Cluster.Nodes {
			if note := record.Notes[cluster.OpenNote(node)]; note != "" {
				open[cluster.OpenNote(node)] = note
			}
		}
		kept := cluster.RunState{}
		if len(leftOut) > 0 {
			kept.FailedSteps, kept.Failures = record.FailedSteps, record.Failures
		}
		record.Notes, record.LeftOut, record.RunState = open, leftOut, kept
		if r.plan.EndsTrial {
			record.Trial = ""
		}
	})
}

func (r *run) Note(ctx context.Context, key, value string) error {
	return r.update(ctx, func(record *cluster.Record) { record.Notes[key] = value })
}

// recordIntent writes an action down before it is taken, so that a run which dies during it can be resumed.
func (r *run) recordIntent(ctx context.Context, node cluster.Node, action cluster.Action, image string) error {
	return r.update(ctx, func(record *cluster.Record) {
		record.Steps[node.Address] = cluster.Step{Node: node.Name, Action: action, BootID: node.BootID, Image: r.maskImage(image)}
	})
}

// maskImage leaves the version readable, which a later run needs.
func (r *run) maskImage(image string) string {
	if r.request.Mask.Text(image) == image {
		return image
	}
	return imageref.Ref{Repository: "secret/installer"}.At(imageref.Version(image)).String()
}

// edit changes the record for whichever write comes next.
func (r *run) edit(change func(*cluster.Record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.record)
}

func (r *run) update(ctx context.Context, change func(*cluster.Record)) error {
	return r.write(ctx, cluster.PhaseRunning, "running"+r.Place(), change)
}

// write stores the summary and, once there is one, the record, after change (which may be nil) has edited it.
func (r *run) write(ctx context.Context, phase cluster.Phase, message string, change func(*cluster.Record)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	summary := cluster.Summary{Requester: r.Requester, Component: r.Component, Phase: phase, Current: r.plan.From, Target: r.plan.To, Message: r.request.Mask.Text(message)}
	if r.record != nil {
		r.record.Phase, r.record.Message = phase, summary.Message
		if change != nil {
			change(r.record)
		}
		result := ""
		if state := r.record.State(); state != cluster.Killed {
			result = state.String()
		}
		r.record.UpdateRun(r.lasted(), result)
		if phase == cluster.PhaseCompleted && len(r.record.LeftOut) == 0 {
			summary.Current = r.plan.To
		}
	}
	key, _ := r.Cluster.Progress.RecordOf(r.request.Hop.Subject(r.Catalog))
	err := r.Kube.WriteProgress(ctx, summary, key, r.record, r.replaced...)
	if err == nil {
		r.replaced = nil
	}
	return err
}
