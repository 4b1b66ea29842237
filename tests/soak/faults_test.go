package soak_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/role"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
)

func TestFaultsAroundTheRun(t *testing.T) {
	t.Parallel()
	t.Run(talosLifecycle.name, faultsAroundTheRun)
}

func faultsAroundTheRun(t *testing.T) {
	r := setup{talosLifecycle, oneNode}.start(t)
	r.next(t)
	clean := r.Up(t).Succeeds().Took

	_ = t.Run("the backup disk is full", r.fullDisk) &&
		t.Run("two stacks start at once", r.twoStacks) &&
		t.Run("the certificate expires during the reboot", func(t *testing.T) { r.expiry(t, 2*clean) })
}

func (r *rig) fullDisk(t *testing.T) {
	earlier := r.backups(t)
	r.next(t)

	// A limit on the size of files fails a write halfway as a full disk does, and needs no privilege.
	r.Run(t, "sh", "-c", "ulimit -f 200 && exec pulumi up --yes --skip-preview --diff").
		Fails("did not start", r.Workspace.BackupDir(), "file too large")
	assert.Empty(t, r.Journal.Entries(journal.Install, journal.Reboot, journal.ApplyConfig))
	assert.Equal(t, earlier, r.backups(t))
	assert.Empty(t, r.leftovers(t))
	r.resume(t)
}

func (r *rig) twoStacks(t *testing.T) {
	r.next(t)
	other := r.NewStack(t)
	other.Set(t, "talosVersion", r.target)

	// Both runs have seen no lock before either may take it, and the winner waits until the loser has ended.
	var takers atomic.Int32
	both, meet := context.WithCancel(t.Context())
	defer meet()
	defer r.Plane.Intercept(func(w plane.Write, next func() int) {
		if w.Method == http.MethodPost && strings.HasSuffix(w.Path, "/leases") {
			if takers.Add(1) == 2 {
				meet()
			}
			<-both.Done()
		}
		next()
	})()
	hold := r.Journal.Hold(journal.On("", journal.Pull))
	defer hold.Release()

	first, second := r.StartUp(t), other.StartUp(t)
	var winner, loser *harness.Process
	select {
	case <-first.Done():
		winner, loser = second, first
	case <-second.Done():
		winner, loser = first, second
	}
	loser.Wait(t).Fails("[locked]")
	hold.Release()
	winner.Wait(t).Succeeds()
	assert.Len(t, r.Journal.Entries(journal.Install), 1)
	r.resume(t)
}

func (r *rig) expiry(t *testing.T, lifetime time.Duration) {
	r.next(t)
	talosconfig, err := r.IssueTalosconfig(lifetime, role.Admin)
	require.NoError(t, err)
	expired := time.After(lifetime + time.Second)
	r.Set(t, "hop:talosconfig", talosconfig)

	tp := newTap(r.Lab, "Talos reboot 1")
	defer tp.release()
	run := r.StartUp(t)
	select {
	case <-tp.reached:
		<-expired
	case <-run.Done():
		run.Wait(t).Fails("expired")
		t.Skip("the machine is so busy that the certificate expired before the reboot")
	}
	tp.release()
	result := run.Wait(t).Fails("[credentials]", "expired")
	assert.NotContains(t, result.Output, "rollout.timeouts.node", "an expired certificate is not taken for a slow reboot")
	assert.Empty(t, r.Journal.Entries(journal.Rollback))

	r.Set(t, "hop:talosconfig", nil)
	r.resume(t)
}

// A kubelet has four minutes. The pods that move with it have the node's whole timeout.
func TestASlowPodOutlastsTheKubeletsTimeout(t *testing.T) {
	if !full {
		t.Skip("it waits for over four minutes; make soak runs it")
	}
	t.Parallel()
	s := harness.Start(t, "{talos: v1.13.9, kubernetes: v1.35.8}")
	defer s.Fleet.AddRule(kubelet.Rule{Image: "kube-scheduler:v1.35.9", Delay: 250 * time.Second})()
	s.SetYAML(t, "{kubeVersion: v1.35.9, rollout: {timeouts: {node: 10m}}}")
	assert.Greater(t, s.Up(t).Succeeds("is done").Took, 4*time.Minute)
}
