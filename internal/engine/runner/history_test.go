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

func TestWithoutStateOnlyTheFileThatMadeAHopUndoesItUnconfirmed(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1}, func(t *testing.T, r *rig) {
		copied := r.NewStack("a stale copy")
		r.Stateless, copied.Stateless, r.Rollout.ConfirmRollback, copied.Rollout.ConfirmRollback = true, true, false, false
		r.Versions[cluster.Talos] = newTalos
		require.NoError(t, update(r.Stack))
		require.ErrorContains(t, update(copied), "[unexpected-downgrade]")

		r.Versions[cluster.Talos] = oldTalos
		require.NoError(t, update(r.Stack))
		assert.Len(t, r.did(fake.Reboot), 2)
	})
}

func TestTheHistoryHasWholeHopsAndIsBounded(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 1}, func(t *testing.T, r *rig) {
		r.Versions[cluster.Talos], r.Rollout.PauseAfter = newTalos, []policy.PausePoint{policy.AfterControlPlanes}
		require.ErrorContains(t, update(r.Stack), "is paused")
		time.Sleep(24 * time.Hour)
		require.NoError(t, update(r.Stack))
		history, err := r.Start().History()
		require.NoError(t, err)
		require.Len(t, history, 1)
		hop := history[0]
		assert.Equal(t, "2 nodes, one at a time", hop.Summary)
		require.Len(t, hop.Runs, 2)
		assert.Equal(t, []string{"paused", "completed"}, []string{hop.Runs[0].Result, hop.Runs[1].Result})
		assert.Equal(t, hop.Runs[0].Seconds+hop.Runs[1].Seconds, hop.Seconds, "the pause does not count")
		assert.Positive(t, hop.Runs[0].Seconds)

		for patch := range 60 {
			r.Versions[fake.Chart] = version.Version{Major: 1, Patch: patch + 1}
			require.NoError(t, update(r.Stack))
			time.Sleep(time.Minute)
		}
		history, err = r.Start().History()
		require.NoError(t, err)
		require.Len(t, history, 52, "fifty, and the latest of each component")
		assert.Equal(t, []string{"v1.13.9", "1.0.10", "1.0.60"}, []string{history[0].To, history[1].To, history[51].To})
	})
}
