package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/client/bucket"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/spec"
)

// backupSource is the flags that say where an old backup is, and what opens it.
type backupSource struct {
	access
	identity, store string
	// found is what findSettings has read.
	found *spec.Settings
}

func (f *backupSource) addSourceFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.identity, "identity", "", "age identity `file`, for an encrypted backup")
	cmd.Flags().StringVar(&f.store, "store", "", "the bucket to fetch a backup from, as an s3:// `URL` (default: hop:backupStore)")
	f.addFlags(cmd)
}

var errNoIdentity = errors.New("the backup is encrypted: pass --identity with the file that has your age key")

// stackTimeout is how long a restore waits for Pulumi's backend, which may have lived in the cluster.
const stackTimeout = 30 * time.Second

// findSettings does without a stack that cannot be read. A restore refuses a cluster whose keys are not the backup's.
func (f *backupSource) findSettings(ctx context.Context, t *terminal) (spec.Settings, error) {
	if f.found != nil {
		return *f.found, nil
	}
	bounded, cancel := context.WithTimeout(ctx, stackTimeout)
	defer cancel()
	_, settings, err := f.read(bounded, t)
	if err != nil && ctx.Err() == nil && (f.Ref == project.Ref{} || f.talosconfig != "") {
		t.tell("Going by flags and the environment alone, since the project cannot be read (%v).", cmp.Or(bounded.Err(), err))
		settings, err = f.alone(), nil
	} else if settings.Unresolved != nil {
		t.Warn(settings.Unresolved.Error())
	}
	f.found = &settings
	return settings, err
}

// openVerified takes a folder, or else the name of a backup in the bucket.
func (f *backupSource) openVerified(ctx context.Context, t *terminal, name string) (*backup.Backup, error) {
	if strings.HasPrefix(name, "s3://") {
		return nil, fmt.Errorf("pass the bucket as --store, and name the backup or write %s", backup.Newest)
	}
	identities, err := f.readIdentities()
	if err != nil {
		return nil, err
	}
	folder := userfile.Path(fromHere(name))
	if _, err := os.Stat(folder); f.store != "" || err != nil && filepath.Base(name) == name {
		if fetched, err := f.download(ctx, t, name, identities); fetched != nil || err != nil {
			return fetched, err
		}
	}
	old, err := backup.Open(folder)
	if err != nil {
		return nil, err
	} else if old.Encrypted && identities == nil {
		return nil, errNoIdentity
	} else if old.Encrypted {
		old.Unlock(identities)
	}
	if err := old.Verify(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	return old, nil
}

// readIdentities must be called only once, since the file may be a pipe.
func (f *backupSource) readIdentities() ([]age.Identity, error) {
	if f.identity == "" {
		return nil, nil
	} else if strings.Contains(f.identity, "AGE-SECRET-KEY-") {
		return nil, errors.New("--identity takes the file that has the key, and not the key")
	}
	identities, err := backup.ReadIdentities(fromHere(f.identity))
	if err != nil {
		return nil, fmt.Errorf("--identity: %w", err)
	}
	return identities, nil
}

// download gives no backup where there is no bucket.
func (f *backupSource) download(ctx context.Context, t *terminal, name string, identities []age.Identity) (fetched *backup.Backup, err error) {
	settings, err := f.findSettings(ctx, t)
	address := cmp.Or(f.store, settings.Backups.Bucket)
	if err != nil || address == "" {
		return nil, err
	} else if identities == nil {
		return nil, errNoIdentity
	}
	wanted := backup.Download{Name: backup.NameOf(name), ClusterID: settings.ClusterID, Identities: identities}
	if wanted.From, err = bucket.Open(address); err == nil {
		fetched, err = wanted.Into(ctx, settings.Folder())
	}
	if err != nil {
		return nil, fmt.Errorf("the bucket: %w", err)
	}
	t.tell("The backup from the bucket is in %s", fetched.Folder)
	return fetched, nil
}
