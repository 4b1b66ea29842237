package runner

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const (
	// Without a terminal every status is a line of its own, so what passes within a tick is never shown.
	progressTick = time.Second
	// progressRepeat shows an unchanged status again, so that a long wait does not look like a hang.
	progressRepeat = 30 * time.Second
)

// progress is a run's live status, and the lines that it keeps for the report.
type progress struct {
	start time.Time
	stop  func()

	mu             sync.Mutex
	place, awaited string
	events         []report.Event
	nodes          []string
	awaitedSince   time.Time
	left           time.Duration
	// slow is called once at each place where the run has been held for longer than patience.
	slow     func(time.Duration)
	patience time.Duration
	told     bool
}

func startProgress(log report.Log) *progress {
	p := &progress{start: time.Now()}
	done := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() { p.show(log, done) })
	p.stop = func() {
		close(done)
		showing.Wait()
	}
	return p
}

func (p *progress) show(log report.Log, done <-chan struct{}) {
	var (
		shown   string
		shownAt time.Time
	)
	for {
		select {
		case <-done:
			return
		case <-time.After(progressTick):
		}
		if now := p.where(); now != "" && (now != shown || time.Since(shownAt) > progressRepeat) {
			log.Status(report.Printable(fmt.Sprintf("[%s] %s", p.elapsed(), strings.TrimLeft(now, ", "))))
			shown, shownAt = now, time.Now()
		}
		if slow, waited := p.overdue(); slow != nil {
			slow(waited)
		}
	}
}

func (p *progress) whenSlow(patience time.Duration, slow func(time.Duration)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.patience, p.slow = patience, slow
}

func (p *progress) overdue() (slow func(time.Duration), waited time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if waited = time.Since(p.awaitedSince); p.awaited == "" || p.told || waited < p.patience || strings.HasPrefix(p.awaited, health.Soaking) {
		return nil, 0
	}
	p.told = true
	return p.slow, waited.Round(time.Second)
}

// expect sets how long the steps that are left should take.
func (p *progress) expect(takes time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left = takes
}

func (p *progress) now() cluster.Live {
	p.mu.Lock()
	defer p.mu.Unlock()
	live := cluster.Live{Place: p.place, Nodes: p.nodes, Awaited: report.Printable(p.awaited), LeftSeconds: int(p.left.Seconds())}
	if p.awaited != "" {
		live.AwaitedSeconds = int(time.Since(p.awaitedSince).Seconds())
	}
	return live
}

func (p *progress) elapsed() time.Duration { return time.Since(p.start).Round(time.Second) }

func (p *progress) at(place string, nodes ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.place, p.nodes, p.awaited, p.told = place, nodes, "", false
}

func (p *progress) awaiting(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// One wait gives many reasons. It ends with a line that is kept, with a new place, or with a soak.
	if p.awaited == "" || strings.HasPrefix(p.awaited, health.Soaking) != strings.HasPrefix(what, health.Soaking) {
		p.awaitedSince = time.Now()
	}
	p.awaited, _, _ = strings.Cut(what, "\n")
}

// position ends a sentence with the place, as in " at cp-2 (node 3 of 7)".
func (p *progress) position() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.place == "" {
		return ""
	}
	return " at " + p.place
}

// where is position, and what is awaited there.
func (p *progress) where() string {
	position := p.position()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.awaited == "" {
		return position
	}
	return position + ", waiting for: " + p.awaited
}

func (p *progress) keep(text string) string {
	text = report.Printable(text)
	p.mu.Lock()
	defer p.mu.Unlock()
	// A line is kept when something has ended, so what was awaited no longer is.
	p.awaited = ""
	p.events = append(p.events, report.Event{At: time.Now(), Text: text})
	return text
}

func (p *progress) kept() []report.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}
