package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
)

// A snapshot is whole sectors of database, and then their SHA-256.
const sector = 512

// BadSnapshot is the fault of the member that sent it, as opposed to that of the backup's disk.
type BadSnapshot struct{ error }

func (b BadSnapshot) Unwrap() error { return b.error }

// takeSnapshot saves a snapshot and checks it. It also returns the file's checksum.
func (s *Store) takeSnapshot(ctx context.Context, path string, read func(context.Context, io.Writer) error) (found Snapshot, sum string, err error) {
	save := func(also io.Writer) (err error) {
		sum, err = s.save(path, func(to io.Writer) error { return read(ctx, io.MultiWriter(to, also)) })
		return err
	}
	if s.Encrypted() {
		found, err = inspectUnnamed(filepath.Dir(path), save)
	} else if err = save(io.Discard); err == nil {
		found, err = inspect(path, restoreCopy)
	}
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		err = BadSnapshot{err}
	}
	return found, sum, err
}

// inspectUnnamed checks a snapshot that must not be left in clear. Its only clear copy is a file without a name, which
// the system frees even if hop is killed. A restore needs a folder, so etcd checks every page and key instead.
func inspectUnnamed(dir string, fill func(io.Writer) error) (Snapshot, error) {
	file, path, err := unnamedFile(dir)
	if err != nil {
		return Snapshot{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return Snapshot{}, err
	}
	return inspect(path, func(path string) (Snapshot, error) {
		if err := matchesChecksum(file); err != nil {
			return Snapshot{}, err
		}
		return readDatabase(path)
	})
}

var errChecksum = errors.New("it is cut short or damaged: its checksum does not match its content")

func matchesChecksum(file *os.File) error {
	size, err := file.Seek(-sha256.Size, io.SeekEnd)
	if err != nil {
		return err
	}
	stored, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	} else if !bytes.Equal(stored, sum.Sum(nil)) {
		return errChecksum
	}
	return nil
}

func inspect(path string, read func(string) (Snapshot, error)) (found Snapshot, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return Snapshot{}, err
	}
	if info.Size() < sector || info.Size()%sector != sha256.Size {
		return Snapshot{}, fmt.Errorf("it is cut short or damaged: its %d bytes do not end in a checksum", info.Size())
	}
	// etcd panics on a database that it cannot open or write, as it would stop a server.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a copy did not restore: %v", cause)
		}
	}()
	return read(path)
}

// restoreCopy proves the snapshot with the code that a recovery would run. Nothing listens on the peer address.
func restoreCopy(path string) (Snapshot, error) {
	scratch := path + ".restored"
	defer os.RemoveAll(scratch)
	const peer = "http://127.0.0.1:2380"
	err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: path, OutputDataDir: scratch, Name: "verify", PeerURLs: []string{peer}, InitialCluster: "verify=" + peer,
	})
	if err != nil && strings.HasPrefix(err.Error(), "expected sha256") {
		return Snapshot{}, errChecksum
	} else if err != nil {
		return Snapshot{}, fmt.Errorf("a copy did not restore: %w", err)
	}
	return readDatabase(filepath.Join(scratch, "member", "snap", "db"))
}

func readDatabase(path string) (Snapshot, error) {
	status, err := snapshot.NewV3(zap.NewNop()).Status(path)
	if err != nil {
		return Snapshot{}, fmt.Errorf("a copy does not read: %w", err)
	}
	if status.TotalKey == 0 {
		return Snapshot{}, errors.New("it holds no keys")
	}
	return Snapshot{Revision: status.Revision, Keys: status.TotalKey, Bytes: status.TotalSize}, nil
}
