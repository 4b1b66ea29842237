package backup

import (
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

func takeSnapshot(ctx context.Context, path string, read func(context.Context, io.Writer) error) (Snapshot, error) {
	found, err := receive(ctx, path, read)
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		err = BadSnapshot{err}
	}
	return found, err
}

func receive(ctx context.Context, path string, read func(context.Context, io.Writer) error) (Snapshot, error) {
	if err := stream(path, func(to io.Writer) error { return read(ctx, to) }); err != nil {
		return Snapshot{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return Snapshot{}, err
	}
	if info.Size() < sector || info.Size()%sector != sha256.Size {
		return Snapshot{}, fmt.Errorf("it is cut short or damaged: its %d bytes do not end in a checksum", info.Size())
	}
	return restoreCopy(path)
}

// restoreCopy proves the snapshot with the code that a recovery would run. Nothing listens on the peer address.
func restoreCopy(path string) (found Snapshot, err error) {
	// etcd panics on a database that it cannot open or write, as it would stop a server.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a copy did not restore: %v", cause)
		}
	}()
	scratch := path + ".restored"
	defer os.RemoveAll(scratch)

	const peer = "http://127.0.0.1:2380"
	etcd := snapshot.NewV3(zap.NewNop())
	err = etcd.Restore(snapshot.RestoreConfig{
		SnapshotPath: path, OutputDataDir: scratch, Name: "verify", PeerURLs: []string{peer}, InitialCluster: "verify=" + peer,
	})
	if err != nil && strings.HasPrefix(err.Error(), "expected sha256") {
		return Snapshot{}, errors.New("it is cut short or damaged: its checksum does not match its content")
	} else if err != nil {
		return Snapshot{}, fmt.Errorf("a copy did not restore: %w", err)
	}

	status, err := etcd.Status(filepath.Join(scratch, "member", "snap", "db"))
	if err != nil {
		return Snapshot{}, fmt.Errorf("the restored copy does not read: %w", err)
	}
	if status.TotalKey == 0 {
		return Snapshot{}, errors.New("the restored copy holds no keys")
	}
	return Snapshot{Revision: status.Revision, Keys: status.TotalKey, Bytes: status.TotalSize}, nil
}
