package runner_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/fake"
)

func TestManualRetryCoversEachWayInWhichAStepFails(t *testing.T) {
	for _, fault := range []fake.Fault{fake.NotReadyOnNewTalos, fake.FallsBack, fake.InstallRefused, fake.DrainFails} {
		onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 1}, func(t *testing.T, r *rig) {
			r.Versions[cluster.Talos], r.Rollout.Retry = newTalos, policy.RetryManual
			r.Break(fault, "worker-1")
			require.ErrorContains(t, update(r.Stack), "stopped: ", fault)
			r.Heal()
			require.ErrorContains(t, update(r.Stack), "is stopped by [retry]", fault)
			r.Waivers = []policy.Waiver{{Guard: "retry", Component: cluster.Talos, Target: newTalos.Tag(), Subject: "attempt 2"}}
			require.NoError(t, update(r.Stack), fault)
		})
	}
}

func TestAFailureCountsThoughItsRunDiesInTheUndo(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 1}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Kubernetes], r.Rollout.Retry = version.MustParse("1.35.9"), policy.RetryManual
		r.Break(fake.KubeletCrashes, "worker-1")
		r.at(func(e fake.Event) bool { return e.Kind == fake.Undo }, func(e fake.Event) { e.Run.Kill() })
		require.Error(t, update(r.Stack))
		r.Heal()
		require.ErrorContains(t, update(r.Stack), "is stopped by [retry]")
	})
}

func TestAHopThatNeverStartedCanBeGivenUp(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos] = newTalos
		r.Break(fake.BackupFails, "")
		require.ErrorContains(t, update(r.Stack), "did not start")
		require.NoError(t, update(r.NewStack("other")))
		assert.Equal(t, status.Failed, r.state(t), "another stack's update hides nothing")

		r.Versions[cluster.Talos] = oldTalos
		require.NoError(t, update(r.Stack))
		assert.Equal(t, status.Idle, r.state(t))
	})
}

func TestAStagedUpgradeHasTimeToPull(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Talos: version.MustParse("1.12.11")}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos], r.Rollout.Timeouts.Node, r.Rollout.Timeouts.Pull = newTalos, fake.SlowBootTime/2, fake.SlowBootTime
		r.Break(fake.SlowBoot, "cp-1")
		require.NoError(t, update(r.Stack))
	})
}

func TestATrialOnThreeControlPlanes(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 3, Workers: 1}, func(t *testing.T, r *rig) {
		stale := r.NewStack("stale")
		r.Versions[cluster.Kubernetes], r.Trial = version.MustParse("1.35.9"), true
		require.NoError(t, update(r.Stack))
		assert.ElementsMatch(t, []string{"cp-1", "cp-2", "cp-3"}, r.did(fake.Change))

		stale.Versions[cluster.Kubernetes] = version.MustParse("1.34.13")
		require.ErrorContains(t, update(stale), "[unexpected-downgrade]")

		r.Trial = false
		require.NoError(t, update(r.Stack))
		assert.False(t, r.State().OnTrial())
	})
}

func TestAResumedUndoOfAnAPIServerTakesItsPodsBackToo(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 3}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Kubernetes], r.Rollout.OnFailure = version.MustParse("1.35.9"), policy.Stop
		// The leader goes last, and its three pods move together.
		r.Break(fake.APIServerCrashes, "cp-1")
		require.ErrorContains(t, update(r.Stack), "It was left as it is")

		r.Rollout.OnFailure = policy.RollBack
		require.ErrorContains(t, update(r.Stack), "hop rolled it back")
		assert.Equal(t, slices.Repeat([]version.Version{oldKubernetes}, 4), r.State().Nodes[0].Kubernetes)
	})
}
