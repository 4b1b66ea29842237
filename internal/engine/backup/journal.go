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
	// Written is when an earlier run last wrote to it.
	Written time.Time
	// bucket is the snapshot's checksum.
	bucket []byte
}

// Journal opens the journal of a backup's cluster. Close must follow.
func (s *Store) Journal(b *Backup) (*Journal, error) {
	if err := s.create(); err != nil {
		return nil, err
	}
	path := filepath.Join(s.dir, ".restore-"+fileName(b.ClusterID))
	var written time.Time
	if info, err := os.Stat(path); err == nil {
		written = info.ModTime()
	}
	db, err := bbolt.Open(path, privateFile, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, guard.Finding{Guard: guard.Locked, Level: guard.Refuse, Seen: "Another `hop restore` is at work on this cluster.", Next: "Let it finish."}
	} else if err != nil {
		return nil, fmt.Errorf("cannot keep the restore's progress in %s: %w", path, err)
	}
	return &Journal{db, written, []byte(b.Files[SnapshotFile])}, nil
}

// Notes are what earlier runs wrote down, and whether those restored the same backup.
func (j *Journal) Notes() (notes map[string]string, sameBackup bool, err error) {
	notes = map[string]string{}
	err = j.db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			sameBackup = bytes.Equal(name, j.bucket)
			return bucket.ForEach(func(key, value []byte) error {
				notes[string(key)] = string(value)
				return nil
			})
		})
	})
	return notes, sameBackup, err
}

// Save replaces the notes.
func (j *Journal) Save(notes map[string]string) error {
	return j.db.Update(func(tx *bbolt.Tx) error {
		if earlier, _ := tx.Cursor().First(); earlier != nil {
			if err := tx.DeleteBucket(earlier); err != nil {
				return err
			}
		}
		bucket, err := tx.CreateBucket(j.bucket)
		for key, value := range notes {
			if err == nil {
				err = bucket.Put([]byte(key), []byte(value))
			}
		}
		return err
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
