// Package userfile is the one place that reads the files which an operator names, however their editor saved them.
package userfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds configs, values and overlays. Real ones stay under a megabyte.
const MaxSize = 8 << 20

// In makes a path absolute. "~" is the home folder, and a relative path starts at dir, or else at the working folder.
func In(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	if dir == "" {
		dir, _ = os.Getwd()
	}
	return filepath.Join(dir, path)
}

// Path is In, for the working folder.
func Path(path string) string { return In("", path) }

// Read returns a text file as Clean leaves it.
func Read(path string) ([]byte, error) { return ReadIn("", path) }

// ReadIn is Read for a path that starts at dir.
func ReadIn(dir, path string) ([]byte, error) {
	if err := CheckPath(path); err != nil {
		return nil, err
	}
	path = In(dir, path)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s", path)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()

	raw, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	text, err := Clean(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// longestPath is well above any real path, and well below a talosconfig in base64.
const longestPath = 512

// CheckPath rejects what is likely a file's content in the place of its path, which "no such file" would quote.
func CheckPath(path string) error {
	decoded, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(path), ""))
	encodesText := utf8.Valid(decoded) && bytes.Contains(decoded, []byte(": "))
	if len(path) > longestPath || encodesText || strings.Contains(path, "\n") {
		return errors.New("it is not a path; if it is a file in base64, decode it first")
	}
	return nil
}

// IsContent tells a setting that holds a file's text from one that holds its path.
func IsContent(setting string) bool {
	setting = strings.TrimSpace(setting)
	return strings.Contains(setting, "\n") || strings.HasPrefix(setting, "{") || strings.Contains(setting, ": ")
}

// PathOrContent reads a setting that holds either.
func PathOrContent(setting string) ([]byte, error) {
	if IsContent(setting) {
		return Clean([]byte(setting))
	}
	return Read(strings.TrimSpace(setting))
}

// Clean turns text into UTF-8 with plain line feeds and no byte-order mark.
func Clean(raw []byte) ([]byte, error) {
	if len(raw) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %s", humanize.IBytes(MaxSize))
	}
	// Windows PowerShell's ">" writes UTF-16.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("it is not text: %w", err)
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	return text, checkAliases(text)
}

var leadingDocuments = regexp.MustCompile(`\A(?:[ \t]*(?:#.*)?\n|(?:---|\.\.\.)[ \t]*(?:#.*)?\n)+`)

// SkipEmptyDocuments blanks what precedes the first YAML document with content, for parsers that read only one.
// Line numbers stay as they were.
func SkipEmptyDocuments(text []byte) []byte {
	return leadingDocuments.ReplaceAllFunc(text, func(lead []byte) []byte {
		return bytes.Repeat([]byte("\n"), bytes.Count(lead, []byte("\n")))
	})
}
