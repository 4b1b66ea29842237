// Package checkout reads a Git repository on this machine, and builds its folders as kustomize does. It runs no plugin,
// fetches nothing, and reads no file outside the repository.
package checkout

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// Checkout is a repository's working tree. Its methods take and give paths from its root, with slashes.
type Checkout struct {
	root string
	// opened holds the files that have been read.
	opened  map[string]bool
	reaches map[string][]string
	// sealed holds those of them that sops has encrypted, by their checksum.
	sealed map[string]string
	// commits holds the names of each commit's files, and names those of the working tree.
	commits map[string][]string
	names   []string
	// ignoreFiles holds the patterns of each folder's .sourceignore.
	ignoreFiles map[string][]gitignore.Pattern
	// ignored is nil unless this is the repository as Flux sees it.
	ignored func(name string) bool
}

// Reader gives the content of a file. Its error is fs.ErrNotExist where there is none.
type Reader func(name string) ([]byte, error)

// Around finds the repository that holds a folder. Outside Git that is the current folder, or else the folder itself.
func Around(folder string) (*Checkout, error) {
	folder, err := resolve(folder)
	if err != nil {
		return nil, err
	}
	c := &Checkout{
		opened: map[string]bool{}, reaches: map[string][]string{}, sealed: map[string]string{}, commits: map[string][]string{},
		ignoreFiles: map[string][]gitignore.Pattern{},
	}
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
	info, err := os.Stat(c.Path(name))
	return err == nil && (info.IsDir() || c.ignored == nil || !c.ignored(name))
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
		for _, checksum := range Checksums(string(text)) {
			c.sealed[checksum] = target
		}
	}
	return text, err
}

var sopsChecksum = regexp.MustCompile(`mac["']?[:=] ?["']?(ENC\[[^\]]*\])`)

// Checksums finds those of sops in a text. It writes one anew at each edit of a file, and no build alters it.
func Checksums(text string) (all []string) {
	for _, match := range sopsChecksum.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// SealedIn names the file that was read with a checksum, or is empty.
func (c *Checkout) SealedIn(checksum string) string { return c.sealed[checksum] }

// Below lists a file, or the files below a folder but for hidden ones. It takes in those that Git ignores.
func (c *Checkout) Below(top string) (names []string, err error) {
	err = fs.WalkDir(c.tree(), top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != top && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir():
			names = append(names, name)
		}
		return err
	})
	return names, err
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
	if c.opened[name] || !c.IsFolder(name) {
		return c.opened[name]
	}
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
