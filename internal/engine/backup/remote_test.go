package backup_test

import (
	"bytes"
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
	"time"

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
	// take gives a backup the date of its name.
	take := func(clusterID, name string) string {
		from := source(snapshot(t), nil)
		from.Cluster.ID = clusterID
		folder, err := store.Take(t.Context(), from)
		require.NoError(t, err)
		folder = backdate(t, folder, name)
		require.NoError(t, store.Upload(t.Context(), folder))
		return folder
	}
	const hop = "T000000Z-talos-v1.13.11"
	names := []string{"20260101" + hop, "20260102" + hop, "20260103T000000Z-before-restore", "20260104" + hop, "20260105" + hop, "20260106" + hop + "-2"}
	renamed := []string{"20250101" + hop + "-KEEP", "20250102" + hop + ".keep", "20250103T000000Z-before-the-migration"}
	for _, name := range slices.Concat(renamed, names) {
		take("ours", name)
	}
	renamedHere := take("ours", "20250104"+hop)
	require.NoError(t, os.Rename(renamedHere, filepath.Join(store.Dir(), "keep")))
	last := take("theirs", "20240101"+hop)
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
		dir := t.TempDir()
		fetch := func(name, clusterID string, identity age.Identity) (*backup.Backup, error) {
			return backup.Download{From: from, Name: name, ClusterID: clusterID, Identities: []age.Identity{identity}}.Into(t.Context(), dir)
		}
		fetched, err := fetch(backup.Newest, "ours", key)
		require.NoError(t, err)
		assert.Equal(t, names[5], filepath.Base(fetched.Folder))
		require.NoError(t, fetched.Verify(t.Context()))

		const snapshotFile = backup.SnapshotFile + ".age"
		require.NoError(t, os.WriteFile(filepath.Join(fetched.Folder, snapshotFile), []byte("damaged"), 0o600))
		again, err := fetch(backup.Newest, "ours", key)
		require.NoError(t, err, "a damaged local copy does not count")
		require.NoError(t, again.Verify(t.Context()))
		require.Error(t, fetched.Verify(t.Context()), "and is left as it is")

		whole, err := fetch(names[4], "ours", key)
		require.NoError(t, err)
		require.NoError(t, os.Remove(filepath.Join(server.Dir, "home", "ours", names[4], snapshotFile)))
		time.Sleep(100 * time.Millisecond) // The server caches its listing for 20 ms.
		_, err = fetch(names[4], "ours", key)
		require.ErrorContains(t, err, snapshotFile+" is missing", "nor does a whole one")
		require.NoError(t, whole.Verify(t.Context()))

		_, err = fetch(backup.Newest, "", key)
		require.ErrorContains(t, err, "it has backups of 2 clusters")
		_, err = fetch(names[3], "", key)
		require.ErrorContains(t, err, "the newest are "+names[5])
		other, _ := age.GenerateX25519Identity()
		_, err = fetch(names[0], "", other)
		require.ErrorContains(t, err, "another key")
	})

	t.Run("pruning spares the newest, the needed, the renamed and other clusters'", func(t *testing.T) {
		removed, err := store.Prune(t.Context(), "ours", names[:1])
		require.NoError(t, err)
		assert.Equal(t, []string{names[1], names[3]}, removed)
		assert.Equal(t, append(renamed, filepath.Base(renamedHere), names[0], names[2], names[4], names[5], filepath.Base(last)), stored())
		assert.Len(t, store.Folders(), 9)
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
