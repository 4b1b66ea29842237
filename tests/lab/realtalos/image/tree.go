package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// tree is a file system that is being put together in a folder. After its first error it does nothing more, so that
// a recipe reads as a list.
type tree struct {
	ctx context.Context
	dir string
	err error
}

func (t *tree) path(name string) string { return filepath.Join(t.dir, name) }

func (t *tree) do(step func() error) {
	if t.err == nil {
		t.err = step()
	}
}

// run runs a program of the host, in the tree's folder.
func (t *tree) run(program string, args ...string) {
	t.do(func() error {
		cmd := exec.CommandContext(t.ctx, program, args...)
		cmd.Dir = t.dir
		return tools.Run(cmd)
	})
}

func (t *tree) mkdir(names ...string) {
	for _, name := range names {
		t.do(func() error { return os.MkdirAll(t.path(name), 0o755) })
	}
}

func (t *tree) remove(names ...string) {
	for _, name := range names {
		t.do(func() error { return os.RemoveAll(t.path(name)) })
	}
}

func (t *tree) removeMatching(patterns ...string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(t.dir), pattern)
		t.remove(names...)
	}
}

// copy takes a file or a folder of the host. A folder is merged into one that is there.
func (t *tree) copy(name, source string) {
	t.mkdir(filepath.Dir(name))
	t.run("cp", "--archive", "--no-target-directory", "--remove-destination", source, t.path(name))
}

func (t *tree) write(name string, content []byte) {
	t.mkdir(filepath.Dir(name))
	t.remove(name)
	t.do(func() error { return os.WriteFile(t.path(name), content, 0o755) })
}

func (t *tree) touch(names ...string) {
	for _, name := range names {
		t.write(name, nil)
	}
}

// own takes a file of this package's folder "files".
func (t *tree) own(name, file string) {
	content, err := recipe.ReadFile("files/" + file)
	t.do(func() error { return err })
	t.write(name, content)
}

// retagged takes a file of the one Talos build, under another version. The version is an embedded file, which no
// linker flag can set, so it is replaced where it stands.
func (t *tree) retagged(name, source, version string) {
	content, err := os.ReadFile(source)
	t.do(func() error { return err })
	t.write(name, bytes.ReplaceAll(content, []byte(Talos), []byte(version)))
}

func (t *tree) link(target string, names ...string) {
	for _, name := range names {
		t.mkdir(filepath.Dir(name))
		t.remove(name)
		t.do(func() error { return os.Symlink(target, t.path(name)) })
	}
}

// userland lays out unpacked Debian packages as Talos has its own: one folder of programs, under every name.
func (t *tree) userland(packages string) {
	t.copy("usr", filepath.Join(packages, "usr"))
	t.copy("usr/bin", filepath.Join(packages, "usr/sbin"))
	t.remove("usr/share/doc", "usr/share/man", "usr/share/locale", "usr/lib/x86_64-linux-gnu/gconv")
	// The packages bring these along, and no node runs them.
	t.removeMatching("usr/*/python*", "usr/lib/*/libicu*", "usr/lib/udev/hwdb.d", "usr/share/zoneinfo", "usr/share/grub/*.pf2")
	t.link("bin", "usr/sbin")
	t.link("usr/bin", "bin", "sbin")
	t.link("usr/lib", "lib")
	t.link("usr/lib64", "lib64")
	t.link("busybox", "usr/bin/sh")
	for _, program := range strings.Fields("iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore") {
		t.link("xtables-nft-multi", "usr/bin/"+program)
	}
	t.mkdir("dev", "etc", "proc", "run", "sys", "tmp", "var")
}

// archive writes the tree as a tar file.
func (t *tree) archive(path string) error {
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
