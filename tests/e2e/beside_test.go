package e2e_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

// TestBesidePulumiTalos follows docs/existing-stack.md. Stand-ins serve the types of pulumi-talos and pulumi-cilium.
func TestBesidePulumiTalos(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.9, kubernetes: v1.36.2, cilium: {version: 1.19.6}, timings: {boot: 300ms}}")
	others := &standIn{}
	h.Workspace.Setenv("PULUMI_DEBUG_PROVIDERS", others.serve(t, "talos")+","+others.serve(t, "cilium"))
	h.Precompile(t, "testdata/hosted")
	first := h.StackIn(t, "testdata/hosted")

	type entry = map[string]any
	built := map[string]entry{
		"secrets": {"type": "talos:machine/secrets:Secrets"}, "cp-1": {"type": "talos:machine/configurationApply:ConfigurationApply"},
		"cilium": {"type": "cilium:index/install:Install"}, "hubble": {"type": "cilium:index/hubble:Hubble"},
	}
	// edit sets a field of some resources. Without a field it removes them.
	edit := func(t *testing.T, field string, value any, names ...string) {
		resources := maps.Clone(built)
		for _, name := range names {
			if resources[name] = (entry{"type": built[name]["type"], field: value}); field == "" {
				delete(resources, name)
			}
		}
		first.Set(t, "resources", resources)
	}
	review := func(t *testing.T) harness.Result {
		return first.Run(t, "sh", "-c", "pulumi preview --json | hop review")
	}
	// The first program has no guard that would stop anything.
	first.Set(t, "allow", []string{"secrets", "cp-1", "cilium"})
	edit(t, "", nil)
	first.Up(t).Succeeds()
	require.Len(t, others.taken(), len(built))

	t.Run("a second stack upgrades, and the first has nothing to do", func(t *testing.T) {
		second, _ := h.Newcomer(t, filepath.Join(h.Workspace.Root, "bin", "hop"))
		second.LogIn(t)
		second.Run(t, "hop", "init", "--talosconfig", h.Talosconfig).Succeeds("ciliumVersion")
		second.Pulumi(t, "config", "rm-all", "ciliumVersion", "ciliumValuesFiles", "ciliumValues").Succeeds()
		assert.NotContains(t, second.Run(t, "hop", "up", "--yes").Succeeds().Output, "Cilium")
		assert.Empty(t, h.Journal.Entries())

		second.Pulumi(t, "config", "set", "kubeVersion", "v1.36.5").Succeeds()
		second.Run(t, "hop", "up", "--yes").Succeeds("is done", "machine.kubelet.image: ghcr.io/siderolabs/kubelet:v1.36.5")
		first.Preview(t, "--expect-no-changes").Succeeds()
		review(t).Succeeds()
	})

	t.Run("the review stops the first stack from undoing that", func(t *testing.T) {
		edit(t, "note", "another patch", "cp-1")
		review(t).Fails("[reinstall] cp-1", "overwrites the node's machine config")
		edit(t, "note", "another talosVersion", "secrets")
		review(t).Fails("[reinstall] secrets")
		others.taken() // The stand-ins hear of a preview's steps too.
	})

	t.Run("a patch on ConfigurationApply must go to hop too", func(t *testing.T) {
		const patch = "machine: {sysctls: {vm.swappiness: '10'}}"
		rendered := filepath.Join(t.TempDir(), "rendered.yaml")
		require.NoError(t, os.WriteFile(rendered, h.Node("cp-1").State().Config, 0o600))
		require.NoError(t, h.Node("cp-1").PatchConfig(patch))
		since := h.Mark()
		without := "resources:\n  config:\n    type: hop:MachineConfig\n    properties:\n      configs: {controlplane: " + rendered + "}\n"
		h.YAMLStack(t, without).Preview(t).Fails("[config-dropped] machine.sysctls")
		h.YAMLStack(t, without+"      nodePatches: {"+h.Node("cp-1").Address()+": [\""+patch+"\"]}\n").Up(t).Succeeds()
		assert.Empty(t, since(journal.ApplyConfig))
	})

	t.Run("Hubble must be retained with Install, and no guard asks for that", func(t *testing.T) {
		edit(t, "", nil, "hubble")
		review(t).Succeeds()
		edit(t, "retain", true, "cilium", "hubble")
		first.Up(t).Succeeds()
		edit(t, "", nil, "cilium", "hubble")
		review(t).Succeeds()
		first.Up(t).Succeeds()
	})
	assert.Empty(t, others.taken())
}
