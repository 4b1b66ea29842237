package parts

import (
	"archive/tar"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// Tree is a file system that is being put together in a folder. After its first error it does nothing more, so that
// a recipe reads as a list.
type Tree struct {
	ctx context.Context
	dir string
	err error
}

// NewTree starts a tree in a folder.
func NewTree(ctx context.Context, dir string) *Tree { return &Tree{ctx: ctx, dir: dir} }

// Err is the first error.
func (t *Tree) Err() error { return t.err }

// Path is where a file of the tree is on the host.
func (t *Tree) Path(name string) string { return filepath.Join(t.dir, name) }

// Do takes a step, unless an earlier one has failed.
func (t *Tree) Do(step func() error) {
	if t.err == nil {
		t.err = step()
	}
}

// Run runs a program of the host, in the tree's folder.
func (t *Tree) Run(program string, args ...string) {
	t.Do(func() error {
		cmd := exec.CommandContext(t.ctx, program, args...)
		cmd.Dir = t.dir
		return tools.Run(cmd)
	})
}

// Mkdir makes folders.
func (t *Tree) Mkdir(names ...string) {
	for _, name := range names {
		t.Do(func() error { return os.MkdirAll(t.Path(name), 0o755) })
	}
}

// Remove removes files and folders.
func (t *Tree) Remove(names ...string) {
	for _, name := range names {
		t.Do(func() error { return os.RemoveAll(t.Path(name)) })
	}
}

// RemoveMatching removes what matches a pattern.
func (t *Tree) RemoveMatching(patterns ...string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(t.dir), pattern)
		t.Remove(names...)
	}
}

// Copy takes a file or a folder of the host. A folder is merged into one that is there.
func (t *Tree) Copy(name, source string) {
	t.Mkdir(filepath.Dir(name))
	t.Run("cp", "--archive", "--no-target-directory", "--remove-destination", source, t.Path(name))
}

// Write writes an executable file.
func (t *Tree) Write(name string, content []byte) { t.WriteMode(name, content, 0o755) }

// WriteMode writes a file with the given permissions.
func (t *Tree) WriteMode(name string, content []byte, mode fs.FileMode) {
	t.Mkdir(filepath.Dir(name))
	t.Remove(name)
	t.Do(func() error { return os.WriteFile(t.Path(name), content, mode) })
}

// Embed writes an embedded file of the folder "files" as an executable file.
func (t *Tree) Embed(name string, from embed.FS, file string) {
	content, err := from.ReadFile("files/" + file)
	t.Do(func() error { return err })
	t.Write(name, content)
}

// Touch makes empty files.
func (t *Tree) Touch(names ...string) {
	for _, name := range names {
		t.Write(name, nil)
	}
}

// Link makes symbolic links to one target.
func (t *Tree) Link(target string, names ...string) {
	for _, name := range names {
		t.Mkdir(filepath.Dir(name))
		t.Remove(name)
		t.Do(func() error { return os.Symlink(target, t.Path(name)) })
	}
}

// Userland lays out unpacked Debian packages as Talos has its own: one folder of programs, under every name.
func (t *Tree) Userland(packages string) {
	t.Copy("usr", filepath.Join(packages, "usr"))
	t.Copy("usr/bin", filepath.Join(packages, "usr/sbin"))
	t.Remove("usr/share/doc", "usr/share/man", "usr/share/locale", "usr/lib/x86_64-linux-gnu/gconv")
	// The packages bring these along, and no node runs them.
	t.RemoveMatching("usr/*/python*", "usr/lib/*/libicu*", "usr/lib/udev/hwdb.d", "usr/share/zoneinfo", "usr/share/grub/*.pf2")
	t.Link("bin", "usr/sbin")
	t.Link("usr/bin", "bin", "sbin")
	t.Link("usr/lib", "lib")
	t.Link("usr/lib64", "lib64")
	t.Link("busybox", "usr/bin/sh")
	for _, program := range strings.Fields("iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore") {
		t.Link("xtables-nft-multi", "usr/bin/"+program)
	}
	t.Mkdir("dev", "etc", "proc", "run", "sys", "tmp", "var")
}

// archive writes the tree as a tar file.
func (t *Tree) archive(path string) error {
	if t.err != nil {
		return t.err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	writer := tar.NewWriter(file)
	if err := errors.Join(writer.AddFS(os.DirFS(t.dir)), writer.Close(), file.Close()); err != nil {
		return fmt.Errorf("packing %s: %w", t.dir, err)
	}
	return nil
}
