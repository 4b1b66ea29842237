package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// Backup is a finished backup, open for reading.
type Backup struct {
	Manifest
	Folder     string `json:"folder"`
	identities []age.Identity
}

// Open reads the manifest of the backup in a folder.
func Open(folder string) (*Backup, error) {
	text, err := userfile.Read(filepath.Join(folder, ManifestFile))
	if err != nil {
		return nil, fmt.Errorf("%s is not the folder of a backup: %w", folder, err)
	}
	b := &Backup{Folder: folder}
	switch err := json.Unmarshal(text, &b.Manifest); {
	case b.Format > manifestFormat:
		return nil, fmt.Errorf("the backup in %s has format %d, and this hop reads format %d: use a newer hop", folder, b.Format, manifestFormat)
	case err != nil:
		return nil, fmt.Errorf("the %s in %s is damaged: %w", ManifestFile, folder, err)
	case b.Files[SnapshotFile] == "":
		return nil, fmt.Errorf("%s is not the folder of a backup: its %s lists no %s", folder, ManifestFile, SnapshotFile)
	}
	return b, nil
}

// Unlock gives the age identities that an encrypted backup needs.
func (b *Backup) Unlock(identities []age.Identity) { b.identities = identities }

// Verify compares every file with its checksum, and has etcd check a copy of the snapshot. It writes nothing in the folder.
func (b *Backup) Verify(ctx context.Context) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		switch err := b.read(name, io.Discard); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.As(err, new(*age.NoIdentityMatchError)):
			return errOtherKey
		case errors.Is(err, fs.ErrNotExist):
			problems = append(problems, fmt.Errorf("  %s is missing", b.stored(name)))
		case err != nil:
			problems = append(problems, fmt.Errorf("  %s: %w", b.stored(name), err))
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("the backup is damaged:\n%w", errors.Join(problems...))
	}

	scratch, err := os.MkdirTemp("", "hop-verify-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if path := filepath.Join(scratch, SnapshotFile); b.Encrypted {
		_, err = inspectUnnamed(scratch, b.Snapshot)
	} else if err = stream(path, b.Snapshot); err == nil {
		_, err = inspect(path, restoreCopy)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", SnapshotFile, err)
	}
	return nil
}

func (b *Backup) stored(name string) string {
	if b.Encrypted {
		return name + sealedSuffix
	}
	return name
}

// read copies a file in clear, and fails if that is not what was saved.
func (b *Backup) read(name string, to io.Writer) error {
	if !filepath.IsLocal(name) {
		return errors.New("it lies outside the backup")
	}
	file, err := os.Open(filepath.Join(b.Folder, b.stored(name)))
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	if b.Encrypted {
		if content, err = age.Decrypt(file, b.identities...); err != nil {
			return err
		}
	}
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), content); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != b.Files[name] {
		return errors.New("it has changed since it was saved")
	}
	return nil
}
