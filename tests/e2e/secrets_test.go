package e2e_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
)

func TestWhatIsWrittenArrivesAndSecretsStayHidden(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2, timings: {boot: 200ms}}")
	s := h.NewStack(t)
	var sinks strings.Builder

	s.Set(t, "machineConfigPatches", []any{"PATCH", s.Secret(t, "machine: {nodeLabels: {team: planted-label, pin: x7}}")})
	s.Set(t, "talosInstallerRepository", s.Secret(t, "planted.example/mirror/"))
	s.Set(t, "talosVersion", "v1.13.11")
	file, err := os.ReadFile(s.StackFile())
	require.NoError(t, err)
	numbers := strings.Replace(string(file), "PATCH", "{machine: {nodeLabels: {a: 1.30, b: 010, c: 9223372036854775807}}}", 1)
	require.NoError(t, os.WriteFile(s.StackFile(), []byte(numbers), 0o600))

	sinks.WriteString(s.Run(t, "hop", "drift").Fails("+ machine.nodeLabels.team: (hidden)", "+ machine.nodeLabels.pin: (hidden)").Output)
	sinks.WriteString(s.Run(t, "hop", "drift", "--json").Fails().Output)
	sinks.WriteString(s.Run(t, "sh", "-c", "pulumi preview --json | hop review").Succeeds("machine.nodeLabels.team").Output)
	sinks.WriteString(s.Up(t).Succeeds("Talos v1.13.5 -> v1.13.11 is done").Output)
	s.Run(t, "hop", "drift").Succeeds("in sync")

	node, err := h.Kube().CoreV1().Nodes().Get(t.Context(), "cp-1", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Subset(t, node.Labels, map[string]string{"a": "1.30", "b": "010", "c": "9223372036854775807", "team": "planted-label"})

	status, err := h.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), "hop-status", metav1.GetOptions{})
	require.NoError(t, err)
	sinks.WriteString(status.String() + s.Export(t))
	reports, err := fs.Glob(os.DirFS(h.Workspace.BackupDir()), "*/*.md")
	require.NoError(t, err)
	require.Len(t, reports, 4)
	for _, name := range reports {
		report, err := os.ReadFile(filepath.Join(h.Workspace.BackupDir(), name))
		require.NoError(t, err)
		sinks.Write(report)
	}
	assert.NotContains(t, sinks.String(), "planted")
}

func TestWhatLooksSecretReachesNoSink(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2}")
	require.NoError(t, charts.Addon(h.Charts, "widgets", "1.2.0"))
	require.NoError(t, charts.InstallAddon(t.Context(), h.Plane.Admin(), h.Charts, "widgets", "widgets", "1.2.0", nil))
	values := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(values, []byte("settings: {extraEnv: [{name: AWS_SECRET_ACCESS_KEY, value: planted-in-a-file}]}"), 0o600))
	h.SetYAML(t, fmt.Sprintf(`addons: [{chart: widgets, version: 1.2.0, repository: %q, valuesFiles: [%q],
  values: {settings: {proxy: "http://me:planted-inline@proxy.example", peers: [{name: API_TOKEN, value: planted-in-a-list}]}}}]`, h.Charts, values))

	sinks := h.Preview(t).Succeeds("extraEnv: [secret]").Output
	sinks += h.Run(t, "sh", "-c", "pulumi preview --json | hop review").Succeeds("extraEnv: [secret]").Output
	sinks += h.Up(t).Succeeds("is done").Output
	sinks += h.Preview(t, "--expect-no-changes").Succeeds().Output + h.Export(t)
	reports, err := filepath.Glob(filepath.Join(h.Workspace.BackupDir(), "*", "REPORT.md"))
	require.NoError(t, err)
	require.Len(t, reports, 1)
	report, err := os.ReadFile(reports[0])
	require.NoError(t, err)
	assert.NotContains(t, sinks+string(report), "planted")
}
