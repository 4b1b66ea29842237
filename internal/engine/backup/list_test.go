package backup_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/backup"
)

// backdate renames a backup, and has its manifest say that it was taken at the time with which the name begins.
func backdate(t *testing.T, folder, name string) string {
	b, err := backup.Open(folder)
	require.NoError(t, err)
	b.Taken, err = time.Parse("20060102T150405Z", name[:16])
	require.NoError(t, err)
	text, err := json.Marshal(b.Manifest)
	require.NoError(t, err)
	renamed := filepath.Join(filepath.Dir(folder), name)
	require.NoError(t, errors.Join(os.WriteFile(filepath.Join(folder, backup.ManifestFile), text, 0o600), os.Rename(folder, renamed)))
	return renamed
}

func TestTheNewestBackupIsTheClustersOwn(t *testing.T) {
	store, err := backup.NewStore(t.TempDir(), backup.Options{})
	require.NoError(t, err)
	take := func(cluster, authority, name string) string {
		from := source(snapshot(t), nil)
		from.Cluster.ID, from.Authority = cluster, authority
		folder, err := store.Take(t.Context(), from)
		require.NoError(t, err)
		return backdate(t, folder, name)
	}
	require.NoError(t, os.Rename(take("ours", "our-ca", "20260101T000000Z-a"), filepath.Join(store.Dir(), "keep")))
	ours := take("ours", "our-ca", "20260102T000000Z-b")
	take("ours", "our-ca", "20260103T000000Z-before-restore")
	take("theirs", "their-ca", "20260104T000000Z-c")
	old := take("old", "", "20260105T000000Z-d")

	assert.Equal(t, ours, store.Newest("ours", ""))
	assert.Equal(t, ours, store.Newest("", "our-ca"))
	assert.Equal(t, old, store.Newest("old", "old-ca"))
	assert.Empty(t, store.Newest("", "old-ca"))
	assert.Empty(t, store.Newest("", ""))
}
