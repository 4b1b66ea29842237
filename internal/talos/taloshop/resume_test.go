package taloshop_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func TestAnInterruptedHopResumes(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.36.2\nworkers: 2")
	hop := to("v1.13.11")
	ctrlC := func(stop func()) { stop() }
	record := func() (r cluster.Record) {
		require.NoError(t, json.Unmarshal([]byte(b.tidy(t)["hop.talos"]), &r))
		return r
	}

	_, err := b.upWith(t, journal.On("cp-1", journal.Install), ctrlC, hop)
	require.ErrorContains(t, err, "interrupted at cp-1 (node 1 of 3)")
	first := record()
	require.Equal(t, cluster.Install, first.Steps[b.Node("cp-1").Address()].Action)

	said, err := b.preview(t, hop)
	require.NoError(t, err)
	require.Contains(t, said, "cp-1 (installed, not booted)")

	isWorkerReboot := func(e journal.Entry) bool { return e.Event == journal.Reboot && e.Node != "cp-1" }
	_, err = b.upWith(t, isWorkerReboot, ctrlC, hop)
	require.ErrorContains(t, err, "interrupted")
	require.NotContains(t, b.Journal.Nodes(journal.Install), "cp-1", "an install whose outcome is unknown is not repeated")
	rebooted := b.Journal.Nodes(journal.Reboot)

	_, err = b.up(t, hop)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"cp-1", "worker-1", "worker-2"}, append(rebooted, b.Journal.Nodes(journal.Reboot)...))
	for _, node := range b.Nodes() {
		require.Equal(t, node.State().Image, node.State().InstallImage)
		require.Equal(t, "v1.13.11", node.State().Version)
	}
	last := record()
	require.Equal(t, cluster.Record{
		Phase: cluster.PhaseCompleted, From: "v1.13.5", To: "v1.13.11", Requesters: []string{"test"}, Message: "done", Started: first.Started, Backup: first.Backup,
		Account: cluster.Account{Summary: "3 nodes, one at a time", Runs: last.Runs, RunCount: 3, Seconds: last.Seconds, Gates: []string{"etcd", "nodes", "workloads"}},
	}, last)
	require.Len(t, last.Runs, 3)
	require.Equal(t, []string{"interrupted", "completed"}, []string{last.Runs[0].Result, last.Runs[2].Result})
	require.FileExists(t, last.Backup+"/etcd.snapshot")

	t.Run("the old version put back while an image is installed and not booted", func(t *testing.T) {
		_, err := b.upWith(t, journal.On("worker-1", journal.Install), ctrlC, to("v1.14.2"), only("worker-1"))
		require.Error(t, err)
		_, err = b.up(t, hop)
		require.NoError(t, err)
		state := b.Node("worker-1").State()
		require.Equal(t, []string{"v1.13.11", "v1.13.11"}, []string{state.Version, state.NextVersion})
	})

	t.Run("a node that never returns", func(t *testing.T) {
		b.Node("worker-2").SetFaults(scenario.NeverReturns)
		_, err := b.up(t, to("v1.14.2"), only("worker-2"), nodeTimeout(8*time.Second))
		require.ErrorContains(t, err, "worker-2 was not healthy again within 8s (rollout.timeouts.node): it does not answer")
		require.ErrorContains(t, err, "To go back, set the version to v1.13.11.", "etcd has not moved")
	})
}

func TestNoWayDownWithANewerConfig(t *testing.T) {
	b := start(t, "talos: v1.12.6\nkubernetes: v1.34.1")
	said, err := b.preview(t, to("v1.11.6"))
	require.ErrorContains(t, err, "[unexpected-downgrade] [config-rejected]")
	require.Contains(t, said, "grubUseUKICmdline")
}

func TestTheLock(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.36.2\nworkers: 1")
	hop := to("v1.13.11")

	t.Run("a second stack is warned, and then refused", func(t *testing.T) {
		other := runnertest.Connect(t, b.settings)
		request, log := runnertest.Request(t, hop)
		var previewErr, applyErr error
		_, err := b.upWith(t, journal.On("", journal.Snapshot), func(func()) {
			_, previewErr = other.Preview(t.Context(), request)
			_, applyErr = other.Apply(t.Context(), request)
		}, hop, only("cp-1"))
		require.NoError(t, err, "the lock outlives the only control plane's reboot")
		require.NoError(t, previewErr)
		require.Contains(t, log.String(), "warn    [locked]")
		require.ErrorContains(t, applyErr, "[locked]")
		require.Equal(t, []string{"cp-1"}, b.Journal.Nodes(journal.Reboot))
	})

	t.Run("a run that loses it stops before its next change", func(t *testing.T) {
		var deleteErr error
		_, err := b.upWith(t, journal.On("worker-1", journal.Install), func(func()) {
			deleteErr = b.Kube().CoordinationV1().Leases("kube-system").Delete(t.Context(), "hop-lock", metav1.DeleteOptions{})
		}, hop)
		require.NoError(t, deleteErr)
		require.ErrorContains(t, err, "this run no longer holds the cluster's lock")
		require.Empty(t, b.Journal.Entries(journal.Reboot))
	})

	for _, name := range []string{"that of a dead run is taken over", "and is removed even when no hop is left to make"} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, b.Plane.Apply(t.Context(), []byte(
				"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: hop-lock, namespace: kube-system}, spec: {holderIdentity: dead}}")))
			_, err := b.up(t, hop)
			require.NoError(t, err)
			require.Equal(t, "Completed", b.tidy(t)["phase"])
		})
	}
}
