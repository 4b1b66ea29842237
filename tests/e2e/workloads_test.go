package e2e_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func TestCombinedNodesWithLonghornAndPostgres(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, `
talos: v1.13.5
kubernetes: v1.35.2
controlPlanes: 3
configPatches: ["cluster: {allowSchedulingOnControlPlanes: true}"]
timings: {boot: 300ms}`)
	require.NoError(t, h.Workloads.Install(t.Context(),
		workloads.Longhorn{}, workloads.LonghornVolume{Name: "files"}, workloads.App{Name: "files", Claim: "files"},
		workloads.Postgres{Nodes: []string{"cp-1", "cp-2"}, StorageClass: "local-path"},
		workloads.App{Name: "site", Replicas: 2, Node: "cp-3"},
	))
	site, err := h.Workloads.Site("default", "site")
	require.NoError(t, err)

	t.Run("they hop with no waiver and no setting", func(t *testing.T) {
		h.Set(t, "talosVersion", "v1.13.11")
		h.Up(t).Succeeds("cloudnative-pg, longhorn")
		assert.ElementsMatch(t, []string{"cp-1", "cp-2", "cp-3"}, h.Journal.Nodes(journal.Reboot))
		assert.Zero(t, site.Failures())
	})

	t.Run("the preview names hopeless budgets", func(t *testing.T) {
		require.NoError(t, h.Workloads.Install(t.Context(),
			workloads.Postgres{Name: "lone", Nodes: []string{"cp-2"}, StorageClass: "local-path"},
			workloads.LonghornVolume{Name: "only", Nodes: []string{"cp-3"}},
		))
		since := h.Mark()
		h.Set(t, "talosVersion", "v1.14.2")
		h.Preview(t).Fails(
			"[drain-blocked] cp-2: db/lone-1 is the only instance behind budget db/lone-primary.",
			"[drain-blocked] cp-3: It holds the only replica of Longhorn volume "+workloads.VolumeName("default", "only"),
		)
		assert.Empty(t, since())
	})
}

func TestSingleNodeWithLonghorn(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2, timings: {boot: 300ms}}")
	require.NoError(t, h.Workloads.Install(t.Context(),
		workloads.Longhorn{},
		workloads.LonghornVolume{Name: "one", Nodes: []string{"cp-1"}}, workloads.App{Name: "one", Claim: "one"},
		// Longhorn's default of three replicas, which one node can never hold.
		workloads.LonghornVolume{Name: "three"}, workloads.App{Name: "three", Claim: "three"},
	))

	t.Run("it hops with no waiver and no setting", func(t *testing.T) {
		h.Set(t, "talosVersion", "v1.13.11")
		h.Up(t).Succeeds("workloads, longhorn", "[outage] cp-1: It is not drained")
		assert.Equal(t, []string{"cp-1"}, h.Journal.Nodes(journal.Reboot))
		assert.Empty(t, h.Journal.Entries(journal.Cordon, journal.Evict))
	})

	t.Run("a hook exports the stack, and a check runs, in a hop of another kind", func(t *testing.T) {
		h.SetYAML(t, `
machineConfigPatches: ["machine: {nodeLabels: {rack: a}}"]
checks: [{name: rack, object: {apiVersion: v1, kind: Node, expression: "!object.spec.?unschedulable.orValue(false)"}}]
hooks: [{at: beforeHop, command: [sh, -c, 'pulumi stack export --file "$HOP_BACKUP_DIR/stack.json"']}]`)
		h.Up(t).Succeeds(`check "rack"`)
		exports, err := filepath.Glob(filepath.Join(h.Workspace.BackupDir(), "*", "stack.json"))
		require.NoError(t, err)
		assert.Len(t, exports, 1)
	})

	t.Run("malformed entries fail the preview by name", func(t *testing.T) {
		since := h.Mark()
		h.SetYAML(t, `
checks:
- {name: replicas, object: {apiVersion: apps/v1, kind: Deployment, expression: "object.spec.replicas >"}}
- {name: site, http: {url: "example.com/?token=marker-secret"}}
hooks: [{at: beforeNode, command: ["qm snapshot 100"]}]`)
		result := h.Preview(t).Fails(
			`checks[0] "replicas": object: expression: CEL at 1:23: Syntax error`,
			`checks[1] "site": http: url should read like https://host/path`,
			"hooks[0]: the command's first item is no program",
		)
		assert.NotContains(t, result.Output, "marker-secret")
		assert.Empty(t, since())
	})
}
