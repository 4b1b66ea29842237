package machineconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// replacedWhole lists the fields that a patch replaces and does not merge into, as kind and key. They are those
// that Talos tags with merge:"replace".
var replacedWhole = map[string][]string{
	"":                             {"auditPolicy", "podSubnets", "serviceSubnets"},
	"BGPInstanceConfig":            {"advertise", "importRoutes", "neighbors"},
	"CRIBaseRuntimeSpecConfig":     {"overrides"},
	"KubeAuditPolicyConfig":        {"configuration"},
	"KubeAuthenticationConfig":     {"configuration"},
	"KubeCredentialProviderConfig": {"configuration"},
	"KubeNetworkConfig":            {"podSubnets", "serviceSubnets"},
	"KubeStaticPodConfig":          {"pod"},
	"NetworkRuleConfig":            {"ingress", "ports"},
}

// isDirective takes talhelper's spelling too, which doubles the dollar to get it past envsubst.
func isDirective(key string) bool { return key == "$patch" || key == "$$patch" }

func deletes(node *yaml.Node) bool {
	return get(node, "$patch") != nil || get(node, "$$patch") != nil
}

func mergeDocument(documents []document, patch document) []document {
	i := slices.IndexFunc(documents, func(d document) bool { return d.id == patch.id })
	m := merger{replaced: replacedWhole[patch.id.kind]}
	switch {
	case deletes(patch.tree) && i >= 0:
		return slices.Delete(documents, i, i+1)
	case deletes(patch.tree):
	case i >= 0:
		documents[i].tree = m.merge("", documents[i].tree, patch.tree)
	default:
		// A patch that only deletes fields does not bring their document into being.
		tree := m.merge("", nil, patch.tree)
		if tree != nil && (identical(tree, patch.tree) || hasBody(tree)) {
			return append(documents, document{id: patch.id, tree: tree})
		}
	}
	return documents
}

func hasBody(tree *yaml.Node) bool {
	for key := range entries(tree) {
		if !slices.Contains(headerKeys, key.Value) {
			return true
		}
	}
	return false
}

type merger struct{ replaced []string }

// merge lays a patch over the value of the key name. Either may be nil, and so may the result.
func (m merger) merge(name string, base, patch *yaml.Node) *yaml.Node {
	if deletes(patch) {
		return nil
	}
	// To Talos an empty value is one that the patch does not set.
	if base != nil && patch.Kind == yaml.ScalarNode && text(patch) == "" {
		return base
	}
	if slices.Contains(m.replaced, name) && !hasDirective(patch) {
		return patch
	}
	switch {
	case isMapping(patch):
		return m.mergeMapping(name, base, patch)
	case isList(patch):
		return m.mergeList(name, base, patch)
	}
	return patch
}

func hasDirective(node *yaml.Node) bool {
	return deletes(node) || slices.ContainsFunc(node.Content, hasDirective)
}

func (m merger) mergeMapping(name string, base, patch *yaml.Node) *yaml.Node {
	if !isMapping(base) && !hasDirective(patch) {
		return patch
	}
	for key, value := range entries(patch) {
		had := get(base, key.Value)
		if name == "extraArgs" && isList(value) {
			had = nil // a repeated flag's values are replaced together
		}
		if merged := m.merge(key.Value, had, value); merged != nil {
			base = with(base, []string{key.Value}, merged)
		} else {
			base = without(base, []string{key.Value})
		}
	}
	return base
}

func (m merger) mergeList(name string, base, patch *yaml.Node) *yaml.Node {
	if !isList(base) && !hasDirective(patch) {
		return patch
	}
	list := slices.Clone(items(base))
	for _, item := range patch.Content {
		if deletes(item) {
			list = slices.DeleteFunc(list, func(candidate *yaml.Node) bool { return selects(item, candidate) })
		}
	}
	// Each item answers for one of the patch only, so that a patch which says a word twice has it there twice.
	claimed := map[int]bool{}
	for _, item := range patch.Content {
		if deletes(item) {
			continue
		}
		i := findItem(name, list, item, claimed)
		switch {
		case i < 0:
			i, list = len(list), append(list, m.merge("", nil, item))
		case listRules[name].merged:
			list[i] = m.merge("", list[i], item)
			continue
		case !alike(name, list[i], item):
			list[i] = m.merge("", nil, item)
		}
		claimed[i] = !listRules[name].merged
	}
	if list = slices.DeleteFunc(list, func(item *yaml.Node) bool { return item == nil }); base == nil && len(list) == 0 {
		return nil
	}
	return newList(list)
}

// selects reports whether a `$patch: delete` item means another. Talos goes by its first field.
func selects(selector, item *yaml.Node) bool {
	for key, value := range entries(selector) {
		if !isDirective(key.Value) {
			return get(item, key.Value) != nil && alike("", get(item, key.Value), value)
		}
	}
	return false
}

// findItem is the index of the same entry in a list, or -1.
func findItem(name string, list []*yaml.Node, item *yaml.Node, claimed map[int]bool) int {
	named := itemName(name, item)
	for i, candidate := range list {
		if !claimed[i] && (named != nil && identical(named, itemName(name, candidate)) || alike(name, candidate, item)) {
			return i
		}
	}
	return -1
}

// alike reports whether two values under the key name differ in spelling at most.
func alike(name string, a, b *yaml.Node) bool {
	return identical(canonical("", a, readings[name]), canonical("", b, readings[name]))
}
