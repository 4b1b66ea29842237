package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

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

// ChangedSince finds the commit at which HEAD parted from ref, and the files that differ between it and the working tree.
func (c *Checkout) ChangedSince(ctx context.Context, ref string) (commit string, names []string, err error) {
	base, err := c.git(ctx, "merge-base", "--end-of-options", ref, "HEAD")
	if err != nil {
		return "", nil, fmt.Errorf("cannot find where HEAD parted from %q; a shallow clone may lack that commit: %w", ref, err)
	}
	commit = string(bytes.TrimSpace(base))
	changed, err := c.git(ctx, "diff", "-z", "--name-only", "--no-renames", commit, "--")
	if err != nil {
		return "", nil, err
	}
	added, err := c.git(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return commit, separated(append(changed, added...)), err
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// At reads files as a commit has them. It gives nil if the repository lacks that commit.
func (c *Checkout) At(ctx context.Context, commit string) Reader {
	if !commitID.MatchString(commit) {
		return nil
	}
	names, asked := c.commits[commit]
	if !asked {
		listing, _ := c.git(ctx, "ls-tree", "-r", "-z", "--name-only", commit) // It is empty for a commit that is not there.
		names = separated(listing)
		c.commits[commit] = names
	}
	if len(names) == 0 {
		return nil
	}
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

// Holds reports whether the clone has a commit.
func (c *Checkout) Holds(ctx context.Context, commit string) bool { return c.At(ctx, commit) != nil }

// Names lists the files that Git has or would add. Outside Git there are none.
func (c *Checkout) Names(ctx context.Context) []string {
	if c.names == nil && c.Has(".git") {
		listing, _ := c.git(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard") // Git that fails is as no Git.
		c.names = separated(listing)
	}
	return c.names
}

func separated(listing []byte) []string {
	return strings.FieldsFunc(string(listing), func(r rune) bool { return r == 0 })
}

// addressForm matches the parts in which two addresses of one repository may differ.
var addressForm = regexp.MustCompile(`^(\w+://)?([^/@]*@)?|(\.git)?/*$`)

// ComesFrom reports whether an address is that of one of the clone's remotes.
func (c *Checkout) ComesFrom(ctx context.Context, address string) bool {
	plain := func(address string) string {
		return strings.Replace(addressForm.ReplaceAllString(address, ""), ":", "/", 1)
	}
	remotes, _ := c.git(ctx, "remote", "--verbose") // As above.
	return slices.ContainsFunc(strings.Fields(string(remotes)), func(remote string) bool { return strings.EqualFold(plain(remote), plain(address)) })
}
