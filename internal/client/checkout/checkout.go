// Package checkout reads a Git repository on this machine, and builds its folders as kustomize does. It runs no plugin,
// fetches nothing, and reads no file outside the repository.
package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// Checkout is a repository's working tree. Its methods take and give paths from its root, with slashes.
type Checkout struct {
	root string
	// opened holds the files that have been read.
	opened  map[string]bool
	reaches map[string][]string
}

// Reader gives the content of a file. Its error is fs.ErrNotExist where there is none.
type Reader func(name string) ([]byte, error)

// Around finds the repository that holds a folder. Outside Git that is the current folder, or else the folder itself.
func Around(folder string) (*Checkout, error) {
	folder, err := resolve(folder)
	if err != nil {
		return nil, err
	}
	c := &Checkout{opened: map[string]bool{}, reaches: map[string][]string{}}
	for c.root = folder; c.root != filepath.Dir(c.root); c.root = filepath.Dir(c.root) {
		if c.Has(".git") {
			return c, nil
		}
	}
	if c.root, err = resolve("."); err != nil {
		return nil, err
	}
	if _, inside := c.Name(folder); !inside {
		c.root = folder
	}
	return c, nil
}

func resolve(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// Name gives the path in the repository of a file that exists on this machine, with links followed.
func (c *Checkout) Name(file string) (name string, inside bool) {
	file, err := resolve(file)
	if err == nil {
		name, err = filepath.Rel(c.root, file)
	}
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// Path is where a file of the repository is on this machine.
func (c *Checkout) Path(name string) string { return filepath.Join(c.root, filepath.FromSlash(name)) }

// Has reports whether a file or a folder exists.
func (c *Checkout) Has(name string) bool {
	_, err := os.Stat(c.Path(name))
	return err == nil
}

// IsFolder reports whether a folder exists.
func (c *Checkout) IsFolder(name string) bool {
	info, err := os.Stat(c.Path(name))
	return err == nil && info.IsDir()
}

// Within reports whether name is a folder's own path, or one below it.
func Within(name, folder string) bool {
	rest, found := strings.CutPrefix(name, folder)
	return folder == "." || found && (rest == "" || rest[0] == '/')
}

// IsYAML goes by a file's name.
func IsYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name)))
}

// Read reads a file of the working tree.
func (c *Checkout) Read(name string) ([]byte, error) {
	text, err := c.Peek(name)
	if err == nil {
		target, _ := c.Name(c.Path(name))
		c.opened[name], c.opened[target] = true, true
	}
	return text, err
}

func (c *Checkout) tree() fs.FS { return os.DirFS(c.root) }

// Peek reads a file without counting it as judged.
func (c *Checkout) Peek(name string) ([]byte, error) {
	if !c.Has(name) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	if _, inside := c.Name(c.Path(name)); !inside {
		return nil, fmt.Errorf("%s is outside the repository, and hop reads no such file", name)
	}
	if IsYAML(name) {
		return userfile.Read(c.Path(name))
	}
	// A generator may take a file that is no text.
	return os.ReadFile(c.Path(name))
}

// WasRead reports whether a file, or any below a folder, has been read.
func (c *Checkout) WasRead(name string) bool {
	for opened := range c.opened {
		if Within(opened, name) {
			return true
		}
	}
	return false
}

// Locate finds the folder that an owner calls by a path. An artifact is often made of a folder at the repository's top.
func (c *Checkout) Locate(written string) (folder string, found bool) {
	if folder = path.Join(".", path.Join("/", written)); c.IsFolder(folder) {
		return folder, true
	}
	tops, _ := os.ReadDir(c.root) // A root that cannot be listed has no such folder.
	tops = slices.DeleteFunc(tops, func(top fs.DirEntry) bool { return !top.IsDir() || !c.IsFolder(path.Join(top.Name(), folder)) })
	if len(tops) != 1 {
		return folder, false
	}
	return path.Join(tops[0].Name(), folder), true
}

func (c *Checkout) git(ctx context.Context, args ...string) ([]byte, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", c.root}, args...)...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		first, _, _ := strings.Cut(complaint.String(), "\n")
		return nil, errors.New("git: " + cmp.Or(first, err.Error()))
	}
	return out, nil
}

// ChangedSince lists the files that differ between the working tree and the commit at which it parted from ref.
func (c *Checkout) ChangedSince(ctx context.Context, ref string) ([]string, error) {
	base, err := c.git(ctx, "merge-base", "--end-of-options", ref, "HEAD")
	if err != nil {
		return nil, fmt.Errorf("cannot find where HEAD parted from %q; a shallow clone may lack that commit: %w", ref, err)
	}
	changed, err := c.git(ctx, "diff", "-z", "--name-only", "--no-renames", string(bytes.TrimSpace(base)), "--")
	if err != nil {
		return nil, err
	}
	added, err := c.git(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return strings.FieldsFunc(string(changed)+string(added), func(r rune) bool { return r == 0 }), err
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// At reads files as a commit has them. It gives nil if the repository lacks that commit.
func (c *Checkout) At(ctx context.Context, commit string) Reader {
	if !commitID.MatchString(commit) {
		return nil
	}
	listing, err := c.git(ctx, "ls-tree", "-r", "-z", "--name-only", commit)
	if err != nil {
		return nil
	}
	names := strings.Split(string(listing), "\x00")
	return func(name string) ([]byte, error) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s of commit %.7s: %w", name, commit, fs.ErrNotExist)
		}
		text, err := c.git(ctx, "cat-file", "blob", commit+":"+name)
		if err != nil {
			return nil, err
		}
		return userfile.Clean(text)
	}
}
