package backup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Prune removes a cluster's backups, here and in the bucket, but for the newest that are to be kept and the needed ones.
// One that somebody has renamed stays, and so does what a restore saved. It returns the names that it removed.
func (s *Store) Prune(ctx context.Context, clusterID string, needed []string) (removed []string, err error) {
	if s.keep == 0 {
		return nil, nil
	}
	var here, renamed []string
	for _, b := range s.backups() {
		switch {
		case b.ClusterID != clusterID:
		case !b.renamed():
			here = append(here, NameOf(b.Folder))
		case !strings.HasSuffix(b.Folder, downloadSuffix):
			renamed = append(renamed, b.givenName())
		}
	}
	for _, name := range s.old(here, needed) {
		// Without its manifest, what a failure leaves cannot pass for a backup.
		if err := cmp.Or(os.Remove(filepath.Join(s.dir, name, ManifestFile)), os.RemoveAll(filepath.Join(s.dir, name))); err != nil {
			return removed, err
		}
		removed = append(removed, name)
	}
	if s.Uploads() {
		var there []string
		there, err = s.pruneBucket(ctx, fileName(clusterID)+"/", here, slices.Concat(needed, renamed))
		removed = append(removed, there...)
	}
	return slices.Compact(slices.Sorted(slices.Values(removed))), err
}

// old takes names in order, from old to new.
func (s *Store) old(names, needed []string) []string {
	return slices.DeleteFunc(slices.Clone(names[:max(len(names)-s.keep, 0)]), func(name string) bool { return slices.Contains(needed, name) })
}

// pruneBucket also removes what is left of uploads that were cut short. given are names that hop is known to have given.
func (s *Store) pruneBucket(ctx context.Context, cluster string, given, needed []string) (removed []string, err error) {
	keys, err := s.bucket.Keys(ctx, cluster)
	if err != nil {
		return nil, err
	}
	ours := func(name string) bool { return slices.Contains(given, name) || usualName.MatchString(name) }
	var whole []string
	for _, one := range uploaded(keys) {
		if name := path.Base(one); ours(name) {
			whole = append(whole, name)
		}
	}
	removed = s.old(whole, needed)
	var manifests, others []string
	for _, key := range keys {
		name, file, _ := strings.Cut(strings.TrimPrefix(key, cluster), "/")
		cutShort := ours(name) && !slices.Contains(whole, name) && len(whole) > 0 && name < whole[len(whole)-1]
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
