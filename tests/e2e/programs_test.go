package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

func TestOtherPrograms(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2, cilium: {version: 1.18.10, values: {debug: {enabled: true}}}}")

	t.Run("the functions read the cluster", func(t *testing.T) {
		s := h.YAMLStack(t, `
variables:
  cluster: {fn::invoke: {function: hop:getCluster}}
  route: {fn::invoke: {function: hop:planRoute, arguments: {to: {talos: v1.14.9}}}}
  drift: {fn::invoke: {function: hop:getDrift, arguments: {patches: ["machine: {sysctls: {vm.swappiness: '10'}}"]}}}
outputs:
  versions: ${cluster.versions}
  address: ${cluster.nodes[0].address}
  first: ${route.hops[0].to}
  last: ${route.hops[1].to}
  inSync: ${drift.inSync}
  field: ${drift.nodes[0].fields[0]}
`)
		s.Up(t).Succeeds()
		outputs := s.Outputs(t)
		assert.Equal(t, map[string]any{"talos": "v1.13.5", "kubernetes": "v1.35.2", "cilium": "1.18.10"}, outputs["versions"])
		assert.Equal(t, h.Node("cp-1").Address(), outputs["address"])
		assert.Equal(t, []any{"v1.13.14", "v1.14.9"}, []any{outputs["first"], outputs["last"]})
		assert.Equal(t, false, outputs["inSync"])
		assert.Contains(t, outputs["field"], "sysctls")
	})

	t.Run("what was imported needs no change", func(t *testing.T) {
		s := h.YAMLStack(t, `
resources:
  talos: {type: hop:TalosVersion, properties: {targetVersion: 1.13.5}}
  kubernetes: {type: hop:KubernetesVersion, properties: {targetVersion: v1.35.2}}
  cilium: {type: hop:CiliumChart, properties: {targetVersion: 1.18.10}}
  config: {type: hop:MachineConfig}
`)
		file := filepath.Join(t.TempDir(), "import.json")
		require.NoError(t, os.WriteFile(file, []byte(`{"resources": [
			{"type": "hop:index:TalosVersion", "name": "talos", "id": "talos"},
			{"type": "hop:index:KubernetesVersion", "name": "kubernetes", "id": "kubernetes"},
			{"type": "hop:index:CiliumChart", "name": "cilium", "id": "cilium"},
			{"type": "hop:index:MachineConfig", "name": "config", "id": "machine-config"}]}`), 0o600))
		s.Pulumi(t, "import", "--yes", "--skip-preview", "--protect=false", "--generate-code=false", "--file", file).Succeeds("4 imported")
		s.Preview(t, "--expect-no-changes").Succeeds().HasNoWarning()
	})

	t.Run("the root program keeps just the secret leaves of values secret", func(t *testing.T) {
		h.Set(t, "ciliumValues", map[string]any{"debug": map[string]any{"enabled": false}, "cluster": map[string]any{"name": h.Secret(t, "marker")}})
		assert.NotContains(t, h.Preview(t).Fails("[values-dropped]", "enabled: false", "name: [secret]").Output, "marker")

		h.SetYAML(t, "ciliumValues: {debug: null}")
		h.Preview(t).Fails("values.debug is null")
	})

	t.Run("the Go example adopts", func(t *testing.T) {
		h.Precompile(t, "../../examples/go")
		s := h.StackIn(t, "../../examples/go")
		s.SetYAML(t, "{talosVersion: v1.13.5, kubeVersion: v1.35.2}")
		s.Up(t).Succeeds(`talosVersion: "v1.13.5"`)
	})

	assert.Empty(t, h.Journal.Entries())
}
