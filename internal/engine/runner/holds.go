package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// pause ends a run between two steps, with the hop unfinished and nothing wrong. It is the reason, as a clause.
type pause string

func (p pause) Error() string { return string(p) }

// holdFindings judges whether the hop may go ahead now, and without a person.
func (p *evaluatedPlan) holdFindings(s *session.Observation) (findings []guard.Finding) {
	rollout := s.Policy.Rollout
	if !p.undoesFailure {
		p.window = rollout.Window
	}
	if p.window != nil {
		findings = guard.Window(p.window, time.Now(), s.Preview, s.Last.Allows().IgnoreWindow && finishesOpenStep(p.batches))
		// The waiver also lets a hop that begins inside the window go on beyond it.
		if ignored := (guard.Finding{Guard: guard.OutsideWindow}); guard.Evaluate(p.waivable(s.Component), []guard.Finding{ignored}, s.Policy.Waivers).Waives(ignored) {
			p.window, findings = nil, []guard.Finding{guard.WindowIgnored()}
		}
	}
	if rollout.Retry != policy.RetryManual {
		return findings
	}
	failed, failures := p.failedSteps(s.Last)
	var again []string
	for _, step := range p.Steps {
		// To look at a change that is made, or that somebody else is making, tries nothing again.
		made := step.Done != nil && step.Done(step.Node) || step.Watches && step.Begun
		if name := stepName(step); !made && slices.Contains(failed, name) && !slices.Contains(again, name) {
			again = append(again, name)
		}
	}
	if len(again) > 0 {
		findings = append(findings, guard.Retried(again, failures, s.Last))
	}
	return findings
}

// failedSteps are those of earlier runs towards the same target, and how often one has failed.
func (p *evaluatedPlan) failedSteps(last cluster.Record) (steps []string, failures int) {
	if p.To != last.To || p.Digest != last.Digest {
		return nil, 0
	}
	return slices.Clone(last.FailedSteps), last.Failures
}

func stepName(step plan.Step) string {
	return strings.TrimPrefix(strings.TrimSuffix(step.Name+" on "+step.Node.Name, " on "), " on ")
}

func (p *evaluatedPlan) holdRows(s *session.Observation) (rows []report.Row) {
	if now := time.Now(); p.window != nil {
		if closes, _ := p.window.At(now); closes.After(now) {
			rows = append(rows, report.Row{Label: "window", Text: "open until " + p.window.Spell(closes)})
		}
	}
	rollout := s.Policy.Rollout
	if rollout.Soak > 0 && !p.rollback {
		rows = append(rows, report.Row{Label: "soak", Text: rollout.Soak.String() + ", after the canary and between stages"})
	}
	for _, point := range rollout.PauseAfter {
		if !p.rollback && len(cluster.Names(p.Disrupts(plan.Restart))) > 1 {
			rows = append(rows, report.Row{Label: "pause", Text: "after " + string(point)})
		}
	}
	return rows
}

// mayStart says why the run must pause before its first hook, if it must. A backup can take long.
func (r *run) mayStart(ctx context.Context) error {
	if finishesOpenStep(r.plan.batches) {
		return nil
	}
	why := cmp.Or(r.pauseAsked(ctx), r.windowCloses(nextDisruption(r.plan.batches)))
	if errors.As(why, new(pause)) {
		// A paused hop needs its record.
		return cmp.Or(r.begin(ctx), why)
	}
	return why
}

// hold comes before each batch, which is the first of those left. It takes the soak or the pause that is due, and says
// why the batch must not start.
func (r *run) hold(ctx context.Context, left []batch) error {
	next := left[0].first()
	if finishesOpenStep(left) || next.Watches {
		return nil
	}
	if err := r.soakOrPause(ctx); err != nil {
		return err
	}
	return r.windowCloses(next)
}

// pauseAsked is a pause if somebody has run `hop pause`.
func (r *run) pauseAsked(ctx context.Context) error {
	if err := r.lock.Confirm(ctx); err != nil || r.lock.PauseAskedBy() == "" {
		return err
	}
	return pause(r.lock.PauseAskedBy() + " ran `hop pause`")
}

// windowCloses is a pause if the window is closed, or would close during a task. That may be nil.
func (r *run) windowCloses(next *task) error {
	w := r.plan.window
	if w == nil {
		return nil
	}
	var takes time.Duration
	switch {
	case next == nil || next.Disruption == plan.None:
	case r.record != nil:
		takes = r.record.ExpectedDuration(next.Name)
	case r.plan.resuming:
		takes = r.Last.ExpectedDuration(next.Name)
	}
	now := time.Now()
	switch closes, opens := w.At(now); {
	case now.Add(takes).Before(closes):
		return nil
	case takes >= w.Duration:
		return pause(fmt.Sprintf("a step takes about %s, which is longer than rollout.window lasts", takes))
	case closes.After(now):
		return pause(fmt.Sprintf("a step takes about %s, and would outlast the window, which opens again on %s", takes, w.Spell(opens)))
	default:
		return pause("the window has closed, and opens again on " + w.Spell(opens))
	}
}

// soakOrPause soaks and pauses as the record says, so that a run which dies in a soak leaves it to the next.
func (r *run) soakOrPause(ctx context.Context) error {
	asked := func() error { return r.pauseAsked(ctx) }
	if soak := r.Policy.Rollout.Soak; r.record.SoakDue && soak > 0 {
		r.At("", "")
		r.Doing("soak")
		if err := r.gates().Soak(ctx, r.plan.baseline, soak, r.Soaking, asked); err != nil {
			return err
		}
		r.Say("The gates have passed for %s", soak)
		if err := r.update(ctx, func(record *cluster.Record) { record.SoakDue = false }); err != nil {
			return err
		}
	}
	if why := r.record.PauseDue; why != "" {
		r.edit(func(record *cluster.Record) { record.PauseDue = "" })
		return pause(why)
	}
	return asked()
}

// scheduleHold records the soak or the pause that is due after a batch. A rollback takes neither.
func (r *run) scheduleHold(ctx context.Context, done batch, later []batch) error {
	rollout := r.Policy.Rollout
	if r.plan.rollback || rollout.Soak == 0 && len(rollout.PauseAfter) == 0 {
		return nil
	}
	later = slices.DeleteFunc(slices.Clone(later), func(b batch) bool { return b.first().Disruption == plan.None })
	t, pausesAfter := done.first(), func(point policy.PausePoint) bool {
		return len(later) > 0 && slices.Contains(rollout.PauseAfter, point)
	}
	canary := r.record.Canary == "" && mayBeCanary(r.Cluster, t.Step)
	stageEnds := len(later) > 0 && (later[0].first().Name != t.Name || later[0].first().Node.ControlPlane != t.Node.ControlPlane)
	// A chart's one step is its own canary.
	if !canary && !stageEnds && (t.Node.Address != "" || len(later) > 0) {
		return nil
	}
	return r.update(ctx, func(record *cluster.Record) {
		if record.SoakDue = rollout.Soak > 0; canary {
			record.Canary = t.Node.Name
		}
		if canary && pausesAfter(policy.AfterCanary) {
			record.PauseDue = "the canary, " + t.Node.Name + ", is done (rollout.pauseAfter)"
		} else if t.Node.ControlPlane && pausesAfter(policy.AfterControlPlanes) && !slices.ContainsFunc(later, func(b batch) bool { return b.first().Node.ControlPlane }) {
			record.PauseDue = "the control planes are done (rollout.pauseAfter)"
		}
	})
}

// mayBeCanary is true of a worker's own step or, in a cluster without workers, of any node's.
func mayBeCanary(c *cluster.Cluster, step plan.Step) bool {
	return step.Hooks && (!step.Node.ControlPlane || len(c.Workers()) == 0)
}
