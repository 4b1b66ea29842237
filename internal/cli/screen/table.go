package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// table lays a board out in at most some lines. The rows around the current one stay, and the others are counted.
func table(board progress.Board, lines int) []string {
	head := fmt.Sprintf("%s: %s", board.Title, report.Seconds(board.Seconds))
	if board.Cluster != "" {
		head = board.Cluster + ": " + head
	}
	if board.LeftSeconds > 0 {
		head += fmt.Sprintf(" so far, about %s left", report.Seconds(board.LeftSeconds))
	}
	now := board.Doing
	if board.Awaited != "" {
		now = strings.TrimPrefix(now+": waiting for "+board.Awaited, ": ")
	}

	all := []string{"", head}
	current := slices.IndexFunc(board.Rows, func(row progress.Row) bool { return row.State == progress.NodeCurrent })
	if current < 0 && now != "" {
		all = append(all, "  "+now)
	}
	const counts = 2
	room := max(1, lines-len(all)-counts)
	first := max(0, min(current-1, len(board.Rows)-room))
	last := min(first+room, len(board.Rows))
	width := 0
	for _, row := range board.Rows[first:last] {
		width = max(width, len(row.Node))
	}
	if first > 0 {
		all = append(all, "  "+report.Count(first, "earlier node"))
	}
	for _, row := range board.Rows[first:last] {
		state := string(row.State)
		if row.State == progress.NodeCurrent {
			state = cmp.Or(now, state)
		}
		all = append(all, fmt.Sprintf("%s %-*s  %s", marks[row.State], width, row.Node, state))
	}
	if later := len(board.Rows) - last; later > 0 {
		all = append(all, "  "+report.Count(later, "more node"))
	}
	return all
}

var marks = map[progress.NodeState]string{progress.NodeDone: "✓", progress.NodeCurrent: ">", progress.NodeWaiting: " "}
