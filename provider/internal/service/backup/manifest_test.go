package backup_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/provider/internal/service/backup"
)

// The fixture is what that release wrote. It must never be edited or made anew.
func TestAManifestOfRelease010OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/0.1.0/manifest.json")
	require.NoError(t, err)
	var manifest backup.Manifest
	require.NoError(t, json.Unmarshal(stored, &manifest))
	assert.Equal(t, "v1.13.11", manifest.To)
	assert.Contains(t, manifest.Files, backup.SnapshotFile)

	written, err := json.Marshal(manifest)
	require.NoError(t, err)
	var before, after map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(stored, &before))
	require.NoError(t, json.Unmarshal(written, &after))
	for key, value := range before {
		assert.JSONEq(t, string(value), string(after[key]), key)
	}
}
