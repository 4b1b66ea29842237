package backup

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// KeepRemains saves the configs, and each database that can be read at all, where none makes a backup that restores.
func (s *Store) KeepRemains(c *cluster.Cluster, hosts []cluster.Node, database func(cluster.Node, io.Writer) error) (string, error) {
	dir := filepath.Join(s.dir, folderName(time.Now(), beforeRestore+"-remains"))
	if err := ignoreInGit(dir); err != nil {
		return "", err
	}
	for name, content := range machineConfigs(c) {
		if err := s.Attach(dir, name, content); err != nil {
			return "", err
		}
	}
	for _, node := range hosts {
		path := filepath.Join(dir, fileName(node.Name)+".db")
		if _, unread := s.save(path, func(to io.Writer) error { return database(node, to) }); unread == nil {
			continue
		}
		if err := errors.Join(os.RemoveAll(path), os.RemoveAll(path+sealedSuffix)); err != nil {
			return "", err
		}
	}
	return dir, nil
}
