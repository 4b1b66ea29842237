// Package machineconfig reads, edits, patches and compares Talos machine configs. It does no I/O.
//
// Talos's own library cannot load the documents of a Talos newer than itself, and writes a config anew when it saves
// one. So a config is kept here as its text, with a YAML tree beside it for reading. An edit is a splice in the text,
// and counts only if the result parses to the same tree but for that edit. Documents that hop does not know survive.
//
// A config holds the cluster's keys. No error from this package quotes a value.
package machineconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Config is one node's machine config.
type Config struct {
	raw       []byte
	documents []document
	// private are values that are never shown.
	private []string
}

// documentID tells the documents of a config apart. The zero value is the legacy v1alpha1 document.
type documentID struct{ kind, name string }

func (id documentID) String() string {
	switch {
	case id.kind == "":
		return "v1alpha1"
	case id.name == "":
		return id.kind
	}
	return id.kind + "/" + id.name
}

type document struct {
	id documentID
	// written has the positions, anchors and styles of the text.
	written *yaml.Node
	// tree is what the text means: aliases and merge keys are resolved.
	tree *yaml.Node
}

// Parse reads a config in the legacy format, with or without further documents. Errors name the line.
func Parse(raw []byte) (*Config, error) {
	documents, err := parseDocuments(raw)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("the config is empty")
	}
	seen := map[documentID]bool{}
	for _, doc := range documents {
		if doc.tree.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: a machine config document must be a mapping", doc.written.Line)
		}
		if seen[doc.id] {
			return nil, fmt.Errorf("line %d: there is a second %s document", doc.written.Line, doc.id)
		}
		seen[doc.id] = true
	}
	return &Config{raw: bytes.Clone(raw), documents: documents}, nil
}

// Bytes is the config's text: what Parse was given, with the edits made since.
func (c *Config) Bytes() []byte { return bytes.Clone(c.raw) }

// parseDocuments skips empty documents, as Talos does.
func parseDocuments(raw []byte) ([]document, error) {
	var documents []document
	decoder, aliases := yaml.NewDecoder(bytes.NewReader(raw)), &resolver{}
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(raw, err)
		}
		written := node.Content[0]
		if isNull(written) {
			continue
		}
		if len(documents) == maxDocuments {
			return nil, fmt.Errorf("line %d: there are more than %d documents", written.Line, maxDocuments)
		}
		tree, err := aliases.copy(written, 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document{id: identify(tree), written: written, tree: tree})
	}
}

func identify(tree *yaml.Node) documentID {
	kind := text(tree, "kind")
	if kind == "" {
		return documentID{}
	}
	return documentID{kind: kind, name: text(tree, "name")}
}

func (c *Config) index(id documentID) int {
	return slices.IndexFunc(c.documents, func(d document) bool { return d.id == id })
}

// tree is the unnamed document of a kind, or nil. The empty kind is the legacy document.
func (c *Config) tree(kind string) *yaml.Node {
	if i := c.index(documentID{kind: kind}); i >= 0 {
		return c.documents[i].tree
	}
	return nil
}
