package backup

import (
	"path/filepath"
)

// Attach adds a file to a finished backup, and encrypts it as the rest was.
func (s *Store) Attach(folder, name string, content []byte) error {
	_, err := s.save(filepath.Join(folder, name), writing(content))
	return err
}
