package runner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/fake"
)

func TestAHopPausesWhenItsWindowCloses(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 2}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos], r.Rollout.Window = newTalos, hourly(t, 10*time.Minute)
		// The window closes while worker-1 boots.
		time.Sleep(10*time.Minute - fake.SlowBootTime)
		r.Break(fake.SlowBoot, "worker-1")
		require.ErrorContains(t, update(r.Stack), "is paused: the window has closed, and opens again on Sat 2000-01-01 01:00 UTC")
		assert.Equal(t, []string{"cp-1", "worker-1"}, r.did(fake.Reboot))
		assert.Equal(t, status.Paused, r.state(t))

		require.ErrorContains(t, update(r.Stack), "is stopped by [outside-window]")
		assert.Empty(t, r.did(fake.Hook))

		r.Rollout.Window = hourly(t, time.Minute)
		untilNextHour(0)
		require.NoError(t, update(r.Stack))
		assert.Equal(t, []string{"worker-2"}, r.did(fake.Reboot))
	})
}

func TestNoStepStartsThatWouldOutlastTheWindow(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 1}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos], r.Rollout.Window = newTalos, hourly(t, 40*time.Second)
		r.Break(fake.SlowBoot, "cp-1")
		require.ErrorContains(t, update(r.Stack), "and would outlast the window")
		assert.Equal(t, []string{"cp-1"}, r.did(fake.Cordon))
	})
}

func TestNoHookSetsAnOwnerOffAfterTheWindowHasClosed(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Escorted: true}, func(t *testing.T, r *rig) {
		r.Versions[fake.Chart], r.Rollout.Window = version.MustParse("1.1.0"), hourly(t, fake.SlowTime/2)
		r.Break(fake.SlowBackup, "")
		require.ErrorContains(t, update(r.Stack), "is paused: the window has closed")
		assert.Equal(t, []string{"finally"}, r.did(fake.Hook))
	})
}

func TestOutsideTheWindowOnlyTheOpenStepIsFinished(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 2, MaxUnavailable: 2}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos] = newTalos
		r.at(func(e fake.Event) bool { return e.Kind == fake.Cordon && e.Node == "worker-1" }, func(e fake.Event) { e.Run.Kill() })
		require.Error(t, update(r.Stack))
		r.did(fake.Reboot)

		r.Rollout.Window, r.Rollout.MaxUnavailable = hourly(t, time.Minute), 2
		untilNextHour(5 * time.Minute)
		require.ErrorContains(t, update(r.Stack), "is paused: the window has closed")
		assert.Equal(t, []string{"worker-1"}, r.did(fake.Reboot))
	})
}

func TestAConfirmedRollbackKeepsToTheWindowAfterAKill(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 3}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos], r.Rollout.Window, r.Rollout.ConfirmRollback = newTalos, hourly(t, time.Minute), false
		require.NoError(t, update(r.Stack))
		r.Versions[cluster.Talos] = oldTalos
		r.at(hookAt(policy.AfterNode), func(e fake.Event) { e.Run.Kill() })
		require.Error(t, update(r.Stack))
		r.did(fake.Reboot)

		untilNextHour(5 * time.Minute)
		require.ErrorContains(t, update(r.Stack), "is paused: the window has closed")
		assert.Empty(t, r.did(fake.Reboot))
	})
}
