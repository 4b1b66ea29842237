package machineconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/spelling"
)

// operation is one step of a JSON6902 patch. The usual libraries go through JSON, which loses the order of keys,
// and they add an item as often as they are run.
type operation struct {
	line       int
	op         string
	path, from pointer
	value      *yaml.Node
}

// pointer is a JSON pointer, taken apart.
type pointer []string

func (p pointer) String() string { return "/" + strings.Join(p, "/") }

func (p pointer) in(part string) pointer { return append(slices.Clip(p), part) }

func (p pointer) last() string { return place{keys: p}.last() }

var operationNames = []string{"add", "remove", "replace", "move", "copy", "test"}

func parseOperation(node *yaml.Node) (op operation, err error) {
	op = operation{line: node.Line, op: text(node, "op"), value: get(node, "value")}
	if op.op == "" {
		return op, errors.New("each item of a JSON6902 patch needs `op` and `path`")
	}
	if !slices.Contains(operationNames, op.op) {
		return op, spelling.Unknown("op", op.op, operationNames)
	}
	if op.path, err = parsePointer(node, "path"); err != nil {
		return op, err
	}
	switch op.op {
	case "move", "copy":
		op.from, err = parsePointer(node, "from")
	case "add", "replace", "test":
		if op.value == nil {
			err = fmt.Errorf("op %s needs a `value`", op.op)
		}
	}
	return op, err
}

func parsePointer(node *yaml.Node, key string) (pointer, error) {
	rest, ok := strings.CutPrefix(text(node, key), "/")
	if !ok {
		return nil, fmt.Errorf("`%s` must start with a slash, as in /machine/sysctls", key)
	}
	parts := strings.Split(rest, "/")
	for i, part := range parts {
		parts[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(part)
	}
	return parts, nil
}

func (o operation) apply(s speller, tree *yaml.Node) (*yaml.Node, error) {
	target, source := o.path.find(tree), o.from.find(tree)
	switch o.op {
	case "add":
		return o.path.add(s, tree, o.value)
	case "remove":
		return o.path.put(tree, nil), nil
	case "replace":
		if target == nil {
			return nil, fmt.Errorf("the config has no %s to replace; use op add", o.path)
		}
		return o.path.put(tree, o.value), nil
	case "test":
		if target == nil || !alike(target, o.value) {
			return nil, fmt.Errorf("the test of %s failed", o.path)
		}
		return tree, nil
	}
	switch {
	case source == nil && o.op == "move" && target != nil:
		return tree, nil // it has been moved
	case source == nil:
		return nil, fmt.Errorf("the config has no %s to %s", o.from, o.op)
	case o.op == "move":
		tree = o.from.put(tree, nil)
	}
	tree, err := o.path.add(s, tree, source)
	if err != nil {
		return nil, err
	}
	// Copying a section into itself doubles it each time.
	_, err = (&resolver{}).copy(tree, 0)
	return tree, err
}

// position is the index that a part of a pointer names in a list, or -1.
func position(list *yaml.Node, part string) int {
	if i, err := strconv.Atoi(part); err == nil && i >= 0 && i < len(items(list)) {
		return i
	}
	return -1
}

func (p pointer) find(node *yaml.Node) *yaml.Node {
	for _, part := range p {
		if i := position(node, part); i >= 0 {
			node = node.Content[i]
		} else {
			node = get(node, part)
		}
	}
	return node
}

// put replaces what the pointer finds, and with nil removes it. Where it finds nothing, nothing changes.
func (p pointer) put(node, value *yaml.Node) *yaml.Node {
	if p.find(node) == nil {
		return node
	}
	if len(p) == 0 {
		return value
	}
	child := p[1:].put(p[:1].find(node), value)
	i := position(node, p[0])
	switch {
	case i >= 0 && child == nil:
		return newList(slices.Concat(node.Content[:i], node.Content[i+1:]))
	case i >= 0:
		return newList(slices.Concat(node.Content[:i], []*yaml.Node{child}, node.Content[i+1:]))
	case child == nil:
		return without(node, p[:1])
	}
	return with(node, p[:1], child)
}

func (p pointer) add(s speller, tree, value *yaml.Node) (*yaml.Node, error) {
	above, last := p[:len(p)-1], p[len(p)-1]
	parent := above.find(tree)
	switch {
	case isMapping(parent):
		return above.put(tree, with(parent, []string{last}, value)), nil
	case isNull(parent) && len(above) > 0:
		// Talos writes out empty sections that other tools leave out, and patches count on them.
		if _, err := strconv.Atoi(last); err == nil || last == "-" {
			return above.add(s, tree, newList([]*yaml.Node{value}))
		}
		return above.add(s, tree, with(nil, []string{last}, value))
	case !isList(parent):
		return nil, fmt.Errorf("cannot add to %s, which is neither a mapping nor a list", above)
	}

	meaning, name := s.identity(above, value), itemName(above.last(), value)
	if slices.ContainsFunc(parent.Content, func(item *yaml.Node) bool { return s.identity(above, item) == meaning }) {
		return tree, nil
	}
	i := slices.IndexFunc(parent.Content, func(item *yaml.Node) bool { return name != nil && identical(name, itemName(above.last(), item)) })
	if i >= 0 {
		if listRules[above.last()].merged {
			value = merger{speller: s}.merge(above.in("0"), parent.Content[i], value)
		}
		return above.in(strconv.Itoa(i)).put(tree, value), nil
	}
	i = position(parent, last)
	if last == "-" || last == strconv.Itoa(len(parent.Content)) {
		i = len(parent.Content)
	}
	if i < 0 {
		return nil, fmt.Errorf("the list %s has no position %s", above, last)
	}
	return above.put(tree, newList(slices.Insert(slices.Clone(parent.Content), i, value))), nil
}
