package backup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Journal is a restore's lock and progress record, which cannot live in the cluster. It keeps out only a run that uses
// the same folder.
type Journal struct {
	db *bbolt.DB
	// bucket is the snapshot's checksum, so that the restore of another backup starts afresh.
	bucket []byte
}

// Journal opens the journal of a backup's cluster. Close must follow.
func (s *Store) Journal(b *Backup) (*Journal, error) {
	if err := s.create(); err != nil {
		return nil, err
	}
	path := filepath.Join(s.dir, ".restore-"+fileName(b.ClusterID))
	db, err := bbolt.Open(path, privateFile, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, guard.Finding{Guard: guard.Locked, Level: guard.Refuse, Seen: "Another `hop restore` is at work on this cluster.", Next: "Let it finish."}
	} else if err != nil {
		return nil, fmt.Errorf("cannot keep the restore's progress in %s: %w", path, err)
	}
	return &Journal{db, []byte(b.Files[SnapshotFile])}, nil
}

// Notes are what earlier runs of this restore wrote down.
func (j *Journal) Notes() (notes map[string]string, err error) {
	notes = map[string]string{}
	return notes, j.db.View(func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket(j.bucket); bucket != nil {
			return bucket.ForEach(func(key, value []byte) error {
				notes[string(key)] = string(value)
				return nil
			})
		}
		return nil
	})
}

// Note writes one thing down, and forgets the restore of any other backup, which can no longer go on.
func (j *Journal) Note(key, value string) error {
	return j.db.Update(func(tx *bbolt.Tx) error {
		if other, _ := tx.Cursor().First(); other != nil && !bytes.Equal(other, j.bucket) {
			if err := tx.DeleteBucket(other); err != nil {
				return err
			}
		}
		bucket, err := tx.CreateBucketIfNotExists(j.bucket)
		if err != nil {
			return err
		}
		return bucket.Put([]byte(key), []byte(value))
	})
}

// Close removes a journal that is finished, or empty.
func (j *Journal) Close(finished bool) error {
	path := j.db.Path()
	err := j.db.View(func(tx *bbolt.Tx) error {
		first, _ := tx.Cursor().First()
		finished = finished || first == nil
		return nil
	})
	if err = errors.Join(err, j.db.Close()); err != nil || !finished {
		return err
	}
	return os.Remove(path)
}
