package screen

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func TestALargeClusterFitsTheTerminal(t *testing.T) {
	board := progress.Board{Cluster: "prod", Title: "Talos v1 -> v2", Doing: "drain", Awaited: strings.Repeat("a pod, ", 20), Seconds: 70, LeftSeconds: 600}
	for i := range 100 {
		state := []progress.NodeState{progress.NodeDone, progress.NodeCurrent, progress.NodeWaiting}[1+cmp.Compare(i, 40)]
		board.Rows = append(board.Rows, progress.Row{Node: fmt.Sprint("node-", i), State: state})
	}
	var out strings.Builder
	s := New(&out, report.Printable)
	s.size = func() (int, int) { return 60, 8 }
	s.Event(progress.Event{Board: &board})
	drawn := `
prod: Talos v1 -> v2: 1m10s so far, about 10m0s left
  39 earlier nodes
✓ node-39  done
> node-40  drain: waiting for a pod, a pod, a pod, a pod, …
  node-41  waiting
  58 more nodes
`
	require.Equal(t, drawn, out.String())

	out.Reset()
	s.Status("a line that the board shows")
	s.Info("node-39 is back\x1b[2J")
	assert.Equal(t, "\r\x1b[7A\x1b[Jnode-39 is back\ufffd[2J\n"+drawn, out.String())
}

func TestAPlanIsShownOnce(t *testing.T) {
	const plan = "Cluster lab\nTalos v1 -> v2: 1 node\n  backup  etcd (%d MB)\n  warn    [release-note] Old."
	previewed := review.New()
	previewed.AddPlan("talos", fmt.Sprintf(plan, 1))
	previewed.AddWarning("talos", "The catalog is old.")
	var out strings.Builder
	s := New(&out, report.Printable)
	s.Previewed(previewed)

	s.Warn("The catalog is old.")
	s.Info(fmt.Sprintf(plan, 2))
	s.Event(progress.Event{Board: &progress.Board{}})
	assert.Empty(t, out.String())
	s.Info(fmt.Sprintf(plan, 2) + "\n  block   [check-failed] New.\n          Fix it.")
	assert.Equal(t, "New findings for Talos v1 -> v2: 1 node\n  block   [check-failed] New.\n          Fix it.\n", out.String())
}
