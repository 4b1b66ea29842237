package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/bucket"
)

// downloadSuffix marks a download whose name a folder has already.
const downloadSuffix = ".from-bucket"

// Download is a backup to fetch from a bucket.
type Download struct {
	From *bucket.Bucket
	// Name is that of its folder, or Newest. ClusterID is needed only where the bucket has several clusters' backups.
	Name, ClusterID string
	Identities      []age.Identity
}

// Into fetches and verifies it, and keeps it in dir. It neither reads nor changes a folder of that name which is there.
func (d Download) Into(ctx context.Context, dir string) (*Backup, error) {
	keys, err := d.From.Keys(ctx, "")
	if err != nil {
		return nil, err
	}
	chosen, err := d.choose(uploaded(keys))
	if err != nil {
		return nil, err
	}
	if err := (&Store{dir: dir}).create(); err != nil {
		return nil, err
	}
	partial := filepath.Join(dir, ".partial-download")
	defer os.RemoveAll(partial)
	b, err := d.fetch(ctx, keys, chosen, partial)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Base(chosen), err)
	}
	b.Folder = filepath.Join(dir, fileName(path.Base(chosen)))
	if _, err := os.Lstat(b.Folder); err == nil {
		b.Folder += downloadSuffix
	}
	return b, cmp.Or(os.RemoveAll(b.Folder), os.Rename(partial, b.Folder))
}

func (d Download) fetch(ctx context.Context, keys []string, chosen, dir string) (*Backup, error) {
	if err := errors.Join(os.RemoveAll(dir), ignoreInGit(dir)); err != nil {
		return nil, err
	}
	for _, key := range keys {
		if name, ours := strings.CutPrefix(key, chosen+"/"); ours && filepath.IsLocal(name) {
			if err := stream(filepath.Join(dir, name), func(to io.Writer) error { return d.From.Get(ctx, key, to) }); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	for _, name := range clearFiles {
		if err := unseal(filepath.Join(dir, name), d.Identities); err != nil {
			return nil, err
		}
	}
	b, err := Open(dir)
	if err != nil {
		return nil, err
	}
	b.Unlock(d.Identities)
	return b, b.Verify(ctx)
}

func (d Download) choose(all []string) (string, error) {
	all = slices.DeleteFunc(all, func(one string) bool { return d.ClusterID != "" && path.Dir(one) != fileName(d.ClusterID) })
	var names, clusters []string
	for _, one := range slices.Backward(all) {
		if path.Base(one) == d.Name {
			return one, nil
		}
		names, clusters = append(names, path.Base(one)), append(clusters, path.Dir(one))
	}
	switch clusters = slices.Compact(slices.Sorted(slices.Values(clusters))); {
	case len(all) == 0:
		return "", errors.New("it has no backup of this cluster")
	case d.Name != Newest:
		return "", fmt.Errorf("it has no backup %q; the newest are %s", d.Name, spelling.Some(names, 5, ", "))
	case len(clusters) > 1:
		return "", fmt.Errorf("it has backups of %d clusters, so name one; the newest are %s", len(clusters), spelling.Some(names, 5, ", "))
	}
	// A name that somebody has chosen may sort after every date.
	dated := slices.DeleteFunc(slices.Clone(all), func(one string) bool { return !datedName.MatchString(path.Base(one)) })
	if len(dated) == 0 {
		return "", fmt.Errorf("none of its backups has a date in its name, so name one: %s", spelling.Some(names, 5, ", "))
	}
	return dated[len(dated)-1], nil
}
