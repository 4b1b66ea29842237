package e2e_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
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
