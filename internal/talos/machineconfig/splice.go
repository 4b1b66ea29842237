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

// set gives a field a text value, and keeps every other byte that it can: only a value that is shared through an
// anchor has to be written out where it is used.
func (c *Config) set(f field, value string) error {
	doc := c.index(documentID{kind: f.kind})
	if doc < 0 {
		return fmt.Errorf("cannot set %s: the config has no %s document", f, documentID{kind: f.kind})
	}
	want := slices.Clone(c.documents)
	want[doc].tree = with(want[doc].tree, f.path, scalar(value))

	// Each level may need one round to end its sharing, and one to copy what a merge key brought.
	edited := c
	for range 2*len(f.path) + 3 {
		if edited.means(want) {
			*c = *edited
			return nil
		}
		src := newSource(edited.raw)
		next, err := Parse(src.apply(edited.splicesToward(src, doc, f.path, value)...))
		if err != nil || !next.means(c.documents) && !next.means(want) {
			break
		}
		edited = next
	}
	return fmt.Errorf("cannot set %s without changing something else; write it as a plain `key: value` line in the config", f)
}

func (c *Config) means(documents []document) bool {
	return slices.EqualFunc(c.documents, documents, func(a, b document) bool { return identical(a.tree, b.tree) })
}

// splicesToward either sets the value, or takes one obstacle away without changing what the config means.
func (c *Config) splicesToward(src source, doc int, path []string, value string) []splice {
	node, tree := c.documents[doc].written, c.documents[doc].tree
	for depth, name := range path {
		if shared := c.spellOutAliases(src, node); len(shared) > 0 {
			return shared
		}
		key, child := entry(node, name)
		tree = get(tree, name)
		rest := path[depth+1:]
		switch {
		case !isMapping(node):
			return nil
		case key == nil && isMapping(tree):
			return []splice{src.insert(node, path[depth:depth+1], flow(tree))}
		case key == nil:
			return []splice{src.insert(node, path[depth:], token(value))}
		case child.Kind == yaml.AliasNode && isMapping(tree):
			return []splice{src.replaceAlias(child, flow(tree))}
		case child.Kind == yaml.AliasNode:
			return []splice{src.replaceAlias(child, nestFlow(rest, token(value)))}
		case isNull(child):
			return []splice{src.fill(key, child, nestFlow(rest, token(value)))}
		}
		node = child
	}
	if shared := c.spellOutAliases(src, node); len(shared) > 0 {
		return shared
	}
	return src.replaceScalar(node, value)
}

// spellOutAliases writes an anchored node's value in each place that refers to it.
func (c *Config) spellOutAliases(src source, anchored *yaml.Node) []splice {
	if anchored.Anchor == "" {
		return nil
	}
	tree, err := (&resolver{}).copy(anchored, 0)
	if err != nil {
		return nil
	}
	var splices []splice
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		if node.Alias == anchored {
			splices = append(splices, src.replaceAlias(node, flow(tree)))
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	for _, doc := range c.documents {
		visit(doc.written)
	}
	return splices
}

func (s source) replaceAlias(alias *yaml.Node, text string) splice {
	at := s.offset(alias)
	return splice{at, min(at+len("*"+alias.Value), len(s.text)), text}
}

var (
	quoted = regexp.MustCompile(`^(?s:"(\\.|[^"\\])*"|'(''|[^'])*')`)
	colon  = regexp.MustCompile(`^[^:]*:`)
)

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

// fill gives a value to a key that has none.
func (s source) fill(key, null *yaml.Node, text string) splice {
	if null.Value != "" {
		at := s.content(null)
		return splice{at, min(at+len(null.Value), len(s.text)), text}
	}
	at := s.offset(key)
	at += len(colon.FindString(s.text[at:]))
	return splice{at, at, " " + text}
}

// insert adds nested keys to a mapping, in the mapping's own style.
func (s source) insert(mapping *yaml.Node, path []string, value string) splice {
	if mapping.Style&yaml.FlowStyle != 0 {
		at := min(s.content(mapping)+len("{"), len(s.text))
		text := path[0] + ": " + nestFlow(path[1:], value)
		if len(mapping.Content) > 0 {
			text += ", "
		}
		return splice{at, at, text}
	}

	first := mapping.Content[0]
	var lines []string
	for depth, name := range path {
		lines = append(lines, strings.Repeat(" ", first.Column-1+2*depth)+name+":")
	}
	text := strings.Join(lines, s.newline()) + " " + value

	// A document's header stays on top.
	if kind, name := entry(mapping, "kind"); kind != nil && name.Line == kind.Line {
		at := s.lineStart(kind.Line) + len(strings.TrimRight(s.line(kind.Line), "\r\n"))
		return splice{at, at, s.newline() + text}
	}
	at := s.lineStart(s.headLine(first))
	return splice{at, at, text + s.newline()}
}

func nestFlow(path []string, value string) string {
	for _, name := range slices.Backward(path) {
		value = "{" + name + ": " + value + "}"
	}
	return value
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
