package backup_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	etcdutl "go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"

	"github.com/hop-cluster/hop/internal/engine/backup"
)

func TestAWatchFromBeforeARestoreExpires(t *testing.T) {
	stored, err := backup.Open(take(t, source(snapshot(t), nil)))
	require.NoError(t, err)
	dir := t.TempDir()
	raised, err := stored.Raise(dir)
	require.NoError(t, err)
	var sent bytes.Buffer
	require.NoError(t, errors.Join(raised.Send(io.Discard), raised.Send(&sent), raised.Close()))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)

	// These are the calls with which Talos recovers.
	path, data, manager := filepath.Join(dir, "snapshot"), filepath.Join(dir, "data"), etcdutl.NewV3(zap.NewNop())
	require.NoError(t, os.WriteFile(path, sent.Bytes(), 0o600))
	_, err = manager.Status(path)
	require.NoError(t, err)
	const peer = "http://127.0.0.1:2380"
	require.NoError(t, manager.Restore(etcdutl.RestoreConfig{SnapshotPath: path, OutputDataDir: data, Name: "a", PeerURLs: []string{peer}, InitialCluster: "a=" + peer}))

	db := backend.NewDefaultBackend(zap.NewNop(), filepath.Join(data, "member", "snap", "db"))
	defer db.Close()
	store := mvcc.NewStore(zap.NewNop(), db, &lease.FakeLessor{}, mvcc.StoreConfig{})
	defer store.Close()
	key := []byte("/registry/secrets/x")
	_, err = store.Range(t.Context(), key, nil, mvcc.RangeOptions{Rev: stored.Etcd.Revision + 1e9})
	require.ErrorIs(t, err, mvcc.ErrCompacted)
	found, err := store.Range(t.Context(), key, nil, mvcc.RangeOptions{})
	require.NoError(t, err)
	assert.Equal(t, secret, string(found.KVs[0].Value))
}
