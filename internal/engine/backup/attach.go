package backup

import (
	"os"
	"path/filepath"
	"strings"
)

// Folders lists the finished backups. A store that does not exist yet has none.
func (s *Store) Folders() []string {
	entries, _ := os.ReadDir(s.dir)
	var folders []string
	for _, entry := range entries {
		folder := filepath.Join(s.dir, entry.Name())
		if _, err := os.Stat(filepath.Join(folder, ManifestFile)); err == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Newest is the folder of the latest backup, or empty. What a restore saved is not offered for another.
func (s *Store) Newest() (newest string) {
	for _, folder := range s.Folders() {
		if !strings.Contains(filepath.Base(folder), beforeRestore) {
			newest = folder
		}
	}
	return newest
}

// Attach adds a file to a finished backup, and encrypts it as the rest was.
func (s *Store) Attach(folder, name string, content []byte) error {
	_, err := s.save(filepath.Join(folder, name), writing(content))
	return err
}
