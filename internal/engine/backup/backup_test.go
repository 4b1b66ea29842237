package backup_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const secret = "marker-secret"

// snapshot is a database made by etcd's own storage code, followed by its checksum.
func snapshot(t *testing.T) []byte {
	t.Helper()
	db := backend.NewDefaultBackend(zap.NewNop(), filepath.Join(t.TempDir(), "db"))
	defer db.Close()
	schema.NewMembershipBackend(zap.NewNop(), db).MustCreateBackendBuckets()
	store := mvcc.NewStore(zap.NewNop(), db, &lease.FakeLessor{}, mvcc.StoreConfig{})
	defer store.Close()
	store.Put([]byte("/registry/secrets/x"), []byte(secret), lease.NoLease)

	var data bytes.Buffer
	copied := db.Snapshot()
	defer copied.Close()
	_, err := copied.WriteTo(&data)
	require.NoError(t, err)
	return withChecksum(data.Bytes())
}

func withChecksum(data []byte) []byte {
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func source(data []byte, err error) backup.Source {
	return backup.Source{
		Cluster: &cluster.Cluster{ID: "abc", Nodes: []cluster.Node{
			{Name: "cp-1", Address: "192.0.2.11", ControlPlane: true, Machine: cluster.Machine{Config: []byte("token: " + secret)}},
		}},
		Hop: backup.Hop{Component: cluster.Talos, From: "v1.13.5", To: "v1.13.11"},
		Snapshot: func(_ context.Context, to io.Writer) error {
			_, writeErr := to.Write(data)
			return errors.Join(writeErr, err)
		},
	}
}

func TestAnEncryptedBackupOpensWithItsKeyAlone(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	root := filepath.Join(t.TempDir(), "backups")
	store, err := backup.NewStore(root, backup.Options{Recipients: []string{key.Recipient().String()}})
	require.NoError(t, err)
	dir, err := store.Take(t.Context(), source(snapshot(t), nil))
	require.NoError(t, err)

	read := func(path ...string) []byte {
		content, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return content
	}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		if !entry.IsDir() {
			assert.NotContains(t, string(read(path)), secret, path)
		}
		return nil
	}))
	assert.Equal(t, "*\n", string(read(root, ".gitignore")))
	assert.Contains(t, string(read(dir, backup.RecoveryFile)), `hop restore . --force --identity "$KEY"`)

	var manifest backup.Manifest
	require.NoError(t, json.Unmarshal(read(dir, backup.ManifestFile), &manifest))
	assert.Equal(t, 1, manifest.Etcd.Keys)
	assert.Len(t, manifest.Files, 2)
	for name, sum := range manifest.Files {
		opened, err := age.Decrypt(bytes.NewReader(read(dir, name+".age")), key)
		require.NoError(t, err)
		content, err := io.ReadAll(opened)
		require.NoError(t, err)
		assert.Contains(t, string(content), secret)
		assert.Equal(t, sum, fmt.Sprintf("%x", sha256.Sum256(content)))
	}

	_, err = backup.NewStore(root, backup.Options{Recipients: []string{key.String()}})
	require.ErrorContains(t, err, "hop:backupRecipients[0] is not an age public key")
	assert.NotContains(t, err.Error(), key.String())
}

func TestAFailedBackupLeavesOnlyTheEarlierOnes(t *testing.T) {
	root, good := t.TempDir(), snapshot(t)
	store, err := backup.NewStore(root, backup.Options{})
	require.NoError(t, err)
	earlier, err := store.Take(t.Context(), source(good, nil))
	require.NoError(t, err)

	flipped := bytes.Clone(good)
	flipped[len(flipped)/2] ^= 1
	for want, bad := range map[string]backup.Source{
		"do not end in a checksum":    source(good[:len(good)-100], nil),
		"its checksum does not match": source(flipped, nil),
		"no space left on device":     source(good[:512], &fs.PathError{Op: "write", Path: "etcd.snapshot", Err: syscall.ENOSPC}),
		"did not restore":             source(withChecksum(bytes.Repeat([]byte("x"), 1<<15)), nil),
	} {
		_, err := store.Take(t.Context(), bad)
		assert.ErrorContains(t, err, want)
		left, err := filepath.Glob(filepath.Join(root, "*"))
		require.NoError(t, err)
		assert.Equal(t, []string{earlier}, left)
	}
}

// What is on the disk at any moment is what a kill would leave.
func TestAnEncryptedBackupIsNeverOnDiskInClear(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	root, good := t.TempDir(), snapshot(t)
	store, err := backup.NewStore(root, backup.Options{Recipients: []string{key.Recipient().String()}})
	require.NoError(t, err)
	sendAndLook := func(to io.Writer) error {
		_, err := to.Write(good)
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			assert.False(t, bytes.Contains(content, []byte(secret)), path)
			return err
		}))
		return err
	}
	watched := source(nil, nil)
	watched.Snapshot = func(_ context.Context, to io.Writer) error { return sendAndLook(to) }
	_, err = store.Take(t.Context(), watched)
	require.NoError(t, err)
	_, err = store.KeepRemains(watched.Cluster, watched.Cluster.ControlPlanes(), func(_ cluster.Node, to io.Writer) error { return sendAndLook(to) })
	require.NoError(t, err)

	flipped := bytes.Clone(good)
	flipped[len(flipped)/2] ^= 1
	for want, bad := range map[string][]byte{
		"do not end in a checksum": good[:len(good)-100], "its checksum does not match": flipped,
		"a copy does not read": withChecksum(bytes.Repeat([]byte("x"), 1<<15)),
	} {
		_, err := store.Take(t.Context(), source(bad, nil))
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(backup.BadSnapshot))
	}
}
