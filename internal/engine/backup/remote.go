package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// In a bucket, a backup is the files under <cluster ID>/<name of its folder>/, each of them encrypted.

// Newest stands for the name of the latest backup in a bucket.
const Newest = "latest"

// clearFiles are encrypted only in the bucket. The manifest is last: a backup that has it is whole.
var clearFiles = []string{RecoveryFile, ManifestFile}

// Uploads reports whether backups go to a bucket too.
func (s *Store) Uploads() bool { return s.bucket != nil }

// Upload copies a finished backup to the bucket, and reads each file back.
func (s *Store) Upload(ctx context.Context, folder string) error {
	b, err := Open(folder)
	if err != nil {
		return err
	}
	staging, err := os.MkdirTemp("", "hop-upload-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	for _, name := range append(slices.Sorted(maps.Keys(b.Files)), clearFiles...) {
		sealed := filepath.Join(folder, name+sealedSuffix)
		if slices.Contains(clearFiles, name) {
			sealed = filepath.Join(staging, name)
			if err := s.encrypt(sealed, func(to io.Writer) error { return copyFile(to, filepath.Join(folder, name)) }); err != nil {
				return err
			}
		}
		if err := s.put(ctx, sealed, path.Join(fileName(b.ClusterID), filepath.Base(folder), name+sealedSuffix)); err != nil {
			return fmt.Errorf("uploading %s to hop:backupStore: %w", name, err)
		}
	}
	return nil
}

func (s *Store) put(ctx context.Context, local, key string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := s.bucket.Put(ctx, key, file, info.Size()); err != nil {
		return err
	}
	stored := sha256.New()
	if err := s.bucket.Get(ctx, key, stored); err != nil {
		return fmt.Errorf("reading it back: %w", err)
	}
	sent, err := checksum(local)
	if err == nil && sent != hex.EncodeToString(stored.Sum(nil)) {
		return errors.New("it reads back as something else")
	}
	return err
}

// uploaded lists the whole backups among a bucket's keys as cluster/name, from old to new.
func uploaded(keys []string) (backups []string) {
	for _, key := range keys {
		if folder, file := path.Split(key); file == ManifestFile+sealedSuffix && strings.Count(folder, "/") == 2 {
			backups = append(backups, path.Clean(folder))
		}
	}
	slices.SortFunc(backups, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
	return backups
}
