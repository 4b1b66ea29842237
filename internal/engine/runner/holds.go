package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/engine/drain"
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

// underWay reports whether an earlier run left a step half taken, which no window may leave so.
func (p *evaluatedPlan) underWay(s *session.Observation, step plan.Step) bool {
	recorded, changed := s.Last.Steps[step.Node.Address]
	open := changed && recorded.Action != cluster.Rollback || drain.Cordoned(step.Node)
	return s.Last.Failed() && s.Last.Undone == "" && (step.Repairs || open && s.Policy.Rollout.Covers(step.Node))
}

// holdFindings judges whether the hop may go ahead now, and without a person.
func (p *evaluatedPlan) holdFindings(s *session.Observation) (findings []guard.Finding) {
	steps := slices.Clone(p.Steps)
	for _, node := range s.Cluster.Nodes {
		steps = append(steps, plan.Step{Node: node})
	}
	rollout := s.Policy.Rollout
	if p.window = rollout.Window; p.rollback && s.Last.Failed() {
		// The way back from a hop that failed is that hop's undo.
		p.window = nil
	}
	if p.window != nil {
		finishes := slices.ContainsFunc(steps, func(step plan.Step) bool { return p.underWay(s, step) })
		findings = guard.Window(p.window, time.Now(), s.Preview, finishes)
		// The waiver also lets a hop that begins inside the window go on beyond it.
		if lapse := (guard.Finding{Guard: guard.OutsideWindow}); guard.Judge(p.waivable(s.Component), []guard.Finding{lapse}, s.Policy.Waivers).Waives(lapse) {
			p.window, findings = nil, []guard.Finding{guard.WindowIgnored()}
		}
	}
	again := p.resuming && p.Digest == s.Last.Digest && slices.ContainsFunc(p.Steps, func(step plan.Step) bool { return stepName(step) == s.Last.Undone })
	if rollout.Retry == policy.RetryManual && s.Last.Undone != "" && again {
		findings = append(findings, guard.Retried(s.Last.Undone, s.Last.Failures, s.Last.Message))
	}
	return findings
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

// hold comes before each batch. It takes the rest that the last one is owed, and says why the next must not start.
func (r *run) hold(ctx context.Context, next batch, later []batch) error {
	// A step that is half taken must be reached too, past the pulls that come before it.
	for _, b := range slices.Concat([]batch{next}, later) {
		if t := b.first(); t.resumed || t.Repairs || r.plan.underWay(r.Observation, t.Step) {
			return nil
		} else if t.Disruption != plan.None {
			break
		}
	}
	t := next.first()
	if err := r.rest(ctx); err != nil {
		return err
	}
	w := r.plan.window
	if w == nil {
		return nil
	}
	now, takes := time.Now(), r.record.Takes(t.Name)
	if t.Disruption == plan.None {
		takes = 0
	}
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

// rest soaks and pauses as the record says, so that a run which dies in a soak leaves it to the next.
func (r *run) rest(ctx context.Context) error {
	asked := func() error {
		if err := r.lock.Confirm(ctx); err != nil || r.lock.PauseAskedBy() == "" {
			return err
		}
		return pause(r.lock.PauseAskedBy() + " ran `hop pause`")
	}
	if soak := r.Policy.Rollout.Soak; r.record.SoakOwed && soak > 0 {
		r.At("")
		if err := r.gates().Soak(ctx, r.plan.baseline, soak, r.Soaking, asked); err != nil {
			return err
		}
		r.Say("The gates have passed for %s", soak)
		if err := r.update(ctx, func(record *cluster.Record) { record.SoakOwed = false }); err != nil {
			return err
		}
	}
	if why := r.record.PauseOwed; why != "" {
		r.edit(func(record *cluster.Record) { record.PauseOwed = "" })
		return pause(why)
	}
	return asked()
}

// owe writes down the rest that is due between a batch and the later ones. A rollback is in a hurry, and takes none.
func (r *run) owe(ctx context.Context, done batch, later []batch) error {
	rollout := r.Policy.Rollout
	if r.plan.rollback || rollout.Soak == 0 && len(rollout.PauseAfter) == 0 {
		return nil
	}
	later = slices.DeleteFunc(slices.Clone(later), func(b batch) bool { return b.first().Disruption == plan.None })
	t, pausesAfter := done.first(), func(point policy.PausePoint) bool {
		return len(later) > 0 && slices.Contains(rollout.PauseAfter, point)
	}
	canary := r.record.Canary == "" && r.mayBeCanary(t.Step)
	stageEnds := len(later) > 0 && (later[0].first().Name != t.Name || later[0].first().Node.ControlPlane != t.Node.ControlPlane)
	// A chart's one step is its own canary.
	if !canary && !stageEnds && (t.Node.Address != "" || len(later) > 0) {
		return nil
	}
	return r.update(ctx, func(record *cluster.Record) {
		if record.SoakOwed = rollout.Soak > 0; canary {
			record.Canary = t.Node.Name
		}
		if canary && pausesAfter(policy.AfterCanary) {
			record.PauseOwed = "the canary, " + t.Node.Name + ", is done (rollout.pauseAfter)"
		} else if t.Node.ControlPlane && pausesAfter(policy.AfterControlPlanes) && !slices.ContainsFunc(later, func(b batch) bool { return b.first().Node.ControlPlane }) {
			record.PauseOwed = "the control planes are done (rollout.pauseAfter)"
		}
	})
}

// mayBeCanary is true of a worker's own step or, in a cluster without workers, of any node's.
func (r *run) mayBeCanary(step plan.Step) bool {
	return step.Hooks && (!step.Node.ControlPlane || len(r.Cluster.Workers()) == 0)
}
