package soak_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/plane/planetest"
)

// rivals are what other people do to a cluster while a run is at work on it.
var rivals = []mishap{
	{name: "the lock is deleted", slow: true, strike: deleteLock, judge: hasLostTheLock},
	{name: "suspended and overtaken", slow: true, strike: overtake, judge: hasLostTheLock},
	{name: "a node is changed by hand", slow: true, strike: changeByHand, judge: func(t *testing.T, _ *rig, result harness.Result) {
		assert.Contains(t, result.Output, "changed by someone else")
	}},
}

// inFlight is how long the changes that were sent together with the held one may take to arrive.
const inFlight = time.Second

func deleteLock(t *testing.T, r *rig, run *harness.Process, at place) func() {
	time.Sleep(inFlight)
	if len(r.Nodes()) == 1 {
		// The change may keep the only etcd member down, and nobody can delete the lock before that is back.
		defer run.SuspendProvider(t)()
		at.answer()
	}
	planetest.Eventually(t, func(c *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if err := r.Kube().CoordinationV1().Leases(system).Delete(ctx, "hop-lock", metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			assert.NoError(c, err)
		}
	})
	return nil
}

// overtake has a second stack finish the hop while the first run stands still.
func overtake(t *testing.T, r *rig, run *harness.Process, at place) func() {
	time.Sleep(inFlight)
	resume := run.SuspendProvider(t)
	defer resume()
	at.answer()
	other := r.rival(t)
	if at.rebooting {
		time.Sleep(inFlight)
	}
	r.awaitLoneNode(t)
	other.Up(t).Succeeds()
	return nil
}

// changeByHand power-cycles a worker that hop has not just changed, and edits its config.
func changeByHand(t *testing.T, r *rig, _ *harness.Process, at place) func() {
	if len(r.Nodes()) == 1 {
		return nil
	}
	victim := r.Node("worker-1")
	if at.node == victim.Name() {
		victim = r.Node("worker-2")
	}
	victim.PowerOff()
	victim.PowerOn()
	require.NoError(t, victim.WaitReady(t.Context()))
	require.NoError(t, victim.PatchConfig(fmt.Sprintf("machine: {nodeAnnotations: {by-hand: round-%d}}", r.hops)))
	return nil
}

func hasLostTheLock(t *testing.T, _ *rig, result harness.Result) {
	assert.Regexp(t, `no longer holds the cluster's lock|\[locked\]`, result.Output)
}
