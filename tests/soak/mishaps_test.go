package soak_test

import (
	"context"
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
	// slow marks one that is tried at a few points only, since it can last a whole timeout.
	slow bool
	// fault marks one that can make a step fail, so that hop undoes it.
	fault bool
	// strike returns what fixes the fault once the run has ended, or nil.
	strike func(t *testing.T, r *rig, run *harness.Process, at place) (fix func())
	// judge looks at a run that then failed.
	judge func(t *testing.T, r *rig, result harness.Result)
}

func (m mishap) count(points int) int {
	switch {
	case !full:
		return 1
	case m.slow:
		return faultPoints
	default:
		return points
	}
}

var (
	ctrlC = mishap{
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
	}
	kill = mishap{
		name: "kill",
		strike: func(t *testing.T, _ *rig, run *harness.Process, _ place) func() {
			require.True(t, run.KillProvider())
			return nil
		},
		judge: func(*testing.T, *rig, harness.Result) {},
	}
)

// faults are the mishaps that befall a cluster of some size.
func faults(s size) []mishap {
	if s == oneNode {
		return networkFaults
	}
	return append([]mishap{{name: "another control plane dies", slow: true, fault: true, strike: powerCut, judge: namesTheCause}}, networkFaults...)
}

// powerCut takes down a control plane that hop did not just change.
func powerCut(t *testing.T, r *rig, _ *harness.Process, at place) func() {
	victim := r.Node("cp-1")
	if at.node == victim.Name() {
		victim = r.Node("cp-3")
	}
	if at.rebooting {
		// The referee must judge that reboot by the cluster in which it began.
		r.Referee.TakenDown(at.node)
	}
	victim.PowerOff()
	return func() {
		victim.PowerOn()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, r.Talos.WaitReady(ctx))
	}
}

var networkFaults = []mishap{
	{
		name: "Kubernetes drops", slow: true, fault: true, judge: namesTheCause,
		strike: func(_ *testing.T, r *rig, _ *harness.Process, at place) func() {
			r.Plane.Front(at.front).Drop()
			return nil
		},
	},
	{
		name: "Kubernetes stalls", slow: true, fault: true, judge: namesTheCause,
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
	{name: "Talos drops", slow: true, fault: true, strike: talosFault(scenario.ConnectionsDrop), judge: namesTheCause},
	{name: "Talos stalls", slow: true, fault: true, strike: talosFault(scenario.ConnectionsStall), judge: namesTheCause},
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
