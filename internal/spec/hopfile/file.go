// Package hopfile reads and edits hop.yaml: the keys of a stack's config and the provider's settings, at one level.
package hopfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

// Name is the file that makes a folder a project.
const Name = "hop.yaml"

const includeKey = "include"

// pulumiOnly holds the keys of a stack that mean nothing without Pulumi.
var pulumiOnly = map[string]string{
	"talosInstallVersion": "only Pulumi's state can record it. hop never reinstalls a node, so remove the key",
	"reinstall":           "it guards other Pulumi providers, and hop.yaml has none. Remove the key",
}

// Keys lists those that the file may have.
func Keys() []string {
	return slices.DeleteFunc(slices.Concat(wiring.Keys(), wiring.Settings(), []string{includeKey}), func(key string) bool { return pulumiOnly[key] != "" })
}

// File is a hop.yaml with what it includes.
type File struct {
	Path string
	// Values has the keys and the settings. Its types are those of encoding/json, and any leaf may be a stackconfig.Secret.
	Values map[string]any
	// Unresolved says, for a key that Values lacks, which of its secrets is not on this machine.
	Unresolved map[string]error

	// entries are the keys of all files, merged.
	entries []entry
	own     *source
}

// source is one file.
type source struct {
	path, text string
	root       *yaml.Node
}

// entry is a key of a mapping or an item of a list, and the file that has it. An item is its own key.
type entry struct {
	key, value *yaml.Node
	from       *source
	// merged, if set, stands in for the value's own entries.
	merged []entry
}

func (e entry) node() *yaml.Node {
	if e.value.Kind == yaml.AliasNode {
		return e.value.Alias
	}
	return e.value
}

func (e entry) isNull() bool { return e.node().ShortTag() == "!!null" }

func (e entry) errorf(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %w", e.from.path, e.key.Line, fmt.Errorf(format, args...))
}

// children lists the items of a list, or the keys of a mapping with those that "<<" brings in.
func (e entry) children() (all []entry) {
	node := e.node()
	if e.merged != nil {
		return e.merged
	} else if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			all = append(all, entry{key: item, value: item, from: e.from})
		}
		return all
	}
	var inherited []entry
	for pair := range slices.Chunk(node.Content, 2) {
		switch child := (entry{key: pair[0], value: pair[1], from: e.from}); {
		case child.key.ShortTag() != "!!merge":
			all = append(all, child)
		case child.node().Kind == yaml.SequenceNode:
			for _, mapping := range child.children() {
				inherited = append(inherited, mapping.children()...)
			}
		default:
			inherited = child.children()
		}
	}
	for _, child := range inherited {
		if index(all, child.key.Value) < 0 {
			all = append(all, child)
		}
	}
	return all
}

func index(entries []entry, key string) int {
	return slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == key })
}

// Read checks the names of the top-level keys. What lies below them is for package spec, whose errors Locate places.
func Read(path string) (*File, error) {
	f := &File{Path: path, Values: map[string]any{}, Unresolved: map[string]error{}}
	var err error
	if f.own, err = readSource(path); err != nil {
		return nil, err
	}
	own, err := f.own.entries()
	if err != nil {
		return nil, err
	}
	if i := index(own, includeKey); i >= 0 {
		if f.entries, err = included(own[i]); err != nil {
			return nil, err
		}
		own = slices.Delete(own, i, i+1)
	}
	f.entries = merge(f.entries, own, "")
	var errs []error
	for _, e := range f.entries {
		r := reading{dir: f.Dir()}
		value := r.value(e.key.Value, e)
		if errs = append(errs, r.mistakes...); len(r.unresolved) > 0 {
			f.Unresolved[e.key.Value] = errors.Join(r.unresolved...)
		} else if value != "" {
			f.Values[e.key.Value] = value
		}
	}
	return f, errors.Join(errs...)
}

// Dir is the project's folder.
func (f *File) Dir() string { return filepath.Dir(f.Path) }

func readSource(path string) (*source, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parse(path, string(text))
}

// quoted is a value in one of the library's errors. It may be secret.
var quoted = regexp.MustCompile("`[^`]*`")

func parse(path, text string) (*source, error) {
	s := &source{path: path, text: text}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			s.root = cmp.Or(s.root, &yaml.Node{Kind: yaml.MappingNode})
			return s, nil
		} else if err == nil {
			// This finds a key that is written twice, and an anchor that contains itself.
			err = document.Decode(new(any))
		}
		if err != nil {
			cause := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "").Replace(quoted.ReplaceAllString(err.Error(), "the value"))
			return nil, fmt.Errorf("%s is not valid YAML: %s%s", path, cause, userfile.Hint([]byte(text)))
		}
		switch root := document.Content[0]; {
		case root.ShortTag() == "!!null":
		case s.root != nil:
			return nil, fmt.Errorf("%s, line %d: a second YAML document begins here. Give each cluster a file of its own", path, root.Line)
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("%s, line %d: the file must be keys with values, such as talosVersion: v1.13.5", path, root.Line)
		default:
			s.root = root
		}
	}
}

// entries are the top-level keys that have a value.
func (s *source) entries() ([]entry, error) {
	entries := entry{value: s.root, from: s}.children()
	var errs []error
	for _, e := range entries {
		if key := e.key.Value; pulumiOnly[key] != "" {
			errs = append(errs, e.errorf("%s: %s", key, pulumiOnly[key]))
		} else if !slices.Contains(Keys(), key) {
			errs = append(errs, e.errorf("%w", spelling.Unknown("key", key, Keys())))
		}
	}
	return slices.DeleteFunc(entries, entry.isNull), errors.Join(errs...)
}

func included(include entry) (entries []entry, err error) {
	files := []entry{include}
	if include.node().Kind == yaml.SequenceNode {
		files = include.children()
	}
	for _, file := range files {
		if file.node().Kind != yaml.ScalarNode || file.node().Value == "" {
			return nil, file.errorf("%s: it must be a path, or a list of paths", includeKey)
		}
		other, err := readSource(userfile.In(filepath.Dir(include.from.path), file.node().Value))
		if err != nil {
			return nil, file.errorf("%s: %w", includeKey, err)
		}
		shared, err := other.entries()
		if err != nil {
			return nil, err
		} else if i := index(shared, includeKey); i >= 0 {
			return nil, shared[i].errorf("%s: an included file cannot include another. List both in %s", includeKey, filepath.Base(include.from.path))
		}
		entries = merge(entries, shared, "")
	}
	return entries, nil
}

// merge lays a file's keys over shared ones, without dropping a safeguard: a rollout merges key by key, and the lists of
// checks, hooks, waivers and receivers add up. Any other key replaces the shared one.
func merge(shared, own []entry, path string) []entry {
	merged := slices.Clone(shared)
	for _, e := range own {
		i := index(merged, e.key.Value)
		if i < 0 {
			merged = append(merged, e)
			continue
		}
		switch at, kind := path+e.key.Value, e.node().Kind; {
		case kind != merged[i].node().Kind:
		case kind == yaml.MappingNode && (at == "rollout" || at == "rollout.timeouts"):
			e.merged = merge(merged[i].children(), e.children(), at+".")
		case kind == yaml.SequenceNode && slices.Contains([]string{"checks", "hooks", "waivers", "notify"}, at):
			e.merged = slices.Concat(merged[i].children(), e.children())
		}
		merged[i] = e
	}
	return merged
}
