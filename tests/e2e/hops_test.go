package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/queue"
)

// The job that hop exists for: edit one version, read the preview, run it.
func TestEachHopAndThenAllAtOnce(t *testing.T) {
	t.Parallel()
	queue.Jump(t)
	for name, size := range map[string]string{"one node": "controlPlanes: 1", "seven nodes": "controlPlanes: 3, workers: 4"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The lab's own chart has every patch. The published ones have a test of their own.
			h := harness.Start(t, "{talos: v1.12.6, kubernetes: v1.34.1, ownCharts: true, cilium: {version: 1.19.6}, timings: {boot: 300ms}, "+size+"}")

			h.Up(t).Succeeds("Talos v1.12.6: nothing to change", "Cilium 1.19.6: nothing to change", "Kubernetes v1.34.1: nothing to change")
			require.Empty(t, h.Journal.Entries(), "adopting changes nothing")
			requireNothingOfHopsIn(t, h)

			bump(t, h, "{talosVersion: v1.12.12}", "Talos v1.12.6 -> v1.12.12")
			requireRunning(t, h, "v1.12.12", "1.19.6", "v1.34.1")
			require.Len(t, h.Journal.Entries(journal.Reboot), len(h.Nodes()))

			bump(t, h, "{ciliumVersion: 1.19.12}", "Cilium 1.19.6 -> 1.19.12")
			requireRunning(t, h, "v1.12.12", "1.19.12", "v1.34.1")

			bump(t, h, "{kubeVersion: v1.35.12}", "Kubernetes v1.34.1 -> v1.35.12")
			requireRunning(t, h, "v1.12.12", "1.19.12", "v1.35.12")
			require.Empty(t, h.Journal.Entries(journal.Reboot, journal.Cordon))

			// Neither the Talos nor the Cilium that runs now would do for Kubernetes 1.36.
			h.Set(t, "kubeVersion", "v1.36.8")
			h.Preview(t).Fails("[talos-window]", "[addon-window]")
			headlines := []string{"Talos v1.12.12 -> v1.13.14", "Cilium 1.19.12 -> 1.20.6", "Kubernetes v1.35.12 -> v1.36.8"}
			said := bump(t, h, "{talosVersion: v1.13.14, ciliumVersion: 1.20.6}", headlines...)
			requireRunning(t, h, "v1.13.14", "1.20.6", "v1.36.8")
			var order []int
			for _, headline := range headlines {
				order = append(order, strings.Index(said, headline), strings.Index(said, headline+" is done"))
			}
			require.True(t, slices.IsSorted(order), "each hop ends before the next begins: %v", order)

			bump(t, h, "{talosVersion: v1.14.9}", "Talos v1.13.14 -> v1.14.9", "[etcd-one-way]")
			requireRunning(t, h, "v1.14.9", "1.20.6", "v1.36.8")
			require.Len(t, h.Journal.Entries(journal.Reboot), len(h.Nodes()))
		})
	}
}

// bump previews an edit, runs it, and previews again. It leaves the run in the journal, and returns what it printed.
func bump(t *testing.T, h *harness.Harness, edit string, shown ...string) string {
	t.Helper()
	h.SetYAML(t, edit)
	h.Journal.Clear()
	h.Preview(t).Succeeds(shown...)
	require.Empty(t, h.Journal.Entries(), "a preview changes nothing")

	said := h.Up(t).Succeeds(shown...).Output
	firstChange := slices.IndexFunc(h.Journal.Entries(), func(e journal.Entry) bool { return e.Event != journal.Pull })
	require.Equal(t, journal.Snapshot, h.Journal.Entries()[firstChange].Event, "the snapshot comes before any change")

	h.Preview(t, "--expect-no-changes").Succeeds()
	return said
}

func requireRunning(t *testing.T, h *harness.Harness, talos, cilium, kubernetes string) {
	t.Helper()
	for _, node := range h.Nodes() {
		state := node.State()
		require.Equal(t, talos, state.Version, node.Name())
		require.Equal(t, state.Image, state.InstallImage, node.Name())
		for component, running := range state.Kubernetes {
			require.Equal(t, kubernetes, running, "%s on %s", component, node.Name())
		}
	}
	agents, err := h.Kube().CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: "k8s-app=cilium"})
	require.NoError(t, err)
	require.Len(t, agents.Items, len(h.Nodes()))
	for _, agent := range agents.Items {
		require.Contains(t, agent.Spec.Containers[0].Image, ":v"+cilium)
	}
}

func requireNothingOfHopsIn(t *testing.T, h *harness.Harness) {
	t.Helper()
	ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=hop"}
	configMaps, err := h.Kube().CoreV1().ConfigMaps("").List(t.Context(), ours)
	require.NoError(t, err)
	require.Empty(t, configMaps.Items)
}
