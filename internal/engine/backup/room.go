package backup

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

// restoreRoom is what etcd sets aside for the log of a restored copy, whatever its size, and a little for the configs.
const restoreRoom = 150 << 20

// CheckRoom says how much room a backup of a database takes, if the store has less. The snapshot is there twice while it
// is proved, and again while it is encrypted.
func (s *Store) CheckRoom(database int64) error {
	dir := s.dir
	for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	need := uint64(2*max(database, 0) + restoreRoom)
	if free, known := freeRoom(dir); known && free < need {
		return fmt.Errorf("the backup needs %s in %s while its snapshot is proved by a restore, and %s is free", humanize.Bytes(need), s.dir, humanize.Bytes(free))
	}
	return nil
}
