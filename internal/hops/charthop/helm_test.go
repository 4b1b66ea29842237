package charthop_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

// helmCommand is a real helm binary that knows the lab, and nothing of the user's.
func helmCommand(t *testing.T, r *rig, tool, namespace string) func(args ...string) string {
	t.Helper()
	binary := toolstest.Program(t, tool, "helm")
	home := t.TempDir()
	return func(args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), binary, append(args, "--namespace", namespace)...)
		command.Env = []string{"HOME=" + home, "KUBECONFIG=" + r.Kubeconfig}
		var complaints strings.Builder
		command.Stderr = &complaints
		output, err := command.Output()
		require.NoError(t, err, "helm %v: %s", args, &complaints)
		return string(output)
	}
}

// besideHelm takes turns with the helm command on one release. Its values are those that cilium-cli would store.
func besideHelm(t *testing.T, r *rig, tool string, flags ...string) {
	helm := helmCommand(t, r, tool, system)
	before := r.cilium(t, "1.18.13", "{operator: {replicas: 1}, cluster: {name: home}, routingMode: tunnel, tunnelProtocol: vxlan}")
	values, err := yaml.Marshal(before.Values)
	require.NoError(t, err)
	helm(append([]string{"install", "cilium", charts.Archive(r.Charts, "cilium", "1.18.13"), "-f", writeFile(t, "values.yaml", string(values))}, flags...)...)
	defer helm("uninstall", "cilium")
	require.NoError(t, r.Settle(t.Context()))
	assert.Empty(t, r.pending(t, before))

	hop := r.cilium(t, "1.18.18", "")
	r.apply(t, hop).passes().omits("by hand")
	assert.YAMLEq(t, string(values), helm("get", "values", "cilium", "-o", "yaml"))
	assert.Regexp(t, `(?s)superseded\s+cilium-1.18.13.*deployed\s+cilium-1.18.18`, helm("history", "cilium"))

	pages, err := filepath.Glob(filepath.Join(r.backups, "*-cilium-*", "RECOVERY.md"))
	require.NoError(t, err)
	page, err := os.ReadFile(pages[len(pages)-1])
	require.NoError(t, err)
	advised := regexp.MustCompile(`(?m)^helm (.*)`).FindSubmatch(page)
	require.NotNil(t, advised, "%s", page)
	helm(strings.Fields(string(advised[1]))...)
	assert.Contains(t, r.pending(t, hop), "release kube-system/cilium is at 1.18.13")
	helm("upgrade", "cilium", charts.Archive(r.Charts, "cilium", "1.18.18"))
}

func valuesAsHelm(t *testing.T, r *rig) {
	const namespace = "echo-system"
	r.install(t, "echo", "1.2.0", "")
	first := writeFile(t, "first.yaml", "\uFEFF---\r\n# saved on Windows\r\nsettings:\r\n  list: [1, 2]\r\n  table: &shared {a: 1, b: 2}\r\n"+
		"  copy: {<<: *shared, b: 3}\r\n  replaced: {deep: true}\r\n  text: |\r\n    two\r\n    lines\r\n  unset: 1\r\n")
	second := writeFile(t, "second.yaml", `
settings:
  list: [3]
  table: {b: null, c: 4}
  replaced: plain
  unset: ~
  scalars: [yes, "yes", off, 0755, 0x1F, 1e3, 1000000, 12345678901234567890, 1.20, "1.20", 2026-01-01, 12:30]
  80: number as a key
podAnnotations: null
`)
	const inline = `{"settings": {"table": {"d": 1000000}}, "replicas": 0}`
	hop := r.addon(t, "echo", "1.2.0", inline)
	hop.ValuesFiles = []string{first, second}
	r.apply(t, hop).passes()
	byHop := r.last(t, namespace, "echo")

	for _, tool := range []string{"helm3", "helm4"} {
		helmCommand(t, r, tool, namespace)("upgrade", "echo", charts.Archive(r.Charts, "echo", "1.2.0"), "-f", first, "-f", second, "-f", writeFile(t, "inline.yaml", inline))
		byHelm := r.last(t, namespace, "echo")
		require.Greater(t, byHelm.Version, byHop.Version)
		assert.Equal(t, byHelm.Config, byHop.Config, tool)
		assert.Equal(t, strings.Fields(byHelm.Manifest), strings.Fields(byHop.Manifest), tool)
		assert.Empty(t, r.pending(t, hop), tool)
	}
}
