package backup_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/backup"
)

func take(t *testing.T, from backup.Source, recipients ...string) (folder string) {
	t.Helper()
	store, err := backup.NewStore(t.TempDir(), backup.Options{Recipients: recipients})
	require.NoError(t, err)
	folder, err = store.Take(t.Context(), from)
	require.NoError(t, err)
	return folder
}

func TestVerifyNamesTheDamage(t *testing.T) {
	good := snapshot(t)
	original := take(t, source(good, nil))
	manifest, err := os.ReadFile(filepath.Join(original, backup.ManifestFile))
	require.NoError(t, err)
	edited := func(from, to string) []byte { return bytes.Replace(manifest, []byte(from), []byte(to), 1) }
	sum := func(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
	junk := withChecksum(bytes.Repeat([]byte("x"), 1<<15))
	const config = "machine-configs/cp-1.yaml"

	// A nil content removes the file.
	for want, changes := range map[string]map[string][]byte{
		"":                                     {backup.ManifestFile: append([]byte("\ufeff"), manifest...)},
		config + " is missing":                 {config: nil},
		config + ": it has changed":            {config: []byte("token: other")},
		"etcd.snapshot: it has changed":        {backup.SnapshotFile: good[:512]},
		"a copy did not restore":               {backup.SnapshotFile: junk, backup.ManifestFile: edited(sum(good), sum(junk))},
		"is not the folder of a backup: there": {backup.ManifestFile: nil},
		"lists no etcd.snapshot":               {backup.ManifestFile: []byte("{}")},
		"is damaged: unexpected end":           {backup.ManifestFile: manifest[:40]},
		"has format 2":                         {backup.ManifestFile: edited(`"format": 1`, `"format": 2`)},
		"it lies outside the backup":           {backup.ManifestFile: edited(config, "../elsewhere")},
	} {
		folder := t.TempDir()
		require.NoError(t, os.CopyFS(folder, os.DirFS(original)))
		for name, content := range changes {
			require.NoError(t, os.Remove(filepath.Join(folder, name)))
			if content != nil {
				require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
			}
		}
		opened, err := backup.Open(folder)
		if err == nil {
			err = opened.Verify(t.Context())
		}
		if want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestVerifyNeedsTheRightKey(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	other, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	opened, err := backup.Open(take(t, source(snapshot(t), nil), key.Recipient().String()))
	require.NoError(t, err)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	unlock := func(text string) error {
		path := filepath.Join(opened.Folder, "key")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		identities, err := backup.ReadIdentities(path)
		opened.Unlock(identities)
		return err
	}

	require.ErrorContains(t, unlock(key.Recipient().String()), "as `age-keygen` writes it")
	require.NoError(t, unlock(other.String()))
	require.ErrorContains(t, opened.Verify(t.Context()), "encrypted to another key")
	require.NoError(t, unlock("# created: today\r\n"+key.String()+"\r\n"))
	require.NoError(t, opened.Verify(t.Context()))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left, "the snapshot in clear")
}
