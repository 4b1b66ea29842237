package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// site is a lab whose stack has adopted it.
type site struct{ *harness.Harness }

func adopted(t *testing.T, scenario string) site {
	t.Parallel()
	s := site{harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2, timings: {boot: 300ms}, "+scenario+"}")}
	s.Up(t).Succeeds()
	return s
}

// upUntil starts an update, and holds it at a change that has been made and not yet answered.
func (s site) upUntil(t *testing.T, at journal.Match) (run *harness.Process, release func()) {
	t.Helper()
	hold := s.Journal.Hold(at)
	t.Cleanup(hold.Release)
	run = s.StartUp(t)
	if _, err := hold.Wait(run.Context(t)); err != nil {
		t.Fatalf("the update ended early:\n%s", run.Output())
	}
	return run, hold.Release
}

func (s site) killAt(t *testing.T, at journal.Match) {
	t.Helper()
	run, release := s.upUntil(t, at)
	require.True(t, run.KillProvider())
	release()
	run.Wait(t).Fails()
	s.deleteLock(t) // This only spares the next run its ten seconds.
}

func (s site) deleteLock(t *testing.T) {
	t.Helper()
	require.NoError(t, s.Kube().CoordinationV1().Leases("kube-system").Delete(t.Context(), "hop-lock", metav1.DeleteOptions{}))
}

func (s site) record(t *testing.T) map[string]string {
	t.Helper()
	status, err := s.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), "hop-status", metav1.GetOptions{})
	require.NoError(t, err)
	return status.Data
}

func (s site) cordoned(t *testing.T, name string) bool {
	t.Helper()
	node, err := s.Kube().CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return node.Spec.Unschedulable
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	require.Eventually(t, func() bool { _, err := os.Stat(path); return err == nil }, 2*time.Minute, 20*time.Millisecond, path)
}

func TestARunThatHasLostItsLockChangesNothing(t *testing.T) {
	s := adopted(t, "workers: 1")

	_ = t.Run("while it reads the cluster, before its first step", func(t *testing.T) {
		s.Set(t, "talosVersion", "v1.13.8")
		defer s.Node("cp-1").SetFaults()
		defer s.Plane.Intercept(func(w plane.Write, next func() int) {
			if next(); w.Method == http.MethodPost && strings.HasSuffix(w.Path, "/leases") {
				s.Node("cp-1").SetFaults(scenario.ConnectionsStall)
				assert.NoError(t, s.Kube().CoordinationV1().Leases("kube-system").Delete(t.Context(), "hop-lock", metav1.DeleteOptions{}))
			}
		})()
		s.Up(t).Fails("did not start: this run no longer holds the cluster's lock", "Nothing that runs was changed")
	}) && t.Run("suspended while a node boots", func(t *testing.T) {
		const timeout = 10 * time.Second
		s.SetYAML(t, "{talosVersion: v1.13.8, rollout: {order: workersFirst, timeouts: {node: 10s}}}")
		first, release := s.upUntil(t, journal.On("worker-1", journal.Boot))
		time.Sleep(time.Second)
		resume := first.SuspendProvider(t)
		overdue := time.After(timeout)
		release()

		other := s.NewStack(t)
		other.Set(t, "talosVersion", "v1.13.8")
		other.Up(t).Succeeds("is done")
		<-overdue
		since, record := s.Mark(), s.record(t)
		resume()
		first.Wait(t).Fails("no longer holds the cluster's lock")
		assert.Empty(t, since())
		assert.Equal(t, record, s.record(t))
	}) && t.Run("in a hook that then fails", func(t *testing.T) {
		dir := t.TempDir()
		begun, fail := filepath.Join(dir, "begun"), filepath.Join(dir, "fail")
		s.SetYAML(t, "{talosVersion: v1.13.9, rollout: {order: workersFirst, drain: evict}}")
		s.Set(t, "hooks", []map[string]any{{"at": "afterDrain", "command": []string{"sh", "-c", `touch "$0"; until [ -e "$1" ]; do sleep 0.05; done; false`, begun, fail}}})
		run := s.StartUp(t)
		awaitFile(t, begun)
		since, record := s.Mark(), s.record(t)
		s.deleteLock(t)
		require.NoError(t, os.WriteFile(fail, nil, 0o600))
		run.Wait(t).Fails("no longer holds the cluster's lock")
		assert.Empty(t, since(), "not even an uncordon")
		assert.Equal(t, record, s.record(t))
	})
}

func TestALockThatOutlivesItsHopIsRemoved(t *testing.T) {
	s := adopted(t, "workers: 0")
	leases := s.Kube().CoordinationV1().Leases("kube-system")
	s.Set(t, "talosVersion", "v1.13.8")
	run, release := s.upUntil(t, journal.On("", journal.Snapshot))
	lock, err := leases.Get(t.Context(), "hop-lock", metav1.GetOptions{})
	require.NoError(t, err)
	release()
	run.Wait(t).Succeeds()

	// So it stands after a run that only repaired drift, and was killed at its very end: no input has changed.
	lock.ResourceVersion = ""
	_, err = leases.Create(t.Context(), lock, metav1.CreateOptions{})
	require.NoError(t, err)
	since := s.Mark()
	s.Up(t).Succeeds("This update removes the lock", "1 updated")
	_, err = leases.Get(t.Context(), "hop-lock", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
	assert.Empty(t, since())
}

func TestARunThatDiesWhileItTriesAConfig(t *testing.T) {
	s := adopted(t, "workers: 1")
	worker := s.Node("worker-1")
	s.Set(t, "machineConfigNodePatches", map[string][]string{"worker-1": {"machine: {nodeLabels: {tried: once}}"}})
	s.killAt(t, journal.On("worker-1", journal.Try))
	s.Preview(t).Succeeds("+ machine.nodeLabels")
	s.Up(t).Succeeds()
	assert.Contains(t, string(worker.State().StoredConfig), "tried: once")

	s.Set(t, "machineConfigNodePatches", map[string][]string{"worker-1": {
		"machine: {env: {MODE: new}}", "{apiVersion: v1alpha1, kind: BlackholeRouteConfig, name: 192.0.2.0/24}",
	}})
	s.killAt(t, journal.On("worker-1", journal.Try))
	assert.NotContains(t, string(worker.State().StoredConfig), "MODE", "only the network part was tried")
	s.Up(t).Succeeds("the change to its network is tried first")
	assert.Regexp(t, `(?s)MODE.*192\.0\.2\.0/24`, string(worker.State().Config))
	assert.Len(t, s.Journal.Entries(journal.Reboot), 1)
}
