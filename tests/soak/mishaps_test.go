package soak_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// mishap is something that happens to a run while one of its changes is held.
type mishap struct {
	name string
	// network marks a fault that is tried at a few points, and only in a full run: it can last a whole timeout.
	network bool
	// strike returns what mends the fault once the run has ended, or nil.
	strike func(t *testing.T, r *rig, run *harness.Process, at place) (mend func())
	// judge looks at a run that then failed.
	judge func(t *testing.T, r *rig, result harness.Result)
}

func (m mishap) count(points int) int {
	switch {
	case m.network && full:
		return faultPoints
	case m.network:
		return 0
	case full:
		return points
	default:
		return 1
	}
}

var mishaps = []mishap{
	{
		name: "Ctrl-C",
		strike: func(t *testing.T, _ *rig, run *harness.Process, _ place) func() {
			run.Interrupt()
			run.WaitFor(t, "^C received")
			// Nothing shows when the provider has heard too. If it is late, the run just stops a step further on.
			time.Sleep(200 * time.Millisecond)
			return nil
		},
		judge: func(t *testing.T, r *rig, result harness.Result) {
			assert.Regexp(t, `interrupted| is done, after `, result.Output, "hop says where it stopped")
			assert.Empty(t, r.leftovers(t), "after Ctrl-C")
		},
	},
	{
		name: "kill",
		strike: func(t *testing.T, _ *rig, run *harness.Process, _ place) func() {
			require.True(t, run.KillProvider())
			return nil
		},
		judge: func(*testing.T, *rig, harness.Result) {},
	},
	{
		name: "Kubernetes drops", network: true, judge: namesTheCause,
		strike: func(_ *testing.T, r *rig, _ *harness.Process, at place) func() {
			r.Plane.Front(at.front).Drop()
			return nil
		},
	},
	{
		name: "Kubernetes stalls", network: true, judge: namesTheCause,
		strike: func(_ *testing.T, r *rig, _ *harness.Process, at place) func() {
			front := r.Plane.Front(at.front)
			front.Stall()
			return func() {
				// What was sent into the silence is lost, and must not arrive during the next run.
				front.Drop()
				front.Resume()
			}
		},
	},
	{name: "Talos drops", network: true, strike: talosFault(scenario.ConnectionsDrop), judge: namesTheCause},
	{name: "Talos stalls", network: true, strike: talosFault(scenario.ConnectionsStall), judge: namesTheCause},
}

func talosFault(fault scenario.Fault) func(*testing.T, *rig, *harness.Process, place) func() {
	return func(_ *testing.T, r *rig, _ *harness.Process, at place) func() {
		node := r.Node(at.node)
		node.SetFaults(fault)
		return func() { node.SetFaults() }
	}
}

func namesTheCause(t *testing.T, _ *rig, result harness.Result) {
	assert.Regexp(t, `(stopped:|did not start:|error:|block |refuse ).*(cp-\d|worker-\d|127\.0\.\d+\.\d+|API)`, result.Output, "the error or a finding names what does not answer")
}
