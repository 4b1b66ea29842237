package stories_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// The homelab's add-ons are as old as its Kubernetes, and are not the stack's to move, so the route takes waivers.
func TestHomelabInOneCommand(t *testing.T) {
	needStories(t)
	h := harness.Start(t, "{talos: v1.11.0, kubernetes: v1.34.0, controlPlanes: 3, workers: 4}")
	require.NoError(t, h.Workloads.Install(t.Context(),
		workloads.Flux{Version: "2.7.1"},
		workloads.Postgres{Version: "1.28.0", Instances: 1, Nodes: []string{"worker-2"}},
		workloads.Kyverno{Version: "1.16.1", Replicas: 1, Node: "worker-1"},
	))
	h.SetYAML(t, "rollout: {deleteBehind: [db/pg-primary]}")
	h.Up(t).Succeeds()

	targets := []string{"route", "--talos", "1.14.9", "--kubernetes", "1.37.4"}
	h.Run(t, "hop", targets...).Succeeds("not made by hop", "To leave Flux as it is instead", "To leave Kyverno", "To leave CloudNativePG")

	h.SetYAML(t, `
checks:
  - name: admission
    object: {apiVersion: apps/v1, kind: Deployment, namespace: kyverno, name: kyverno-admission-controller, expression: object.status.readyReplicas >= 1}
waivers:
  - {guard: addon-window, component: kubernetes, target: v1.35.12, check: admission, reason: The add-ons follow in a later pull request.}
  - {guard: addon-window, component: kubernetes, target: v1.36.8, check: admission, reason: The add-ons follow in a later pull request.}
  - {guard: addon-window, component: kubernetes, target: v1.37.4, check: admission, reason: The add-ons follow in a later pull request.}`)
	h.Run(t, "hop", append(targets, "--run", "--yes")...).Succeeds("The route is done, after 8 hops")

	for _, name := range []string{"cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3", "worker-4"} {
		assert.Equal(t, "v1.14.9", h.Node(name).State().Version, name)
	}
	assert.Equal(t, "v1.37.4", h.Outputs(t)["kubeVersion"])
	assert.Len(t, h.Journal.Entries(journal.Reboot), 4*7)
	exports, err := filepath.Glob(filepath.Join(h.Workspace.BackupDir(), "*", "stack-export.json"))
	require.NoError(t, err)
	assert.Len(t, exports, 8)
	h.Run(t, "hop", "drift", "--versions").Succeeds()
	h.Run(t, "hop", targets...).Succeeds("Nothing to do")
}
