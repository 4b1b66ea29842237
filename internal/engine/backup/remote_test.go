package backup_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/client/bucket"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/tests/lab/outside"
)

func TestABucket(t *testing.T) {
	server := outside.StartBucket(t)
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	open := func(address string) *backup.Store {
		store, err := backup.NewStore(t.TempDir(), backup.Options{Recipients: []string{key.Recipient().String()}, Bucket: address, Keep: 2})
		require.NoError(t, err)
		return store
	}
	store := open(server.URL)
	take := func(clusterID, name string) string {
		from := source(snapshot(t), nil)
		from.Cluster.ID = clusterID
		folder, err := store.Take(t.Context(), from)
		require.NoError(t, err)
		renamed := filepath.Join(store.Dir(), name)
		require.NoError(t, os.Rename(folder, renamed))
		require.NoError(t, store.Upload(t.Context(), renamed))
		return renamed
	}
	names := []string{"20260101T000000Z-needed", "20260102T000000Z-old", "20260103T000000Z-before-restore", "20260104T000000Z-cut", "20260105T000000Z-a", "20260106T000000Z-b"}
	for _, name := range names {
		take("ours", name)
	}
	last := take("theirs", "20250101T000000Z-theirs")
	require.NoError(t, os.Remove(filepath.Join(server.Dir, "home", "ours", names[3], "manifest.json.age")))
	stored := func() (folders []string) {
		require.NoError(t, filepath.WalkDir(server.Dir, func(path string, entry fs.DirEntry, err error) error {
			if text, _ := os.ReadFile(path); !entry.IsDir() {
				assert.True(t, strings.HasPrefix(string(text), "age-encryption.org/v1"), path)
				folders = append(folders, strings.Split(strings.TrimPrefix(path, server.Dir), "/")[3])
			}
			return err
		}))
		return slices.Compact(folders)
	}

	t.Run("a backup comes back whole", func(t *testing.T) {
		from, err := bucket.Open(server.URL)
		require.NoError(t, err)
		fetch := func(name, clusterID string, identity age.Identity) (string, error) {
			return backup.Download{From: from, Name: name, ClusterID: clusterID, Identities: []age.Identity{identity}}.Into(t.Context(), t.TempDir())
		}
		folder, err := fetch(backup.Newest, "ours", key)
		require.NoError(t, err)
		assert.Equal(t, names[5], filepath.Base(folder))
		keyFile := filepath.Join(t.TempDir(), "key")
		require.NoError(t, os.WriteFile(keyFile, []byte(key.String()), 0o600))
		fetched, err := backup.Open(folder)
		require.NoError(t, err)
		require.NoError(t, errors.Join(fetched.Unlock(keyFile), fetched.Verify(t.Context())))

		_, err = fetch(backup.Newest, "", key)
		require.ErrorContains(t, err, "it has backups of 2 clusters")
		_, err = fetch(names[3], "", key)
		require.ErrorContains(t, err, "the newest are "+names[5])
		other, _ := age.GenerateX25519Identity()
		_, err = fetch(names[0], "", other)
		require.ErrorContains(t, err, "another key")
	})

	t.Run("pruning spares the newest, the needed and other clusters'", func(t *testing.T) {
		removed, err := store.Prune(t.Context(), "ours", names[:1])
		require.NoError(t, err)
		assert.Equal(t, []string{names[1], names[3]}, removed)
		assert.Equal(t, []string{names[0], names[2], names[4], names[5], filepath.Base(last)}, stored())
		assert.Len(t, store.Folders(), 5)
	})

	t.Run("an upload that does not read back fails", func(t *testing.T) {
		address, endpoint, _ := strings.Cut(server.URL, "endpoint=")
		target, err := url.Parse(endpoint)
		require.NoError(t, err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = func(response *http.Response) error {
			if response.Request.Method == http.MethodGet {
				response.Body = io.NopCloser(bytes.NewReader(make([]byte, response.ContentLength)))
			}
			return nil
		}
		rotten := httptest.NewServer(proxy)
		defer rotten.Close()
		require.ErrorContains(t, open(address+"endpoint="+rotten.URL).Upload(t.Context(), last), "it reads back as something else")
		err = open(strings.Replace(server.URL, outside.BucketSecret, "planted-wrong-one", 1)).Upload(t.Context(), last)
		require.ErrorContains(t, err, "to hop:backupStore")
		assert.NotContains(t, err.Error(), "planted")
	})
}
