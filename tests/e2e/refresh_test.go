package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

const schematicWithFuse = "customization:\n  systemExtensions:\n    officialExtensions:\n      - siderolabs/fuse3\n"

func TestStateFollowsTheCluster(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, `
talos: v1.13.5
kubernetes: v1.36.2
schematics: ["`+strings.ReplaceAll(schematicWithFuse, "\n", `\n`)+`"]`)
	node := h.Node("cp-1")
	h.Set(t, "kubeVersion", nil)
	h.Up(t).Succeeds()

	t.Run("a failed change of schematic is still a change", func(t *testing.T) {
		before := node.State().Schematic
		h.Set(t, "talosSchematic", schematicWithFuse)
		node.SetFaults(scenario.InstallerFails)
		h.Up(t).Fails()
		failed := savedResources(t, h.Stack)["talos"]
		assert.NotContains(t, failed.Inputs, "schematic")
		assert.NotContains(t, failed.Outputs, "schematic")
		assert.Equal(t, "Failed", failed.Outputs["lastHop"].(map[string]any)["result"])

		node.SetFaults()
		h.Up(t).Succeeds()
		assert.NotEqual(t, before, node.State().Schematic)
	})

	t.Run("refresh sees a manual rollback, and the next preview is the hop again", func(t *testing.T) {
		h.Set(t, "talosVersion", "v1.13.11")
		h.Up(t).Succeeds()

		rolledBack := h.Journal.Hold(journal.On("cp-1", journal.Boot))
		require.NoError(t, labtest.TalosClient(t, h.Lab).Rollback(t.Context()))
		_, err := rolledBack.Wait(t.Context())
		require.NoError(t, err)
		rolledBack.Release()
		require.NoError(t, node.WaitReady(t.Context()))

		h.Preview(t).Succeeds("Talos v1.13.5 -> v1.13.11")
		h.Refresh(t).Succeeds("cp-1 runs v1.13.5")
		talos := savedResources(t, h.Stack)["talos"]
		assert.Equal(t, "v1.13.5", talos.Outputs["currentVersion"])
		assert.Equal(t, map[string]any{"cp-1": "v1.13.5"}, talos.Outputs["nodes"])
		h.Preview(t).Succeeds(`"v1.13.5" => "v1.13.11"`)
	})

	t.Run("an outage keeps the state", func(t *testing.T) {
		h.Set(t, "talosVersion", "v1.13.5")
		h.Set(t, "kubeVersion", "v1.36.2")
		h.Up(t).Succeeds()
		before := savedResources(t, h.Stack)

		onceAndSoon := func(result harness.Result) {
			t.Helper()
			assert.Equal(t, 1, strings.Count(result.Output, "cannot reach"), result.Output)
			assert.Less(t, result.Took, 15*time.Second)
		}
		node.SetFaults(scenario.ConnectionsStall)
		onceAndSoon(h.Refresh(t).Fails())
		require.NoError(t, h.StopNode("cp-1"))
		onceAndSoon(h.Preview(t, "--expect-no-changes").Succeeds("goes by the stack's state"))
		h.Set(t, "talosVersion", "v1.13.11")
		onceAndSoon(h.Up(t).Fails())
		assert.Equal(t, before, savedResources(t, h.Stack))
	})
}

func TestRefreshAfterANodeHasLeft(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2, workers: 1}")
	h.SetYAML(t, `
machineConfigNodePatches: {worker-1: ["machine: {nodeLabels: {disk: fast}}"]}
talosNodeOverrides: {worker-1: {installerRepository: factory.talos.dev}}`)
	h.Up(t).Succeeds()

	require.NoError(t, h.StopNode("worker-1"))
	require.NoError(t, h.Kube().CoreV1().Nodes().Delete(t.Context(), "worker-1", metav1.DeleteOptions{}))
	h.Refresh(t).Succeeds()

	h.Set(t, "talosVersion", "v1.13.11")
	h.Preview(t).Fails(`nodeOverrides: unknown node "worker-1"`)
	h.SetYAML(t, "{talosNodeOverrides: null, machineConfigNodePatches: null}")
	h.Preview(t).Succeeds("Talos v1.13.5 -> v1.13.11")
}
