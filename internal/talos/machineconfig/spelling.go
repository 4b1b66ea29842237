package machineconfig

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"go.yaml.in/yaml/v3"
)

// respell is a document as talosctl would store it, with its zero values, units and expressions written in Talos's
// way. It is nil for one that Talos's library cannot load.
func respell(tree *yaml.Node) (respelt *yaml.Node) {
	// The library dereferences the empty items of a list.
	defer func() {
		if recover() != nil {
			respelt = nil
		}
	}()
	loaded, err := configloader.NewFromBytes([]byte(encode(tree)))
	if err != nil {
		return nil
	}
	raw, _ := loaded.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
	documents, err := parseDocuments(raw)
	if err != nil || len(documents) != 1 {
		return nil
	}
	return documents[0].tree
}

// meanings gives the canonical trees of two configs, with the documents that differ in one spelling.
func meanings(from, to *Config) (before, after documentTrees) {
	before, after = documentTrees{}, documentTrees{}
	written := documentTrees{}
	for _, doc := range from.documents {
		before[doc.id], written[doc.id] = meaning(doc.tree), doc.tree
	}
	for _, doc := range to.documents {
		after[doc.id] = meaning(doc.tree)
		if old := before[doc.id]; old == nil || identical(old, after[doc.id]) {
			continue
		}
		if a, b := respell(written[doc.id]), respell(doc.tree); a != nil && b != nil {
			before[doc.id], after[doc.id] = meaning(a), meaning(b)
		}
	}
	return before, after
}

type documentTrees map[documentID]*yaml.Node

func meaning(tree *yaml.Node) *yaml.Node {
	if tree = canonical("", without(tree, []string{"persist"}), typed); tree == nil {
		return newMapping()
	}
	return tree
}

// speller tells the items of one document's lists apart by what they mean. It remembers each answer.
type speller struct {
	id    documentID
	known map[*yaml.Node]string
}

// identity is equal for two items of the list at a place exactly when they differ in spelling at most.
func (s speller) identity(list pointer, item *yaml.Node) string {
	if _, seen := s.known[item]; !seen {
		s.known[item] = sortedFlow(canonical("", s.respellItem(list, item), readings[list.last()]))
	}
	return s.known[item]
}

func (s speller) respellItem(list pointer, item *yaml.Node) *yaml.Node {
	// Of single values, only an IPv6 address has several spellings.
	if !isMapping(item) && !strings.Contains(item.Value, ":") {
		return item
	}
	tree, at := item, append(slices.Clone(list), "0")
	for i, part := range slices.Backward(at) {
		if _, err := strconv.Atoi(part); err == nil {
			tree, at[i] = newList([]*yaml.Node{tree}), "0"
		} else {
			tree = with(nil, []string{part}, tree)
		}
	}
	if respelt := at.find(respell(s.id.head(tree))); respelt != nil {
		return respelt
	}
	return item
}

// head gives a document's body the keys that say what it is.
func (id documentID) head(body *yaml.Node) *yaml.Node {
	if id.kind == "" {
		return body
	}
	body = with(with(body, []string{"apiVersion"}, scalar("v1alpha1")), []string{"kind"}, scalar(id.kind))
	if id.name == "" {
		return body
	}
	return with(body, []string{"name"}, scalar(id.name))
}
