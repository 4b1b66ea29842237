// Package backup writes what it would take to rebuild a cluster, in a private folder each time.
//
// A folder gets its name only once it is complete and verified, so that a failed backup cannot pass for a good one.
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/hop-cluster/hop/internal/client/bucket"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// The files that every backup has.
const (
	ManifestFile = "manifest.json"
	SnapshotFile = "etcd.snapshot"
	RecoveryFile = "RECOVERY.md"
)

const (
	privateDir  = 0o700
	privateFile = 0o600
)

// Store is the folder that holds the backups.
type Store struct {
	dir        string
	recipients []age.Recipient
	// bucket is nil, and keep zero, unless they are asked for.
	bucket *bucket.Bucket
	keep   int
}

// Options are the provider's settings for backups. Each may be left out.
type Options struct {
	// Recipients are the age public keys that backups are encrypted to.
	Recipients []string
	// Bucket is the address to upload them to, and Keep is how many of one cluster stay.
	Bucket string
	Keep   int
}

// NewStore touches nothing yet. Its error names the setting at fault.
func NewStore(dir string, options Options) (s *Store, err error) {
	s = &Store{dir: dir, keep: options.Keep}
	switch s.recipients, err = parseRecipients(options.Recipients); {
	case err != nil:
		return nil, err
	case options.Keep < 0:
		return nil, fmt.Errorf("hop:backupKeep must be at least 1, not %d", options.Keep)
	case options.Bucket == "":
		return s, nil
	}
	if s.bucket, err = bucket.Open(options.Bucket); err != nil {
		return nil, fmt.Errorf("hop:backupStore: %w", err)
	} else if !s.Encrypted() {
		return nil, errors.New("hop:backupStore needs hop:backupRecipients: a backup holds every Secret, and is uploaded only encrypted")
	}
	return s, nil
}

// Dir is the store's folder.
func (s *Store) Dir() string { return s.dir }

// Encrypted reports whether backups are encrypted.
func (s *Store) Encrypted() bool { return len(s.recipients) > 0 }

// Hop is what a backup precedes. It is zero for one that was taken on demand.
type Hop struct {
	// Command is what the operator runs for an update.
	Command   string
	Component cluster.Component
	From, To  string
	// Irreversible says why From cannot be had back, and Undo is a command that brings it back. Both may be empty.
	Irreversible, Undo string
	// Revert is what going back takes in Git, if anything.
	Revert string
	// Changes are in the order of the hop.
	Changes []Change
	// MovesEtcd says that control planes go back only through hop, and Confirms that this takes a waiver.
	MovesEtcd, Confirms bool
}

// Change is what a hop does to one node.
type Change struct {
	Node cluster.Node
	// Undo are the commands that take it back by hand, in the backup's folder.
	Undo []string
}

// Source is what goes into one backup.
type Source struct {
	Cluster *cluster.Cluster
	// Authority is the fingerprint of the cluster's Kubernetes CA.
	Authority string
	Hop
	// BeforeRestore names the backup as what a restore has replaced.
	BeforeRestore bool
	// Files are further files, by relative path.
	Files map[string][]byte
	// Snapshot streams etcd's database and its checksum.
	Snapshot func(ctx context.Context, to io.Writer) error
}

// Take makes a backup and returns its folder. On failure it leaves nothing behind.
func (s *Store) Take(ctx context.Context, source Source) (string, error) {
	if err := s.create(); err != nil {
		return "", err
	}
	// The cluster's lock makes this name ours. A killed run may have left files under it.
	partial := filepath.Join(s.dir, ".partial-"+fileName(source.Cluster.ID))
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)

	manifest := s.newManifest(source)
	if err := s.fill(ctx, partial, source, manifest); err != nil {
		return "", err
	}
	base := filepath.Join(s.dir, manifest.givenName())
	if source.BeforeRestore {
		base = filepath.Join(s.dir, folderName(manifest.Taken, beforeRestore))
	}
	for n, dir := 2, base; ; n, dir = n+1, fmt.Sprintf("%s-%d", base, n) {
		if _, err := os.Lstat(dir); err != nil {
			return dir, os.Rename(partial, dir)
		}
	}
}

// create makes the store. A folder that was there before may hold other things, and is not ignored as a whole.
func (s *Store) create() error {
	if _, err := os.Stat(s.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return ignoreInGit(s.dir)
}

func ignoreInGit(dir string) error { return write(filepath.Join(dir, ".gitignore"), []byte("*\n")) }

func (s *Store) fill(ctx context.Context, dir string, source Source, manifest Manifest) error {
	if err := ignoreInGit(dir); err != nil {
		return err
	}
	var err error
	if manifest.Etcd, manifest.Files[SnapshotFile], err = s.takeSnapshot(ctx, filepath.Join(dir, SnapshotFile), source.Snapshot); err != nil {
		return fmt.Errorf("etcd snapshot: %w", err)
	}
	files := machineConfigs(source.Cluster)
	maps.Copy(files, source.Files)
	for name, content := range files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%q would lie outside the backup", name)
		}
		if manifest.Files[name], err = s.save(filepath.Join(dir, name), writing(content)); err != nil {
			return err
		}
	}
	if err := write(filepath.Join(dir, RecoveryFile), []byte(recovery(source, manifest))); err != nil {
		return err
	}
	encoded, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	return write(filepath.Join(dir, ManifestFile), append(encoded, '\n'))
}

func machineConfigs(c *cluster.Cluster) map[string][]byte {
	files := map[string][]byte{}
	for _, node := range c.Nodes {
		if node.Config != nil {
			files[ConfigFile(node.Name)] = node.Config
		}
		if node.StagedConfig != nil {
			files[ConfigFile(node.Name+".staged")] = node.StagedConfig
		}
	}
	return files
}

// ConfigFile is where a backup has a node's machine config.
func ConfigFile(node string) string { return "machine-configs/" + fileName(node) + ".yaml" }

// Report puts a hop's report beside its backup, and beside those of its earlier runs that are still here, which are given
// by name. compose gets the latest report among those. A report holds no secret, and is not encrypted.
func (s *Store) Report(folder string, earlier []string, compose func(last []byte) []byte) error {
	const name = "REPORT.md"
	var last []byte
	files := []string{filepath.Join(folder, name)}
	for _, other := range earlier {
		// The names come from the cluster.
		file := filepath.Join(s.dir, fileName(other), name)
		if text, err := os.ReadFile(file); err == nil && datedName.MatchString(other) {
			last, files = text, append(files, file)
		}
	}
	var errs []error
	for text := compose(last); len(files) > 0; files = files[1:] {
		errs = append(errs, write(files[0], text))
	}
	return errors.Join(errs...)
}

func write(path string, content []byte) error { return stream(path, writing(content)) }

func writing(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}
}

// stream writes a private file through to the disk, since the machine that runs hop may go down with the cluster.
func stream(path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), privateDir); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateFile)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func checksum(path string) (string, error) {
	sum := sha256.New()
	if err := copyFile(sum, path); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
