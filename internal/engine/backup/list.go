package backup

import (
	"os"
	"path/filepath"
	"strings"
)

// Folders lists those of the finished backups. A store that does not exist yet has none.
func (s *Store) Folders() (folders []string) {
	for _, b := range s.backups() {
		folders = append(folders, b.Folder)
	}
	return folders
}

// backups are in the order of their names.
func (s *Store) backups() (all []*Backup) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if b, err := Open(filepath.Join(s.dir, entry.Name())); err == nil && !strings.HasPrefix(entry.Name(), ".") {
			all = append(all, b)
		}
	}
	return all
}

// Newest is the folder of a cluster's latest backup, or empty. Stacks may share a folder, so a backup must have the
// cluster's ID or, where that is not known, its authority. What a restore saved is not offered for another.
func (s *Store) Newest(clusterID, authority string) string {
	var newest Backup
	for _, b := range s.backups() {
		ours := b.ClusterID == clusterID || clusterID == "" && authority != "" && b.Authority == authority
		if ours && !strings.Contains(NameOf(b.Folder), beforeRestore) && !b.Taken.Before(newest.Taken) {
			newest = *b
		}
	}
	return newest.Folder
}
