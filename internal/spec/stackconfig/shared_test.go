package stackconfig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func both(t *testing.T, project, stack string) (File, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte("config:\n"+project), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.dev.yaml"), []byte("config:\n"+stack), 0o600))
	return Open(dir, "site", "dev")
}

func TestAKeyThatIsWrittenTwiceIsAnError(t *testing.T) {
	for _, twin := range []string{"rollout", "site:rollout", "site:config:rollout"} {
		_, err := both(t, "", "  site:rollout: {soak: 1m}\n  "+twin+": {drain: none}")
		assert.ErrorContains(t, err, "Pulumi.dev.yaml has one key twice: site:rollout on line 2, and "+twin+" on line 3.")
	}
	_, err := both(t, "  kubeVersion: v1.36.2\n  site:kubeVersion: v1.35.2", "")
	require.ErrorContains(t, err, "Pulumi.yaml has one key twice")
	_, err = both(t, "  kubeVersion: v1.36.2", "  site:kubeVersion: v1.35.2\n  other:kubeVersion: a")
	assert.NoError(t, err)
}

func TestTheProjectsRolloutLiesUnderTheStacks(t *testing.T) {
	file, err := both(t, "  rollout: {value: {window: {schedule: '0 2 * * *'}, maxUnavailable: 2, soak: 1h, order: workersFirst, timeouts: {drain: 1m, gate: 2m}}}",
		"  site:rollout: {order: controlPlanesFirst, timeouts: {gate: 3m}, soak: null}")
	require.NoError(t, err)
	value, _ := file.Value("rollout", `{"order": "controlPlanesFirst", "timeouts": {"gate": "3m"}, "soak": ""}`, false)
	assert.Equal(t, map[string]any{
		"window": map[string]any{"schedule": "0 2 * * *"}, "maxUnavailable": 2.0, "order": "controlPlanesFirst",
		"timeouts": map[string]any{"drain": "1m", "gate": "3m"},
	}, value)
}

func TestTheProjectsSafeguardsAreNotDropped(t *testing.T) {
	const project = `
  checks: {value: [{name: web}, {name: dns}]}
  hooks: {default: [{at: beforeNode, command: [noout]}]}
  reinstall: {value: {hosts: ["cloud:index:Server"]}}`
	_, err := both(t, project, "  checks: [{name: web}]\n  hooks: [{at: beforeNode, command: [other]}]\n  reinstall: {allow: [new]}")
	for _, lost := range []string{`drop the check "dns". Copy`, "drop a hook at beforeNode.", "drop cloud:index:Server."} {
		require.ErrorContains(t, err, lost)
	}
	_, err = both(t, project, "  checks: [{name: dns}, {name: web}, {name: more}]")
	assert.NoError(t, err)
}
