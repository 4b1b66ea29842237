package machineconfig

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// The limits hold for a whole file, once its aliases are resolved. Real configs have some thousand values.
const (
	maxNodes      = 200_000
	maxDepth      = 100
	maxDocuments  = 2_000
	maxOperations = 2_000
)

// resolver counts what it has copied.
type resolver struct{ nodes, bytes int }

// copy gives a node without its aliases, merge keys and comments.
func (r *resolver) copy(node *yaml.Node, depth int) (*yaml.Node, error) {
	if r.nodes++; r.nodes > maxNodes || depth > maxDepth {
		return nil, fmt.Errorf("line %d: the YAML is larger than %d values or deeper than %d levels", node.Line, maxNodes, maxDepth)
	}
	if r.bytes += len(node.Value); r.bytes > userfile.MaxSize {
		return nil, fmt.Errorf("line %d: the YAML grows past the limit of %s", node.Line, humanize.IBytes(userfile.MaxSize))
	}
	if node.Kind == yaml.AliasNode {
		return r.copy(node.Alias, depth+1)
	}
	if node.Style == 0 && strings.Contains(node.Value, userfile.PastedColon) {
		return nil, fmt.Errorf("line %d: %s", node.Line, userfile.PastedColonHint)
	}
	out := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Style: node.Style, Value: node.Value, Line: node.Line}
	for _, child := range node.Content {
		copied, err := r.copy(child, depth+1)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, copied)
	}
	if out.Kind == yaml.MappingNode {
		return out, flatten(out)
	}
	return out, nil
}

// flatten replaces a mapping's merge keys by the entries that they bring.
func flatten(mapping *yaml.Node) error {
	var own, merged []*yaml.Node
	seen := map[string]bool{}
	for key, value := range entries(mapping) {
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key must be plain text; is this a template that was not filled in?", key.Line)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen[key.Value]:
			return fmt.Errorf("line %d: this key is already set in the same mapping", key.Line)
		default:
			seen[key.Value] = true
			own = append(own, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return fmt.Errorf("line %d: << must be given a mapping", source.Line)
		}
		for key, value := range entries(source) {
			if !seen[key.Value] {
				seen[key.Value] = true
				own = append(own, key, value)
			}
		}
	}
	mapping.Content = own
	return nil
}

func isMapping(node *yaml.Node) bool { return node != nil && node.Kind == yaml.MappingNode }

func isList(node *yaml.Node) bool { return node != nil && node.Kind == yaml.SequenceNode }

func isNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

// entries yields a mapping's keys and values, and nothing for any other node.
func entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if !isMapping(node) {
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// items is a list's items, and nothing for any other node.
func items(node *yaml.Node) []*yaml.Node {
	if !isList(node) {
		return nil
	}
	return node.Content
}

// entry finds a mapping's key and its value, or returns nils.
func entry(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range entries(mapping) {
		if key.Value == name {
			return key, value
		}
	}
	return nil, nil
}

// get follows keys down from a node. It returns nil where one is missing.
func get(node *yaml.Node, path ...string) *yaml.Node {
	for _, name := range path {
		_, node = entry(node, name)
	}
	return node
}

// text is the scalar at a path, or empty.
func text(node *yaml.Node, path ...string) string {
	if node = get(node, path...); isNull(node) {
		return ""
	}
	return node.Value
}

// isTrue reads a switch as Talos's decoder does, which takes YAML 1.1's words too.
func isTrue(node *yaml.Node, path ...string) bool {
	return slices.Contains([]string{"true", "yes", "on", "y"}, strings.ToLower(text(node, path...)))
}

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func newMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"} }

func newList(items []*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Content: items}
}

// with is a copy of a mapping that has a value at a path. Trees are shared, so none is ever changed in place.
func with(mapping *yaml.Node, path []string, value *yaml.Node) *yaml.Node {
	if len(path) == 0 {
		return value
	}
	out := newMapping()
	if isMapping(mapping) {
		out.Content, out.Line = slices.Clone(mapping.Content), mapping.Line
	}
	for i := 0; i < len(out.Content); i += 2 {
		if out.Content[i].Value == path[0] {
			out.Content[i+1] = with(out.Content[i+1], path[1:], value)
			return out
		}
	}
	out.Content = append(out.Content, scalar(path[0]), with(nil, path[1:], value))
	return out
}

// without is a copy of a mapping that has nothing at a path.
func without(mapping *yaml.Node, path []string) *yaml.Node {
	if get(mapping, path...) == nil {
		return mapping
	}
	if len(path) > 1 {
		return with(mapping, path[:1], without(get(mapping, path[0]), path[1:]))
	}
	out := newMapping()
	for key, value := range entries(mapping) {
		if key.Value != path[0] {
			out.Content = append(out.Content, key, value)
		}
	}
	return out
}

// identical compares two trees strictly, but for the order of keys.
func identical(a, b *yaml.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	if isNull(a) || isNull(b) {
		return isNull(a) && isNull(b)
	}
	if a.Kind != b.Kind || a.Tag != b.Tag || a.Value != b.Value || len(a.Content) != len(b.Content) {
		return false
	}
	if a.Kind != yaml.MappingNode {
		return slices.EqualFunc(a.Content, b.Content, identical)
	}
	others := byKey(b)
	for key, value := range entries(a) {
		if !identical(value, others[key.Value]) {
			return false
		}
	}
	return true
}

func byKey(mapping *yaml.Node) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	for key, value := range entries(mapping) {
		values[key.Value] = value
	}
	return values
}
