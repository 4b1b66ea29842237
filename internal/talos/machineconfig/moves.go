package machineconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Talos 1.12 to 1.14 moved most of the legacy document into documents of their own. Before two configs are compared,
// each legacy value that the other config keeps in a document is lifted to that place. What is then left to say is what
// really changes, and the few fields that a config loses do not drown among the dozens that moved.

// lifter lifts the legacy values of one config.
type lifter struct {
	own, other           *Config
	ownTrees, otherTrees documentTrees
	// origin is the legacy field that is being lifted.
	origin field
	// gone holds the legacy values that were lifted, or that need no place.
	gone  map[*yaml.Node]bool
	moves []setting
}

var v1alpha1 documentID

// liftMoves changes both sides' trees, and lists what moved.
func liftMoves(from, to *Config, before, after documentTrees) (changes []Change) {
	if identical(before[v1alpha1], after[v1alpha1]) && from.sameKinds(to) {
		return nil
	}
	moved := func(move setting, path, to string) {
		// The value stays, so Talos has nothing new to read at boot.
		changes = append(changes, Change{Effect: Moved, Path: path, To: to, Takes: min(bySection(takes, move.legacy.place()), Restart)})
	}
	forth := &lifter{own: from, other: to, ownTrees: before, otherTrees: maps.Clone(after)}
	back := &lifter{own: to, other: from, ownTrees: after, otherTrees: maps.Clone(before)}
	for _, move := range forth.lift() {
		moved(move, move.legacy.String(), move.moved.String())
	}
	for _, move := range back.lift() {
		moved(move, move.moved.String(), move.legacy.String())
	}
	return changes
}

func (c *Config) sameKinds(other *Config) bool {
	return slices.EqualFunc(c.documents, other.documents, func(a, b document) bool { return a.id == b.id })
}

func (l *lifter) lift() []setting {
	l.gone = map[*yaml.Node]bool{}
	for _, move := range plainMoves() {
		l.copy(l.take(move.legacy.path...), documentID{kind: move.moved.kind}, move.moved.path...)
	}
	l.liftSwitches()
	l.liftFoundations()
	l.liftImplied()
	l.liftLists()
	l.liftRegistries()
	l.liftNetwork()
	l.liftUnsaid()
	if tree := l.ownTrees[v1alpha1]; tree != nil {
		l.ownTrees[v1alpha1] = cmp.Or(l.sweep(tree, false), newMapping())
	}
	return l.moves
}

// take begins with a legacy field. It gives what the other config does not have there too.
func (l *lifter) take(path ...string) *yaml.Node {
	l.origin = legacy(path...)
	return notIn(path[len(path)-1], get(l.ownTrees[v1alpha1], path...), get(l.otherTrees[v1alpha1], path...))
}

func notIn(name string, own, other *yaml.Node) *yaml.Node {
	switch {
	case other == nil || own == nil:
		return own
	case isMapping(own):
		rest, others := newMapping(), byKey(other)
		for key, value := range entries(own) {
			if value = notIn(key.Value, value, others[key.Value]); value != nil {
				rest.Content = append(rest.Content, key, value)
			}
		}
		return rest
	case isList(own) && isList(other):
		partners, _ := pairUp(name, own.Content, other.Content)
		rest := newList(nil)
		for i, item := range own.Content {
			if partners[i] < 0 {
				rest.Content = append(rest.Content, item)
			}
		}
		return rest
	}
	return nil
}

// copy lifts a value that keeps its shape.
func (l *lifter) copy(source *yaml.Node, doc documentID, path ...string) {
	if !isMapping(source) || len(source.Content) == 0 {
		l.put(source, source, doc, path...)
		return
	}
	if l.otherTrees[doc] == nil {
		return
	}
	for key, value := range entries(source) {
		l.copy(value, doc, append(slices.Clip(path), key.Value)...)
	}
}

// put lifts a value in its new shape, if the other config has a value in that place, or that one by default.
func (l *lifter) put(source, value *yaml.Node, doc documentID, path ...string) {
	theirs := get(l.otherTrees[doc], path...)
	if source == nil || value == nil || l.gone[source] || l.otherTrees[doc] == nil || len(path) == 0 {
		return
	}
	value = get(meaning(with(nil, path, value)), path...)
	if value == nil || theirs == nil && at(doc.kind, path...).place().beyondDefaults(value) != nil {
		return
	}
	if ours := get(l.ownTrees[doc], path...); ours != nil && !identical(ours, value) {
		return
	}
	if text(value) != "" && pemOrText(value, false) == pemOrText(theirs, true) {
		value = theirs
	}
	l.become(source, doc)
	l.ownTrees[doc] = with(l.ownTrees[doc], path, value)
}

// become lifts a value that means no more than that a document is there. source may be nil.
func (l *lifter) become(source *yaml.Node, doc documentID) {
	if l.otherTrees[doc] == nil {
		return
	}
	if l.ownTrees[doc] == nil {
		l.ownTrees[doc] = newMapping()
		for _, key := range headerKeys {
			if value := get(l.otherTrees[doc], key); value != nil {
				l.ownTrees[doc] = with(l.ownTrees[doc], []string{key}, value)
			}
		}
	}
	if source == nil {
		return
	}
	l.gone[source] = true
	listed := slices.ContainsFunc(l.moves, func(s setting) bool { return s.moved.kind == doc.kind && slices.Equal(s.legacy.path, l.origin.path) })
	if !listed {
		l.moves = append(l.moves, setting{l.origin, at(doc.kind)})
	}
}

// forget drops a legacy value that says what the other config says by saying nothing.
func (l *lifter) forget(source *yaml.Node, holds bool) {
	if source != nil && holds {
		l.gone[source] = true
	}
}

// find is the other config's first document of a kind that matches. It has no name where there is none.
func (l *lifter) find(kind string, matches func(*yaml.Node) bool) documentID {
	for _, doc := range l.other.documents {
		if doc.id.kind == kind && (matches == nil || matches(l.otherTrees[doc.id])) {
			return doc.id
		}
	}
	return documentID{kind: kind}
}

func (l *lifter) has(kind string) bool { return l.otherTrees[l.find(kind, nil)] != nil }

// namingKeys are those of a list's item that say nothing once the rest of it has moved.
var namingKeys = strings.Fields("name interface deviceSelector vlanId ip path op")

// sweep is a tree without what is gone, or nil if that was all.
func (l *lifter) sweep(node *yaml.Node, isItem bool) *yaml.Node {
	if l.gone[node] {
		return nil
	}
	rest := &yaml.Node{Kind: node.Kind, Tag: node.Tag}
	changed, says := false, false
	for key, value := range entries(node) {
		kept := l.sweep(value, false)
		if changed = changed || kept != value; kept != nil {
			rest.Content = append(rest.Content, key, kept)
			says = says || !isItem || !slices.Contains(namingKeys, key.Value)
		}
	}
	for _, item := range items(node) {
		kept := l.sweep(item, true)
		if changed = changed || kept != item; kept != nil {
			rest.Content, says = append(rest.Content, kept), true
		}
	}
	switch {
	case !changed:
		return node
	case !says:
		return nil
	}
	return rest
}

func (f field) place() place {
	p := placeOf(documentID{kind: f.kind})
	for _, name := range f.path {
		p = p.key(name)
	}
	return p
}
