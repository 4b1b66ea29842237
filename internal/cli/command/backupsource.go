package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/client/bucket"
	"github.com/hop-cluster/hop/internal/engine/backup"
)

// backupSource is the flags that say where an old backup is, and what opens it.
type backupSource struct {
	access
	identity, store string
}

func (f *backupSource) addSourceFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.identity, "identity", "", "age identity `file`, for an encrypted backup")
	cmd.Flags().StringVar(&f.store, "store", "", "the bucket to fetch a backup from, as an s3:// `URL` (default: hop:backupStore)")
	f.addFlags(cmd)
}

var errNoIdentity = errors.New("the backup is encrypted: pass --identity with the file that has your age key")

// openVerified takes a folder, or else the name of a backup in the bucket.
func (f *backupSource) openVerified(ctx context.Context, t *terminal, name string) (*backup.Backup, error) {
	if strings.Contains(f.identity, "AGE-SECRET-KEY-") {
		return nil, errors.New("--identity takes the file that has the key, and not the key")
	} else if strings.HasPrefix(name, "s3://") {
		return nil, fmt.Errorf("pass the bucket as --store, and name the backup or write %s", backup.Newest)
	}
	folder := userfile.Path(fromHere(name))
	if _, err := os.Stat(folder); f.store != "" || err != nil && filepath.Base(name) == name {
		fetched, err := f.download(ctx, t, name)
		if err != nil {
			return nil, err
		}
		folder = cmp.Or(fetched, folder)
	}
	old, err := backup.Open(folder)
	switch {
	case err != nil:
		return nil, err
	case !old.Encrypted:
	case f.identity == "":
		return nil, errNoIdentity
	default:
		if err := old.Unlock(fromHere(f.identity)); err != nil {
			return nil, fmt.Errorf("--identity: %w", err)
		}
	}
	return old, old.Verify(ctx)
}

// download gives no folder where there is no bucket.
func (f *backupSource) download(ctx context.Context, t *terminal, name string) (folder string, err error) {
	_, settings, err := f.read(ctx, t)
	address := cmp.Or(f.store, settings.Backups.Bucket)
	if err != nil || address == "" {
		return "", err
	} else if f.identity == "" {
		return "", errNoIdentity
	}
	wanted := backup.Download{Name: backup.NameOf(name), ClusterID: settings.ClusterID}
	if wanted.Identities, err = backup.ReadIdentities(fromHere(f.identity)); err != nil {
		return "", fmt.Errorf("--identity: %w", err)
	}
	if wanted.From, err = bucket.Open(address); err == nil {
		folder, err = wanted.Into(ctx, settings.Folder())
	}
	if err != nil {
		return "", fmt.Errorf("the bucket: %w", err)
	}
	t.tell("The backup from the bucket is in %s", folder)
	return folder, nil
}
