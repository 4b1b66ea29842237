package progress

import (
	"cmp"
	"slices"

	"github.com/hop-cluster/hop/internal/rules/report"
)

// Event is what a run tells a front end beside its log. One field is set.
type Event struct {
	Board *Board `json:"board,omitempty"`
	End   *End   `json:"end,omitempty"`
}

// Display is a front end's output.
type Display interface {
	report.Log
	Event(Event)
}

// Board is a running hop, node by node. A new one comes each second.
type Board struct {
	Cluster string `json:"cluster"`
	Title   string `json:"title"`
	Rows    []Row  `json:"rows"`
	// Doing and Awaited are about the current rows or, without any, about the hop as a whole.
	Doing       string `json:"doing"`
	Awaited     string `json:"awaited"`
	Seconds     int    `json:"seconds"`
	LeftSeconds int    `json:"leftSeconds"`
}

// Row is one node.
type Row struct {
	Node  string    `json:"node"`
	State NodeState `json:"state"`
}

// NodeState is how far a node is.
type NodeState string

// The states. A node that has a further step ahead of it is waiting again.
const (
	NodeWaiting NodeState = "waiting"
	NodeCurrent NodeState = "current"
	NodeDone    NodeState = "done"
)

// End is how a run of one hop has ended. `hop up --json` prints it.
type End struct {
	Cluster string `json:"cluster"`
	Title   string `json:"hop"`
	Result  Result `json:"result"`
	Seconds int    `json:"seconds"`
	// Message says why a hop is not done.
	Message string `json:"message,omitempty"`
}

// Result is the kind of an End.
type Result string

// The results. A hop waits for its window, or because it is paused.
const (
	Done    Result = "done"
	Waiting Result = "waiting"
	Failed  Result = "failed"
)

// Show has watch hear of the board each second. The tracker fills in the current step and the times.
func (t *Tracker) Show(board func() Board, watch func(Event)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.board, t.watch = board, watch
}

func (t *Tracker) showBoard() {
	t.mu.Lock()
	board, watch, doing := t.board, t.watch, cmp.Or(t.doing, t.step)
	if t.doing != "" && t.step != "" {
		doing += " (" + t.step + ")"
	}
	t.mu.Unlock()
	if watch == nil {
		return
	}
	now, live := board(), t.Live()
	now.Doing, now.Awaited, now.Seconds, now.LeftSeconds = doing, live.Awaited, int(t.Elapsed().Seconds()), live.LeftSeconds
	for i, row := range now.Rows {
		if slices.Contains(live.Nodes, row.Node) {
			now.Rows[i].State = NodeCurrent
		}
	}
	watch(Event{Board: &now})
}
