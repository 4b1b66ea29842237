package machineconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Patch is a strategic merge patch or a JSON6902 patch, as talosctl takes them.
//
// talosctl applies a patch once, to a fresh config. hop applies it on every run, to a config that may have it
// already. So what is there is not added again, and what is gone need not be deleted.
type Patch struct {
	// source names the patch in errors.
	source     string
	documents  []document
	operations []operation
}

// ParsePatch reads a patch. Errors begin with source and the line.
func ParsePatch(source string, raw []byte) (Patch, error) {
	patch := Patch{source: source}
	if err := patch.parse(raw); err != nil {
		return Patch{}, fmt.Errorf("%s: %w", source, err)
	}
	return patch, nil
}

func (p *Patch) parse(raw []byte) error {
	documents, err := parseDocuments(raw)
	if err != nil {
		return err
	}
	for _, doc := range documents {
		switch {
		case isMapping(doc.tree):
			if err := checkMergePatch(doc); err != nil {
				return err
			}
			p.documents = append(p.documents, doc)
		case isList(doc.tree):
			for _, item := range doc.tree.Content {
				op, err := parseOperation(item)
				if err != nil {
					return fmt.Errorf("line %d: %w", item.Line, err)
				}
				p.operations = append(p.operations, op)
			}
		default:
			return fmt.Errorf("line %d: a patch must be a part of a machine config, or a list of JSON6902 operations", doc.tree.Line)
		}
	}
	if len(p.operations) > maxOperations {
		return fmt.Errorf("it has more than %d operations; write it as a merge patch", maxOperations)
	}
	if len(p.documents) > 0 && len(p.operations) > 0 {
		return errors.New("it mixes JSON6902 operations with a merge patch; give each a patch of its own")
	}
	return nil
}

// Patched is the config with the patches applied in order. Entries that they leave alone keep their text.
func (c *Config) Patched(patches []Patch) (*Config, error) {
	documents, known := slices.Clone(c.documents), map[*yaml.Node]string{}
	for _, patch := range patches {
		for _, doc := range patch.documents {
			documents = mergeDocument(documents, doc, known)
		}
		for _, op := range patch.operations {
			// Talos refuses these on a config of several documents. They can only mean the legacy one.
			i := slices.IndexFunc(documents, func(d document) bool { return d.id.kind == "" })
			if i < 0 {
				return nil, fmt.Errorf("%s: the config has no v1alpha1 document to patch", patch.source)
			}
			tree, err := op.apply(speller{known: known}, documents[i].tree)
			if err != nil {
				return nil, fmt.Errorf("%s: line %d: %w", patch.source, op.line, err)
			}
			documents[i].tree = tree
		}
	}
	patched := *c
	if err := patched.become(documents); err != nil {
		return nil, err
	}
	return &patched, nil
}

// Settled is Patched for a live config: applying the patches to its result changes nothing more. Patches that would
// go on changing the config, as removing a list's first item does, are an error.
func (c *Config) Settled(patches []Patch) (*Config, error) {
	current, err := c.Patched(patches)
	if err != nil {
		return nil, err
	}
	var changes []Change
	// Deleting an item and adding it again moves it to the end, once.
	for range 2 {
		next, err := current.Patched(patches)
		if err != nil {
			return nil, fmt.Errorf("%w, once the patches have been applied; hop applies them on every run", err)
		}
		if changes = Compare(current, next); len(changes) == 0 {
			return current, nil
		}
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Effect != Reordered }) {
			break
		}
		current = next
	}
	return nil, fmt.Errorf("the patches would change %s again on every run; address a list's item by name "+
		"with `$patch: delete`, or replace the whole list, and not by position", strings.Join(Paths(changes), ", "))
}

// Paths names the fields of some changes, each once. A section that comes or goes as a whole counts as one.
func Paths(changes []Change) []string {
	var paths []string
	listed := map[string]bool{}
	for _, change := range changes {
		path := change.Path
		if change.Effect == Dropped {
			path = change.Whole
		}
		if !listed[path] {
			listed[path], paths = true, append(paths, path)
		}
	}
	return paths
}

func checkMergePatch(doc document) error {
	if err := otherKind(doc); err != nil {
		return err
	}
	if doc.id.kind == "" && get(doc.tree, "apiVersion") != nil {
		return fmt.Errorf("line %d: this document has an apiVersion and no kind", doc.tree.Line)
	}
	if doc.id.kind == "" && deletes(doc.tree) {
		return fmt.Errorf("line %d: `$patch: delete` needs the apiVersion and kind of the document to delete", doc.tree.Line)
	}
	return checkDirectives(doc.tree)
}

func checkDirectives(node *yaml.Node) error {
	for key, value := range entries(node) {
		if isDirective(key.Value) && text(value) != "delete" {
			return fmt.Errorf("line %d: the only directive that Talos knows is `$patch: delete`", key.Line)
		}
	}
	for _, child := range node.Content {
		if isList(node) && deletes(child) && len(child.Content) == 2 {
			return fmt.Errorf("line %d: `$patch: delete` in a list needs a field that names the item", child.Line)
		}
		if err := checkDirectives(child); err != nil {
			return err
		}
	}
	return nil
}
