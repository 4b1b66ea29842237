package backup_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/backup"
)

func TestRoomIsCheckedWhereTheStoreWillBe(t *testing.T) {
	store, err := backup.NewStore(filepath.Join(t.TempDir(), "not", "yet"), backup.Options{})
	require.NoError(t, err)
	require.NoError(t, store.CheckRoom(414_000))
	require.ErrorContains(t, store.CheckRoom(1e18), "the backup needs 2.0 EB in ")
}
