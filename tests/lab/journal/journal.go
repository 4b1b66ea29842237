// Package journal records every change that a run makes to the lab's nodes, and nothing that only reads.
// Tests assert on it, wait for its entries, and hold a run at one of them to interrupt it there.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// Event is a kind of change.
type Event string

// The events.
const (
	Pull        Event = "pull"
	Install     Event = "install"
	Reboot      Event = "reboot"
	Boot        Event = "boot"
	ApplyConfig Event = "apply-config"
	Snapshot    Event = "snapshot"
	Defrag      Event = "defrag"
	Cordon      Event = "cordon"
	Evict       Event = "evict"
	Uncordon    Event = "uncordon"
	// Rollback is a switch of boot entries. A Reboot follows it.
	Rollback Event = "rollback"
	// Forfeit is an etcd leader handing over.
	Forfeit Event = "forfeit"
	// MoveEtcd is a static pod that has renamed etcd's folder.
	MoveEtcd Event = "move-etcd"
	// Reset is a wipe.
	Reset Event = "reset"
	// Try is a config that Talos takes back unless an ApplyConfig follows.
	Try Event = "try-config"
	// Downgrade is etcd being told to rewrite its data for the minor in Version.
	Downgrade Event = "etcd-downgrade"
	// Upload and Bootstrap are the two halves of a recovery from a snapshot.
	Upload         Event = "upload-snapshot"
	Bootstrap      Event = "bootstrap"
	RestartKubelet Event = "restart-kubelet"
	// Shutdown is a power-off through the Talos API.
	Shutdown Event = "shutdown"
	// PowerOff is the test's own doing, not the run's.
	PowerOff Event = "power-off"
)

// Entry is one line of the journal.
type Entry struct {
	Time time.Time `json:"time"`
	// Node is the node's name in the scenario.
	Node  string `json:"node"`
	Event Event  `json:"event"`
	// Image is what was pulled or installed.
	Image string `json:"image,omitempty"`
	// Version is the Talos version that was installed, booted or rolled back to.
	Version string `json:"version,omitempty"`
	// Pod is the namespace/name of an evicted pod.
	Pod string `json:"pod,omitempty"`
	// User made a cordon, an eviction or an uncordon. "lab" is a node's own drain, or the test.
	User string `json:"user,omitempty"`
	// Mode is the mode that a config was applied in, such as NO_REBOOT.
	Mode string `json:"mode,omitempty"`
	// Config is a digest that tells one applied config from another.
	Config string `json:"config,omitempty"`
	// Detail says more where there is more to say, such as what caused a reboot.
	Detail string `json:"detail,omitempty"`
}

// String gives the node and the event, such as "cp-1 reboot".
func (e Entry) String() string { return e.Node + " " + string(e.Event) }

// Match selects entries.
type Match func(Entry) bool

// On matches an event on a node, or on any node if node is empty.
func On(node string, event Event) Match {
	return func(e Entry) bool { return e.Event == event && (node == "" || e.Node == node) }
}

// Journal is safe for concurrent use.
type Journal struct {
	mu      sync.Mutex
	file    *os.File
	err     error
	entries []Entry
	holds   []*Hold
	grown   chan struct{}
}

// Create starts an empty journal, with a JSON line for each entry in the file at path.
func Create(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, fmt.Errorf("creating the journal: %w", err)
	}
	return &Journal{file: file, grown: make(chan struct{})}, nil
}

// Record adds an entry and stamps its time. It blocks while a Hold has caught the entry, so callers
// must hold no lock.
func (j *Journal) Record(e Entry) {
	j.mu.Lock()
	if j.file == nil {
		j.mu.Unlock()
		return
	}
	e.Time = time.Now().UTC()
	j.entries = append(j.entries, e)
	j.err = errors.Join(j.err, json.NewEncoder(j.file).Encode(e))
	close(j.grown)
	j.grown = make(chan struct{})
	var caught []*Hold
	for _, h := range j.holds {
		if h.catch(e) {
			caught = append(caught, h)
		}
	}
	j.mu.Unlock()

	for _, h := range caught {
		<-h.released
	}
}

// Entries returns the entries so far, oldest first: those of the given events, or all if none is given.
func (j *Journal) Entries(events ...Event) []Entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.entries), func(e Entry) bool {
		return len(events) > 0 && !slices.Contains(events, e.Event)
	})
}

// Nodes returns the node of each entry of an event, in order.
func (j *Journal) Nodes(event Event) []string {
	var nodes []string
	for _, e := range j.Entries(event) {
		nodes = append(nodes, e.Node)
	}
	return nodes
}

// Wait returns the first matching entry, which may be there already.
func (j *Journal) Wait(ctx context.Context, match Match) (Entry, error) {
	for {
		j.mu.Lock()
		entries, grown := j.entries, j.grown
		j.mu.Unlock()
		if i := slices.IndexFunc(entries, match); i >= 0 {
			return entries[i], nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return Entry{}, fmt.Errorf("waiting for a journal entry, after %v: %w", entries, ctx.Err())
		}
	}
}

// Clear forgets the entries so far, so that one lab can serve several cases.
func (j *Journal) Clear() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = nil
	if j.file != nil {
		j.err = errors.Join(j.err, j.file.Truncate(0))
	}
}

// Close releases every hold and reports any write that failed. Later entries are dropped.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, h := range j.holds {
		h.Release()
	}
	if j.file != nil {
		j.err = errors.Join(j.err, j.file.Close())
		j.file = nil
	}
	return j.err
}
