package backup

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// revisionsPerSecond is more than any etcd writes. A revision that follows the clock is therefore above all that a
// client has seen, also where the present data is lost and came from an earlier restore.
const revisionsPerSecond = 100_000

// Raised is a snapshot whose revision is raised and marked as compacted, as `etcdutl snapshot restore --bump-revision`
// leaves one. Without that, a watch that ran through the restore would wait for its old revision, and miss every change
// until then. With it, the watch expires, and its client lists again.
type Raised struct{ file *os.File }

// Raise makes one in dir, in a file without a name. Close must follow.
func (b *Backup) Raise(dir string) (*Raised, error) {
	file, path, err := unnamedFile(dir)
	if err != nil {
		return nil, err
	}
	raised := &Raised{file}
	if err := b.raise(file, path); err != nil {
		return nil, errors.Join(fmt.Errorf("raising the snapshot's revision: %w", err), raised.Close())
	}
	return raised, nil
}

func (b *Backup) raise(file *os.File, path string) error {
	if err := b.Snapshot(file); err != nil {
		return err
	}
	size, err := file.Seek(-sha256.Size, io.SeekEnd)
	if err = cmp.Or(err, file.Truncate(size)); err != nil {
		return err
	}
	// As etcd does, this keeps no list of free pages in the file.
	db, err := bbolt.Open(path, privateFile, &bbolt.Options{NoSync: true, NoFreelistSync: true})
	if err != nil {
		return err
	}
	revision := mvcc.RevToBytes(mvcc.Revision{Main: max(time.Now().UnixMilli()*(revisionsPerSecond/1000), b.Etcd.Revision+1)}, mvcc.NewRevBytes())
	return errors.Join(db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(tx.Bucket(schema.Key.Name()).Put(revision, []byte{}), tx.Bucket(schema.Meta.Name()).Put(schema.ScheduledCompactKeyName, revision))
	}), db.Close())
}

// Send streams the snapshot, which ends in its SHA-256. It can be called again.
func (r *Raised) Send(to io.Writer) error {
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), io.NewSectionReader(r.file, 0, math.MaxInt64)); err != nil {
		return err
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

// Close frees its space.
func (r *Raised) Close() error {
	defer os.Remove(r.file.Name())
	return r.file.Close()
}
