package machineconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// field is a place in the unnamed document of a kind. The empty kind is the legacy document.
type field struct {
	kind string
	path []string
}

func (f field) String() string { return f.place().label }

// set gives a field a text value. Where the field is written out in its place, every other byte stays.
func (c *Config) set(f field, value string) error {
	doc := c.index(documentID{kind: f.kind})
	if doc < 0 {
		return fmt.Errorf("cannot set %s: the config has no %s document", f, documentID{kind: f.kind})
	}
	for depth := range f.path {
		if section := get(c.documents[doc].tree, f.path[:depth]...); section != nil && !isNull(section) && !isMapping(section) {
			return fmt.Errorf("cannot set %s without changing something else; write it as a plain `key: value` line in the config", f)
		}
	}
	want := slices.Clone(c.documents)
	want[doc].tree = with(want[doc].tree, f.path, scalar(value))
	if written := get(c.documents[doc].written, f.path...); written != nil && written.Kind == yaml.ScalarNode {
		src := newSource(c.raw)
		if next, err := Parse(src.apply(src.replaceScalar(written, value)...)); err == nil && next.means(want) {
			c.raw, c.documents = next.raw, next.documents
			return nil
		}
	}
	if err := c.become(want); err != nil {
		return fmt.Errorf("cannot set %s: %w", f, err)
	}
	return nil
}

func (c *Config) means(documents []document) bool {
	return slices.EqualFunc(c.documents, documents, func(a, b document) bool { return identical(a.tree, b.tree) })
}

var quoted = regexp.MustCompile(`^(?s:"(\\.|[^"\\])*"|'(''|[^'])*')`)

func (s source) replaceScalar(node *yaml.Node, value string) []splice {
	at := s.content(node)
	if old := quoted.FindString(s.text[at:]); old != "" {
		return []splice{{at + 1, at + len(old) - 1, value}}
	}
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		at = s.lineStart(node.Line + 1)
	} else {
		value = token(value)
	}
	found := strings.Index(s.text[at:], node.Value)
	if found < 0 {
		return nil
	}
	return []splice{{at + found, at + found + len(node.Value), value}}
}

var plainImage = regexp.MustCompile(`^\w[\w.:-]*/[\w./:@-]*\w$`)

// token writes text so that it reads as the same text in block and in flow style.
func token(value string) string {
	if plainImage.MatchString(value) {
		return value
	}
	return strconv.Quote(value)
}

// flow writes a tree on one line.
func flow(tree *yaml.Node) string {
	var parts []string
	switch {
	case isNull(tree):
		return "null"
	case isMapping(tree):
		for key, value := range entries(tree) {
			parts = append(parts, flow(key)+": "+flow(value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case isList(tree):
		for _, item := range tree.Content {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case tree.Tag == "!!str" && (tree.Style != 0 || !plainWord.MatchString(tree.Value)):
		return token(tree.Value)
	}
	return tree.Value
}

var plainWord = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
