// Package stackconfig reads a stack's config for the program and for the hop command alike.
//
// Pulumi hands over each key as text, with lists and mappings in JSON. By then it has read 1.30 as 1.3, and forgotten
// which leaves were secret. The stack's file still has both, so this package reads the two side by side.
package stackconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// File is a stack's config as it is written down, with its secrets still encrypted.
type File struct {
	project string
	// shared holds the keys of Pulumi.yaml, and own those of the stack's file, each under its full name.
	shared, own map[string]*yaml.Node
	// declared are the keys that Pulumi.yaml gives a type or a default.
	declared []string
}

// Open reads the project's own config and the stack's over it. A file that is elsewhere only makes more of the config
// secret, and leaves its numbers as Pulumi read them.
func Open(dir, project, stack string) (File, error) {
	file := File{project: project}
	var sharedErr, ownErr error
	file.shared, sharedErr = file.read(dir, "Pulumi")
	file.own, ownErr = file.read(dir, "Pulumi."+stack)
	for key, value := range file.shared {
		declaration := fields(value)
		if declaration["type"] != nil || declaration["default"] != nil {
			file.declared = append(file.declared, key)
		}
		file.shared[key] = cmp.Or(declaration["value"], declaration["default"], value)
	}
	return file, errors.Join(sharedErr, ownErr, file.overridden())
}

// read fails on a key that is written twice. Pulumi takes each spelling of it, and then one of the values at random.
func (f File) read(dir, base string) (map[string]*yaml.Node, error) {
	keys, first := map[string]*yaml.Node{}, map[string]*yaml.Node{}
	var errs []error
	for _, name := range []string{base + ".yaml", base + ".yml"} {
		var written struct{ Config yaml.Node }
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || yaml.Unmarshal(text, &written) != nil || written.Config.Kind != yaml.MappingNode {
			continue
		}
		for entry := range slices.Chunk(written.Config.Content, 2) {
			key, full := entry[0], f.fullName(entry[0].Value)
			if other := first[full]; other != nil {
				errs = append(errs, fmt.Errorf("stack config: %s has one key twice: %s on line %d, and %s on line %d. "+
					"Pulumi would use one of them at random. Merge them into one", name, other.Value, other.Line, key.Value, key.Line))
			}
			first[full] = key
		}
		for key, value := range fields(&written.Config) {
			keys[f.fullName(key)] = value
		}
		break
	}
	return keys, errors.Join(errs...)
}

// fullName is namespace:key, which Pulumi also takes as namespace:config:key or, in the project's namespace, as key.
func (f File) fullName(key string) string {
	if !strings.Contains(key, ":") {
		return f.project + ":" + key
	}
	return strings.Replace(key, ":config:", ":", 1)
}

// Declares reports whether the project's own program says that it reads a key.
func (f File) Declares(key string) bool { return slices.Contains(f.declared, f.fullName(key)) }

func (f File) written(key string) *yaml.Node {
	return cmp.Or(f.own[f.fullName(key)], f.shared[f.fullName(key)])
}

func fields(node *yaml.Node) map[string]*yaml.Node {
	var decoded map[string]yaml.Node
	if node == nil || node.Decode(&decoded) != nil {
		return nil
	}
	found := map[string]*yaml.Node{}
	for key, value := range decoded {
		found[key] = &value
	}
	return found
}

func unalias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
