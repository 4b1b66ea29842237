package journal

import (
	"context"
	"fmt"
	"sync"
)

// Hold stops the lab at one entry: whatever recorded it does not go on, or answer its caller, until Release.
type Hold struct {
	match    Match
	caught   bool // guarded by the journal's lock
	entry    Entry
	reached  chan struct{}
	released chan struct{}
	release  sync.Once
}

// Hold catches the next matching entry. The match runs under the journal's lock, once for each entry, so
// it may count entries but must not call the journal.
func (j *Journal) Hold(match Match) *Hold {
	h := &Hold{match: match, reached: make(chan struct{}), released: make(chan struct{})}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.holds = append(j.holds, h)
	return h
}

// Wait returns the entry once it is caught.
func (h *Hold) Wait(ctx context.Context) (Entry, error) {
	select {
	case <-h.reached:
		return h.entry, nil
	case <-ctx.Done():
		return Entry{}, fmt.Errorf("waiting for the journal entry to hold: %w", ctx.Err())
	}
}

// Release lets the lab go on. It may be called early, and more than once.
func (h *Hold) Release() { h.release.Do(func() { close(h.released) }) }

func (h *Hold) catch(e Entry) bool {
	if h.caught || !h.match(e) {
		return false
	}
	h.caught, h.entry = true, e
	close(h.reached)
	return true
}
