package backup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// NameOf is a backup's name, from the path of its folder on any machine.
func NameOf(folder string) string { return folder[strings.LastIndexAny(folder, `/\`)+1:] }

// Prune removes a cluster's backups, here and in the bucket, but for the newest that are to be kept and the needed ones.
// What a restore saved is the only copy of what it wiped, and stays too. It returns the names that it removed.
func (s *Store) Prune(ctx context.Context, clusterID string, needed []string) (removed []string, err error) {
	if s.keep == 0 {
		return nil, nil
	}
	old := func(names []string) []string {
		names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, beforeRestore) || !takenName.MatchString(name) })
		return slices.DeleteFunc(names[:max(len(names)-s.keep, 0)], func(name string) bool { return slices.Contains(needed, name) })
	}
	var here []string
	for _, folder := range s.Folders() {
		if b, err := Open(folder); err == nil && b.ClusterID == clusterID {
			here = append(here, filepath.Base(folder))
		}
	}
	for _, name := range old(here) {
		// Without its manifest, what a failure leaves cannot pass for a backup.
		if err := cmp.Or(os.Remove(filepath.Join(s.dir, name, ManifestFile)), os.RemoveAll(filepath.Join(s.dir, name))); err != nil {
			return removed, err
		}
		removed = append(removed, name)
	}
	if s.Uploads() {
		var there []string
		there, err = s.pruneBucket(ctx, fileName(clusterID)+"/", old)
		removed = append(removed, there...)
	}
	return slices.Compact(slices.Sorted(slices.Values(removed))), err
}

// takenName matches the names that hop gives. A backup that somebody has renamed is meant to stay.
var takenName = regexp.MustCompile(`^\d{8}T\d{6}Z-`)

// pruneBucket also removes what is left of uploads that were cut short.
func (s *Store) pruneBucket(ctx context.Context, cluster string, old func([]string) []string) (removed []string, err error) {
	keys, err := s.bucket.Keys(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var whole []string
	for _, one := range uploaded(keys) {
		whole = append(whole, path.Base(one))
	}
	removed = old(slices.Clone(whole))
	var manifests, others []string
	for _, key := range keys {
		name, file, _ := strings.Cut(strings.TrimPrefix(key, cluster), "/")
		cutShort := takenName.MatchString(name) && !slices.Contains(whole, name) && len(whole) > 0 && name < whole[len(whole)-1]
		switch {
		case !cutShort && !slices.Contains(removed, name):
		case file == ManifestFile+sealedSuffix:
			manifests = append(manifests, key)
		default:
			others = append(others, key)
		}
	}
	for _, key := range append(manifests, others...) {
		if err := s.bucket.Remove(ctx, key); err != nil {
			return nil, fmt.Errorf("hop:backupStore: %w", err)
		}
	}
	return removed, nil
}
