package runner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/fake"
)

func TestAPauseHoldsEverythingAfterTheOpenStep(t *testing.T) {
	for moment, hooks := range map[policy.Moment][]string{
		policy.BeforeHop: {"beforeHop", "finally"},
		policy.AfterNode: {"beforeHop", "beforeNode", "afterDrain", "afterNode", "finally"},
		policy.AfterHop:  {"beforeHop", "beforeNode", "afterDrain", "afterNode", "afterHop", "finally"},
		policy.Finally:   {"beforeHop", "beforeNode", "afterDrain", "afterNode", "afterHop", "finally"},
	} {
		onFakes(t, fake.Shape{ControlPlanes: 1}, func(t *testing.T, r *rig) {
			minor := version.MustParse("1.35.9")
			r.Versions[cluster.Talos], r.Versions[cluster.Kubernetes] = newTalos, minor
			r.at(hookAt(moment), func(fake.Event) {
				_, err := r.Start().Pause()
				assert.NoError(t, err)
			})
			require.ErrorContains(t, update(r.Stack), "ran `hop pause`", moment)
			assert.Equal(t, hooks, r.did(fake.Hook))
			assert.Equal(t, []version.Version{oldKubernetes}, r.State().Versions(cluster.Kubernetes))

			require.NoError(t, update(r.Stack))
			assert.Equal(t, []version.Version{minor}, r.State().Versions(cluster.Kubernetes))
		})
	}
}

func TestASoakComesAfterEachStageAndTheCanary(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 3}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos], r.Rollout.Soak = newTalos, 15*time.Minute
		start := time.Now()
		require.NoError(t, update(r.Stack))
		assert.InDelta(t, 30, time.Since(start).Minutes(), 1)
	})
}

func TestAStaleStackDoesNotUndoAnUnfinishedHop(t *testing.T) {
	for _, confirm := range []bool{true, false} {
		for _, killed := range []bool{true, false} {
			onFakes(t, fake.Shape{ControlPlanes: 3, Workers: 1}, func(t *testing.T, r *rig) {
				stale := r.NewStack("stale")
				r.Versions[cluster.Talos], r.Rollout.PauseAfter = newTalos, []policy.PausePoint{policy.AfterControlPlanes}
				r.at(func(e fake.Event) bool { return killed && e.Moment == policy.AfterNode }, func(e fake.Event) { e.Run.Kill() })
				require.Error(t, update(r.Stack))
				r.did(fake.Reboot)

				stale.Rollout.ConfirmRollback = confirm
				require.ErrorContains(t, update(stale), "[unexpected-downgrade]")
				assert.Empty(t, r.did(fake.Reboot))

				r.Versions[cluster.Talos], r.Rollout.ConfirmRollback = oldTalos, !killed && confirm
				assert.Equal(t, !killed && confirm, update(r.Stack) != nil, "its own stack needs a waiver only to undo a pause, and only if it asks for one")
			})
		}
	}
}
