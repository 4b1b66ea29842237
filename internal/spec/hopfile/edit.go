package hopfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/natefinch/atomic"
	"go.yaml.in/yaml/v3"
)

// Set writes text to a key, or to a path in one such as addons[0].version, in whichever file has that. A key that is
// missing is added at the end. Every other byte stays, and so do the comments.
func (f *File) Set(path, value string) error {
	at := steps(path)
	found, depth := find(f.entries, at)
	in := f.own
	if depth == 0 {
		// The key may be there without a value.
		found, depth = find(entry{value: in.root, from: in}.children(), at)
	}
	encoded, _ := yaml.Marshal(value) // Text always encodes.
	written := strings.TrimSuffix(string(encoded), "\n")

	var edited string
	switch ended := strings.TrimPrefix(strings.TrimRight(in.text, "\n")+"\n", "\n"); {
	case depth == len(at):
		in = found.from
		edited = replaceScalar(in.text, found.value, value, written)
	case depth == 0 && len(at) == 1:
		edited = fmt.Sprintf("%s%s: %s\n", ended, at[0], written)
	case depth == 0 && len(at) == 2 && at[1] == "0":
		edited = fmt.Sprintf("%s%s:\n  - %s\n", ended, at[0], written)
	case depth == 0 && len(at) == 2:
		edited = fmt.Sprintf("%s%s:\n  %s: %s\n", ended, at[0], at[1], written)
	case depth == 1 && len(at) == 2 && strings.Contains(ended, "\n"+at[0]+":\n"):
		edited = strings.Replace(ended, "\n"+at[0]+":\n", fmt.Sprintf("\n%s:\n  %s: %s\n", at[0], at[1], written), 1)
	}
	if after, err := parse(in.path, edited); err != nil || !onlySets(in, after, value) {
		return fmt.Errorf("hop cannot set %s in %s without changing more than that. Set it to %s yourself", path, in.path, value)
	}
	if err := save(in.path, edited); err != nil {
		return err
	}
	saved, err := Read(f.Path)
	if err == nil {
		*f = *saved
	}
	return err
}

// replaceScalar keeps the quotes, the anchor and the comment around a value.
func replaceScalar(text string, node *yaml.Node, value, written string) string {
	lines := strings.SplitAfter(text, "\n")
	line := []rune(lines[min(node.Line, len(lines))-1])
	column := min(node.Column-1, len(line))
	old, rest := node.Value, string(line[column:])
	switch {
	case node.Kind == yaml.AliasNode:
		old = "*" + old
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		written = value
	case old == "":
		written = " " + written
	}
	lines[min(node.Line, len(lines))-1] = string(line[:column]) + strings.Replace(rest, old, written, 1)
	return strings.Join(lines, "")
}

// onlySets reports whether two versions of a file differ in at most one value, which is now the given one.
func onlySets(before, after *source, value string) bool {
	was, is := map[string]string{}, map[string]string{}
	flatten(entry{value: before.root}, "", was)
	flatten(entry{value: after.root}, "", is)
	changed := 0
	for path, now := range is {
		if old, had := was[path]; !had || old != now {
			if changed++; now != value {
				return false
			}
		}
		delete(was, path)
	}
	return len(was) == 0 && (changed == 1 || changed == 0 && slices.Contains(slices.Collect(maps.Values(is)), value))
}

func flatten(e entry, path string, into map[string]string) {
	if e.node().Kind == yaml.ScalarNode {
		into[path] = e.node().Value
	}
	for i, child := range e.children() {
		step := child.key.Value
		if e.node().Kind == yaml.SequenceNode {
			step = strconv.Itoa(i)
		}
		flatten(child, path+"\n"+step, into)
	}
}

// save replaces a file as a whole, behind any link. It keeps Windows's line endings, so that Git shows one line changed.
func save(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(path); bytes.Contains(old, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return atomic.WriteFile(path, strings.NewReader(text))
}

// SchemaURL is where editors find the JSON Schema.
const SchemaURL = "https://raw.githubusercontent.com/hop-cluster/hop/main/schema/hop.schema.json"

// Create makes a file without keys, unless there is one.
func Create(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "# yaml-language-server: $schema=%s\n# Edit a version, read `hop preview`, and run `hop up`.\n", SchemaURL)
	return errors.Join(err, file.Close())
}
