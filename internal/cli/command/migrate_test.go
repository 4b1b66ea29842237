package command_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	legacyPatch   = "machine:\n  kubelet:\n    extraMounts: [{destination: /var/a}]\n  sysctls:\n    a: b # why\n"
	migratedPatch = "machine:\n  kubelet:\n    extraMounts: [{destination: /var/a}]\n---\napiVersion: v1alpha1\nkind: SysctlConfig\nparams:\n  a: b # why\n"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(raw)
}

func TestMigrateWritesOnlyWhenAsked(t *testing.T) {
	t.Chdir(t.TempDir())
	windows := strings.NewReplacer("\n", "\r\n")
	require.NoError(t, os.WriteFile("real.yaml", []byte(windows.Replace(legacyPatch)), 0o640))
	require.NoError(t, os.Symlink("real.yaml", "patch.yaml"))
	before, err := os.Stat("real.yaml")
	require.NoError(t, err)

	status, out, told := hop(t, "", "migrate patch.yaml")
	assert.Zero(t, status)
	assert.Equal(t, migratedPatch, out)
	assert.Contains(t, told, "patch.yaml: moved 1 section, and the meaning is the same\n  kept machine.kubelet: machine.kubelet.extraMounts has no new home\n")
	assert.Equal(t, windows.Replace(legacyPatch), contentOf(t, "real.yaml"))

	status, out, _ = hop(t, "", "migrate --write patch.yaml")
	assert.Zero(t, status)
	assert.Empty(t, out)
	assert.Equal(t, windows.Replace(migratedPatch), contentOf(t, "real.yaml"))
	after, err := os.Stat("real.yaml")
	require.NoError(t, err)
	assert.Equal(t, before.Mode(), after.Mode())

	_, out, _ = hop(t, "", "migrate --json patch.yaml")
	assert.JSONEq(t, `{"files": [{"file": "patch.yaml", "patch": true, "changed": false,
		"kept": [{"section": "machine.kubelet", "why": "machine.kubelet.extraMounts has no new home"}]}]}`, out)
}

func TestMigrateWritesNothingIfOneFileIsBad(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("good.yaml", []byte(legacyPatch), 0o600))
	require.NoError(t, os.WriteFile("old.json", []byte(`[{"op": "remove", "path": "/cluster/proxy"}]`), 0o600))
	status, _, told := hop(t, "", "migrate --write good.yaml old.json")
	assert.Equal(t, 1, status)
	assert.Contains(t, told, "old.json: it is a JSON6902 patch")
	assert.Equal(t, legacyPatch, contentOf(t, "good.yaml"))
}
