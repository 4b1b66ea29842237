// Package image builds what real Talos nodes boot and pull, from Talos's source, Debian's packages and conda-forge's
// Kubernetes. Each thing is built once, and kept beside the tools.
package image

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// The versions that there are. Talos is one build, which also goes by the tag OlderTalos.
const (
	Talos      = "v1.13.9"
	OlderTalos = "v1.13.8"
	Etcd       = "v3.6.17"
	OlderEtcd  = "v3.5.37"
)

// kubernetes names the tool that has each version.
var kubernetes = map[string]string{"v1.33.4": "control-plane-1.33", "v1.34.3": "control-plane"}

// Kubernetes lists the versions that have images.
func Kubernetes() []string { return slices.Sorted(maps.Keys(kubernetes)) }

// recipe is part of the cache's key, so that a change to it builds everything anew.
//
//go:embed files runc/main.go *.go
var recipe embed.FS

// Store is the cache of built things.
type Store struct {
	dir string
	// tools holds each tool's folder, by its name in tests/tools/get.
	tools map[string]string
}

// Open gets the tools that container nodes need, or with vm those of QEMU machines too. Only this needs a network.
func Open(ctx context.Context, vm bool) (*Store, error) {
	s := &Store{tools: map[string]string{}}
	key := sha256.New()
	get := func(tool string) (err error) {
		s.tools[tool], err = tools.Get(ctx, tool)
		return err
	}
	for _, tool := range append([]string{"talos", "runc", "userland", "cni"}, slices.Sorted(maps.Values(kubernetes))...) {
		if err := get(tool); err != nil {
			return nil, err
		}
		fmt.Fprintln(key, s.tools[tool])
	}
	if vm {
		if err := errors.Join(get("vm-userland"), get("linux"), get("etcd-3.5")); err != nil {
			return nil, err
		}
	}
	err := fs.WalkDir(recipe, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := recipe.ReadFile(path)
		key.Write(content)
		return err
	})
	s.dir = filepath.Join(s.tools["talos"], "..", "nodes", fmt.Sprintf("%.6x", key.Sum(nil)))
	return s, errors.Join(err, os.MkdirAll(s.Blobs(), 0o755))
}

// Runc is the path of runc, for the host.
func (s *Store) Runc() string { return s.tool("runc", "runc") }

func (s *Store) tool(name, path string) string { return filepath.Join(s.tools[name], path) }

// once returns the folder of a thing, which fill builds unless an earlier run has.
func (s *Store) once(ctx context.Context, name string, fill func(*tree)) (string, error) {
	dir := filepath.Join(s.dir, name)
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	t := &tree{ctx: ctx, dir: dir + ".partial"}
	t.remove(".")
	t.mkdir(".")
	if fill(t); t.err != nil {
		return "", fmt.Errorf("building %s for real nodes: %w", name, t.err)
	}
	return dir, os.Rename(t.dir, dir)
}
