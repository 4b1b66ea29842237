// Package parts builds what real nodes are made of: file trees and container images. Each thing is built once, and
// kept beside the tools.
package parts

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// ownRecipe is part of every cache's key, so that a change to it builds everything anew.
//
//go:embed files runc/main.go *.go
var ownRecipe embed.FS

// Store is the cache of one engine's built things.
type Store struct {
	dir string
	// tools holds each tool's folder, by its name in tests/tools/get.
	tools map[string]string
}

// Open gets the tools, and opens the cache that belongs to them and to the recipe. Only this needs a network.
func Open(ctx context.Context, engine string, recipe embed.FS, names ...string) (*Store, error) {
	s := &Store{tools: map[string]string{}}
	if err := s.Get(ctx, append(names, "runc", "userland")...); err != nil {
		return nil, err
	}
	key := sha256.New()
	// A map is printed in the order of its keys.
	fmt.Fprintln(key, s.tools)
	err := errors.Join(hashFiles(key, ownRecipe), hashFiles(key, recipe))
	s.dir = s.Tool("runc", fmt.Sprintf("../../nodes/%s-%.6x", engine, key.Sum(nil)))
	return s, errors.Join(err, os.MkdirAll(s.Blobs(), 0o755))
}

func hashFiles(key io.Writer, files embed.FS) error {
	return fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(path)
		if err == nil {
			_, err = key.Write(content)
		}
		return err
	})
}

// Get gets more tools, which do not count towards the cache's key.
func (s *Store) Get(ctx context.Context, names ...string) error {
	dirs, err := tools.Get(ctx, names...)
	for i, dir := range filepath.SplitList(dirs) {
		s.tools[names[i]] = dir
	}
	return err
}

// Has reports whether the store has got a tool.
func (s *Store) Has(tool string) bool { return s.tools[tool] != "" }

// Tool is the path of a file in a tool's folder.
func (s *Store) Tool(name, path string) string { return filepath.Join(s.tools[name], path) }

// Runc is the path of runc, for the host.
func (s *Store) Runc() string { return s.Tool("runc", "runc") }

// RuncWrapper returns the program that a container node must run in place of runc. It runs /usr/libexec/runc.
func (s *Store) RuncWrapper(ctx context.Context) (string, error) {
	dir, err := s.Once(ctx, "runc-wrapper", func(t *Tree) {
		t.Do(func() error {
			root, err := tools.Root()
			if err != nil {
				return err
			}
			cmd := exec.CommandContext(ctx, "go", "build", "-C", root, "-o", t.Path("runc"), "./tests/lab/rig/parts/runc")
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
			return tools.Run(cmd)
		})
	})
	return filepath.Join(dir, "runc"), err
}

// Once returns the folder of a thing, which fill builds unless an earlier run has.
func (s *Store) Once(ctx context.Context, name string, fill func(*Tree)) (string, error) {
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
	t := NewTree(ctx, dir+".partial")
	t.Remove(".")
	t.Mkdir(".")
	if fill(t); t.err != nil {
		return "", fmt.Errorf("building %s for real nodes: %w", name, t.err)
	}
	return dir, os.Rename(t.dir, dir)
}
