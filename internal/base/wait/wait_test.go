package wait_test

import (
	"context"
	"errors"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/base/wait"
)

var errNotYet = errors.New("cp-1 is not Ready")

func TestAWaitEndsInTimeAndSaysWhatFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, first := time.Now(), true
		err := wait.For(t.Context(), time.Minute, nil, func(ctx context.Context) error {
			if first {
				first = false
				return errNotYet
			}
			<-ctx.Done()
			return ctx.Err()
		})
		require.EqualError(t, err, "after 1m0s: cp-1 is not Ready")
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestACallThatSeesTheDeadlineBeforeItsContextDoesNotReplaceTheReason(t *testing.T) {
	first := true
	err := wait.For(t.Context(), 200*time.Millisecond, nil, func(ctx context.Context) error {
		if first {
			first = false
			return errNotYet
		}
		// Sleeping would give the context's timer its turn.
		for deadline, _ := ctx.Deadline(); time.Now().Before(deadline); {
			continue
		}
		return errors.New("no answer in time")
	})
	require.ErrorIs(t, err, errNotYet)
}

func TestAFinalErrorIsNotWaitedOut(t *testing.T) {
	calls := 0
	err := wait.For(t.Context(), time.Hour, nil, func(context.Context) error {
		calls++
		return wait.Final(errNotYet)
	})
	require.ErrorIs(t, err, errNotYet)
	assert.Equal(t, 1, calls)
}

func TestTheTimeoutStartsAgainOnlyWhileWorkAdvances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pods, perPod = 5, 40 * time.Second
		start := time.Now()
		err := wait.WhileAdvancing(t.Context(), time.Minute, nil, func(context.Context) (int, error) {
			return min(int(time.Since(start)/perPod), pods), errNotYet
		})
		require.ErrorAs(t, err, new(*wait.Timeout))
		assert.InDelta(t, (pods*perPod + time.Minute).Seconds(), time.Since(start).Seconds(), 2)
	})
}

func TestATimeoutIsNotDecidedByAReadingFromBeforeASuspension(t *testing.T) {
	calls := 0
	require.NoError(t, wait.For(t.Context(), time.Second, nil, func(context.Context) error {
		if calls++; calls > 1 {
			return nil
		}
		require.NoError(t, exec.Command("sh", "-c", "kill -STOP $PPID; sleep 3; kill -CONT $PPID").Run())
		return errNotYet
	}))
}
