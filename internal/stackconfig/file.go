// Package stackconfig reads a stack's config for the program and for the hop command alike.
//
// Pulumi hands over each key as text, with lists and mappings in JSON. By then it has read 1.30 as 1.3, and forgotten
// which leaves were secret. The stack's file still has both, so this package reads the two side by side.
package stackconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

// File is a stack's config as it is written down, with its secrets still encrypted.
type File struct {
	project string
	keys    map[string]yaml.Node
	// declared are the keys that Pulumi.yaml gives a type or a default.
	declared []string
}

// Open reads the project's own config and the stack's over it. A file that is elsewhere only makes more of the config
// secret, and leaves its numbers as Pulumi read them.
func Open(dir, project, stack string) File {
	file := File{project: project, keys: map[string]yaml.Node{}}
	for _, name := range []string{"Pulumi.yaml", "Pulumi.yml", "Pulumi." + stack + ".yaml", "Pulumi." + stack + ".yml"} {
		var written struct{ Config map[string]yaml.Node }
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || yaml.Unmarshal(text, &written) != nil {
			continue
		}
		for key, value := range written.Config {
			if name == "Pulumi.yaml" || name == "Pulumi.yml" {
				declaration := fields(&value)
				if declaration["type"] != nil || declaration["default"] != nil {
					file.declared = append(file.declared, key)
				}
				value = *cmp.Or(declaration["value"], &value)
			}
			delete(file.keys, project+":"+key)
			file.keys[key] = value
		}
	}
	return file
}

// Declares reports whether the project's own program says that it reads a key.
func (f File) Declares(key string) bool { return slices.Contains(f.declared, key) }

// written finds a key of the project's, which may be there with or without its namespace.
func (f File) written(key string) *yaml.Node {
	for _, name := range []string{f.project + ":" + key, key} {
		if node, ok := f.keys[name]; ok {
			return &node
		}
	}
	return nil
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
