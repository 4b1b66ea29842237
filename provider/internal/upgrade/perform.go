package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/client/kube"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/rules/report"
	"github.com/hop-cluster/hop/provider/internal/service/backup"
	"github.com/hop-cluster/hop/provider/internal/service/health"
	"github.com/hop-cluster/hop/provider/internal/service/lock"
)

const (
	reportFile = "REPORT.md"
	// CleanUpTimeout bounds each thing that a stopped run still does, so that Ctrl-C ends it soon.
	CleanUpTimeout = 15 * time.Second
)

// Detached is a context for cleaning up, which Ctrl-C does not end.
func Detached(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}

// perform runs a judged hop under the lock, and leaves the record and the report true whatever happens.
func (r *Run) perform(ctx context.Context, before Outcome) (Outcome, error) {
	after, err := r.sequence(ctx)
	if err == nil {
		r.writeReport(cluster.PhaseCompleted, "")
		return after, nil
	}

	if ctx.Err() != nil {
		err = fmt.Errorf("interrupted%s", r.live.where())
	}
	cleanUp, cancel := Detached(ctx, CleanUpTimeout)
	defer cancel()
	// The record now belongs to the run that has the lock.
	if !errors.Is(err, lock.ErrLost) {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		if recordErr := r.record(cleanUp, cluster.PhaseFailed, firstLine, nil); recordErr != nil {
			r.request.log().Warn("The progress record still says that this hop runs, as the API is away. The next run resumes from it all the same.")
		}
	}
	r.writeReport(cluster.PhaseFailed, err.Error())
	if !r.began {
		return before, fmt.Errorf("%s did not start: %w\nNothing that runs was changed.", r.judged.title, err) //nolint:revive,staticcheck // a message for the operator
	}

	if _, seen, lookErr := r.look(cleanUp, r.request); lookErr == nil {
		before = seen
	}
	before.Last, before.Touched = r.Last, true
	return before, fmt.Errorf("%s stopped: %w\n%s", r.judged.title, err, r.waysOn())
}

func (r *Run) sequence(ctx context.Context) (Outcome, error) {
	var seen Outcome
	for _, step := range []func(context.Context) error{
		r.prepare,
		r.backUp,
		func(ctx context.Context) error { return r.Hook(ctx, policy.BeforeHop, cluster.Node{}) },
		r.begin,
		r.finishSteps,
		r.firstGates,
		func(ctx context.Context) error { return r.judged.Execute(ctx, r) },
		r.liftCordons,
		r.lastGates,
		func(ctx context.Context) (err error) {
			seen, err = r.observeDone(ctx)
			return err
		},
		r.reportPileUp,
		func(ctx context.Context) error { return r.Hook(ctx, policy.AfterHop, cluster.Node{}) },
	} {
		if err := step(ctx); err != nil {
			return Outcome{}, err
		}
	}
	if err := r.Confirm(ctx); err != nil {
		return Outcome{}, err
	}
	r.Last.Notes = nil
	if err := r.record(ctx, cluster.PhaseCompleted, "done", nil); err != nil {
		return Outcome{}, err
	}
	r.Say("%s is done, after %s. Backup and report: %s", r.judged.title, r.live.elapsed(), r.backupDir)
	seen.Last, seen.Touched = r.Last, true
	return seen, nil
}

func (r *Run) prepare(ctx context.Context) error {
	if err := r.record(ctx, cluster.PhasePending, "pulling images and backing up", nil); err != nil || r.judged.Prepare == nil {
		return err
	}
	return r.judged.Prepare(ctx, r)
}

// begin replaces the last hop's record. Until now it had to stay, since it holds the way back.
func (r *Run) begin(ctx context.Context) error {
	if err := r.Confirm(ctx); err != nil {
		return err
	}
	j, last := r.judged, r.Last
	r.Last = cluster.Record{
		From: j.From, To: j.To, Digest: j.Digest, WayBack: j.wayBack,
		Started: r.live.start.UTC().Truncate(time.Second), Backup: r.backupDir, Baseline: j.baseline, Steps: last.Steps,
	}
	if last.Unfinished() {
		r.Last.Notes = last.Notes
	}
	if j.resuming {
		r.Last.Started, r.Last.Backup = last.Started, last.Backup
	}
	r.began = true
	return r.record(ctx, cluster.PhaseRunning, "started", nil)
}

// record writes the progress record, after change (which may be nil) has edited it.
func (r *Run) record(ctx context.Context, phase cluster.Phase, message string, change func(*cluster.Record)) error {
	r.recording.Lock()
	defer r.recording.Unlock()
	summary := kube.Summary{Component: r.component, Phase: phase, Current: r.judged.From, Target: r.judged.To, Message: message}
	if phase == cluster.PhaseCompleted && !r.partial {
		summary.Current = r.judged.To
	}
	if !r.began {
		return r.Kube.WriteProgress(ctx, summary, nil)
	}
	r.Last.Phase, r.Last.Message = phase, message
	if change != nil {
		change(&r.Last)
	}
	return r.Kube.WriteProgress(ctx, summary, &r.Last)
}

func (r *Run) firstGates(ctx context.Context) error {
	if r.judged.MendsFirst {
		return nil
	}
	return r.Gates(ctx)
}

func (r *Run) lastGates(ctx context.Context) error {
	return r.gates(r.Awaiting).Wait(ctx, r.lastBaseline())
}

// lastBaseline no longer excuses a check that a waiver relies on.
func (r *Run) lastBaseline() []string {
	var relied []policy.Waiver
	for _, ruling := range r.judged.shown.Verdict.Rulings {
		if ruling.Waiver != nil {
			relied = append(relied, *ruling.Waiver)
		}
	}
	return health.AfterHop(r.judged.baseline, relied)
}

// observeDone asks the same question that the next preview will: a hop is done only when that finds nothing.
func (r *Run) observeDone(ctx context.Context) (seen Outcome, err error) {
	err = wait.For(ctx, min(CleanUpTimeout, r.Policy.Rollout.Timeouts.Gate), r.Awaiting, func(ctx context.Context) error {
		situation, err := r.situation(ctx, r.request)
		if err != nil {
			return err
		}
		situation.Last.Phase = cluster.PhaseCompleted
		seen = Outcome{ClusterID: r.clusterID}
		if seen.Status, err = r.request.Hop.Status(ctx, situation); err != nil {
			return err
		}
		if len(seen.Pending) > 0 {
			return fmt.Errorf("not at the target: %s", strings.Join(seen.Pending, "; "))
		}
		return nil
	})
	r.partial = !seen.Current.IsZero() && r.component.Spell(seen.Current) != r.judged.To
	return seen, err
}

func (r *Run) reportPileUp(ctx context.Context) error {
	if len(r.moved) == 0 {
		return nil
	}
	// The hop has succeeded, and advice that cannot be had does not change that.
	if advice, err := r.drainer.PileUp(ctx, r.moved); err != nil {
		r.Warn("Could not tell whether pods piled up on one node: %v", err)
	} else if advice != "" {
		r.Warn("%s", advice)
	}
	return nil
}

func (r *Run) waysOn() string {
	ways := "Mend the cause and run `pulumi up` again: it goes on from here."
	if j := r.judged; j.From != j.To && !j.wayBack && r.component != cluster.MachineConfig {
		ways += fmt.Sprintf(" To go back, set the version to %s.", j.From)
	}
	return ways + "\nBackup, report and recovery commands: " + r.backupDir
}

func (r *Run) writeReport(phase cluster.Phase, message string) {
	if r.backupDir == "" {
		return
	}
	hop := report.Hop{
		Title: r.judged.title, Plan: r.judged.shown, Phase: phase, Message: message,
		Started: r.live.start, Ended: time.Now(), Events: r.live.kept(),
	}
	if err := backup.Add(r.backupDir, reportFile, []byte(hop.Markdown())); err != nil {
		r.request.log().Warn("Could not write the hop's report: " + err.Error())
	}
}
