package backup_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/backup"
)

func TestAnAttachedFileIsEncryptedLikeItsBackup(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	store, err := backup.NewStore(filepath.Join(t.TempDir(), "backups"), backup.Options{Recipients: []string{key.Recipient().String()}})
	require.NoError(t, err)
	assert.Empty(t, store.Folders())
	dir, err := store.Take(t.Context(), source(snapshot(t), nil))
	require.NoError(t, err)
	require.Equal(t, []string{dir}, store.Folders())

	require.NoError(t, store.Attach(dir, "export.json", []byte("state")))
	assert.NoFileExists(t, filepath.Join(dir, "export.json"))
	sealed, err := os.Open(filepath.Join(dir, "export.json.age"))
	require.NoError(t, err)
	defer sealed.Close()
	opened, err := age.Decrypt(sealed, key)
	require.NoError(t, err)
	text, err := io.ReadAll(opened)
	require.NoError(t, err)
	assert.Equal(t, "state", string(text))
}
