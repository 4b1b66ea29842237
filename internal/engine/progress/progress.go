// Package progress shows where a run is and what it waits for, and keeps its lines for the report.
package progress

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const (
	// Without a terminal every status is a line of its own, so what passes within a tick is never shown.
	tick = time.Second
	// repeat shows an unchanged status again, so that a long wait does not look like a hang.
	repeat = 30 * time.Second
)

// Tracker follows one run. It is safe for concurrent use.
type Tracker struct {
	Started time.Time
	log     report.Log
	done    chan struct{}
	showing sync.WaitGroup

	mu             sync.Mutex
	place, awaited string
	nodes          []string
	// step and count are parts of the place, and doing is what happens there now.
	step, count, doing string
	// board gives the nodes for watch. Both are nil until Show.
	board        func() Board
	watch        func(Event)
	awaitedSince time.Time
	// soaking is true during a wait that is no trouble however long it lasts.
	soaking  bool
	estimate time.Duration
	events   []report.Event
	// onSlow is called once at each place where the run has waited for longer than slowAfter.
	onSlow       func(time.Duration)
	slowAfter    time.Duration
	slowReported bool
}

// Start shows the status on a log until Stop.
func Start(log report.Log) *Tracker {
	t := &Tracker{Started: time.Now(), log: log, done: make(chan struct{})}
	t.showing.Go(t.show)
	return t
}

// Stop ends the status.
func (t *Tracker) Stop() {
	close(t.done)
	t.showing.Wait()
}

func (t *Tracker) show() {
	var (
		shown   string
		shownAt time.Time
	)
	for ticks := time.Tick(tick); ; {
		select {
		case <-t.done:
			return
		case <-ticks:
		}
		t.showBoard()
		if now := t.line(); now != "" && (now != shown || time.Since(shownAt) > repeat) {
			t.log.Status(report.Printable(fmt.Sprintf("%s [%s]", now, t.Elapsed())))
			shown, shownAt = now, time.Now()
		}
		if onSlow, waited := t.overdue(); onSlow != nil {
			onSlow(waited)
		}
	}
}

// line begins with the node and the step, since Pulumi's display cuts the rest off.
func (t *Tracker) line() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	subject, detail := strings.Join(t.nodes, " and "), []string{t.step, t.count}
	if subject == "" {
		subject, detail = t.step, detail[1:]
	}
	line := subject
	if subject != "" || t.awaited == "" {
		line = strings.TrimSpace(subject + " " + t.doing)
	}
	if detail = slices.DeleteFunc(detail, func(part string) bool { return part == "" }); len(detail) > 0 {
		line += " (" + strings.Join(detail, ", ") + ")"
	}
	if t.awaited != "" {
		line = strings.TrimPrefix(line+", waiting for: "+t.awaited, ", ")
	}
	return line
}

// WhenSlow sets what to call once one wait has lasted for some time.
func (t *Tracker) WhenSlow(after time.Duration, call func(waited time.Duration)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slowAfter, t.onSlow = after, call
}

func (t *Tracker) overdue() (onSlow func(time.Duration), waited time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if waited = time.Since(t.awaitedSince); t.awaited == "" || t.slowReported || waited < t.slowAfter || t.soaking {
		return nil, 0
	}
	t.slowReported = true
	return t.onSlow, waited.Round(time.Second)
}

// Estimate sets how long the remaining steps should take.
func (t *Tracker) Estimate(left time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.estimate = left
}

// Live is the status as `hop status` gets it.
func (t *Tracker) Live() cluster.Live {
	t.mu.Lock()
	defer t.mu.Unlock()
	live := cluster.Live{Place: t.place, Nodes: t.nodes, Awaited: report.Printable(t.awaited), LeftSeconds: int(t.estimate.Seconds())}
	if t.awaited != "" {
		live.AwaitedSeconds = int(time.Since(t.awaitedSince).Seconds())
	}
	return live
}

// Elapsed is in whole seconds.
func (t *Tracker) Elapsed() time.Duration { return time.Since(t.Started).Round(time.Second) }

// At sets the current step: its name, its count such as "node 3 of 7", and its nodes. Each may be empty.
func (t *Tracker) At(step, count string, nodes ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	where := strings.Join(nodes, " and ")
	if step != "" && where != "" {
		where = "on " + where
	}
	if t.place = strings.TrimSpace(step + " " + where); count != "" {
		t.place += " (" + count + ")"
	}
	t.step, t.count, t.nodes, t.doing, t.awaited, t.slowReported = step, count, nodes, "", "", false
}

// Doing says in a word what happens at the current step, such as "drain".
func (t *Tracker) Doing(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if what != t.doing {
		// The last wait belonged to what went before.
		t.doing, t.awaited = what, ""
	}
}

// Awaiting shows what the run waits for.
func (t *Tracker) Awaiting(what string) { t.await(what, false) }

// Soaking shows that the run waits for the end of a soak.
func (t *Tracker) Soaking(until time.Time) {
	t.await("the end of the soak, at "+until.UTC().Format(time.TimeOnly+" MST"), true)
}

func (t *Tracker) await(what string, soaking bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// One wait gives many reasons. It ends with a line that is kept, with a new place, or with a soak.
	if t.awaited == "" || t.soaking != soaking {
		t.awaitedSince = time.Now()
	}
	t.awaited, _, _ = strings.Cut(what, "\n")
	t.soaking = soaking
}

// Place ends a sentence with the current step, as in " at cp-2 (node 3 of 7)".
func (t *Tracker) Place() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.place == "" {
		return ""
	}
	return " at " + t.place
}

// Where is Place, and what the run waits for there.
func (t *Tracker) Where() string {
	place := t.Place()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.awaited == "" {
		return place
	}
	return place + ", waiting for: " + t.awaited
}

// Say logs a line, and keeps it for the report.
func (t *Tracker) Say(format string, args ...any) { t.log.Info(t.keep(fmt.Sprintf(format, args...))) }

// Warn is Say for a line that must stand out.
func (t *Tracker) Warn(format string, args ...any) { t.log.Warn(t.keep(fmt.Sprintf(format, args...))) }

func (t *Tracker) keep(text string) string {
	text = report.Printable(text)
	t.mu.Lock()
	defer t.mu.Unlock()
	// A line is kept when something has ended, so the wait for it is over.
	t.awaited = ""
	t.events = append(t.events, report.Event{At: time.Now(), Text: text})
	return text
}

// Events are the lines that were kept.
func (t *Tracker) Events() []report.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.events)
}
