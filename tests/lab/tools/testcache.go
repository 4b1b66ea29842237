package tools

import (
	"errors"
	"flag"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

var listed sync.Once

// dependOn makes the result of a test depend on every file of the checkout.
//
// Go reuses a result until the test's own code changes, or a file that it opened. It knows nothing of the sources of
// bin/hop, or of anything else that a test runs. Listing a folder counts as opening all that is in it.
func dependOn(root string) (err error) {
	// Go takes note only once the tests have started, and that is when their flags are parsed.
	if !testing.Testing() || !flag.Parsed() {
		return nil
	}
	listed.Do(func() {
		err = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) || err == nil && entry.IsDir() && slices.Contains([]string{".git", ".hop", "bin", "dist"}, entry.Name()) {
				return fs.SkipDir
			}
			return err
		})
	})
	return err
}
