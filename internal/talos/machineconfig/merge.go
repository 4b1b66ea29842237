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

func mergeDocument(documents []document, patch document, known map[*yaml.Node]string) []document {
	i := slices.IndexFunc(documents, func(d document) bool { return d.id == patch.id })
	m := merger{speller{patch.id, known}, replacedWhole[patch.id.kind]}
	switch {
	case deletes(patch.tree) && i >= 0:
		return slices.Delete(documents, i, i+1)
	case deletes(patch.tree):
	case i >= 0:
		documents[i].tree = m.merge(nil, documents[i].tree, patch.tree)
	default:
		// A patch that only deletes fields does not bring their document into being.
		tree := m.merge(nil, nil, patch.tree)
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

type merger struct {
	speller
	replaced []string
}

// merge lays a patch over the value at a place. Either may be nil, and so may the result.
func (m merger) merge(at pointer, base, patch *yaml.Node) *yaml.Node {
	if deletes(patch) {
		return nil
	}
	// To Talos an empty value is one that the patch does not set.
	if base != nil && patch.Kind == yaml.ScalarNode && text(patch) == "" {
		return base
	}
	if slices.Contains(m.replaced, at.last()) && !hasDirective(patch) {
		return patch
	}
	switch {
	case isMapping(patch):
		return m.mergeMapping(at, base, patch)
	case isList(patch):
		return m.mergeList(at, base, patch)
	}
	return patch
}

func hasDirective(node *yaml.Node) bool {
	return deletes(node) || slices.ContainsFunc(node.Content, hasDirective)
}

func (m merger) mergeMapping(at pointer, base, patch *yaml.Node) *yaml.Node {
	if !isMapping(base) && !hasDirective(patch) {
		return patch
	}
	had, patched := byKey(base), map[string]*yaml.Node{}
	for key, value := range entries(patch) {
		under := had[key.Value]
		if at.last() == "extraArgs" && isList(value) {
			under = nil // a repeated flag's values are replaced together
		}
		patched[key.Value] = m.merge(at.in(key.Value), under, value)
	}
	merged := newMapping()
	for key, value := range entries(base) {
		if over, isPatched := patched[key.Value]; isPatched {
			value = over
		}
		if value != nil {
			merged.Content = append(merged.Content, key, value)
		}
	}
	for key := range entries(patch) {
		if value := patched[key.Value]; had[key.Value] == nil && value != nil {
			merged.Content = append(merged.Content, scalar(key.Value), value)
		}
	}
	if !isMapping(base) && len(merged.Content) == 0 {
		return base
	}
	return merged
}

func (m merger) mergeList(at pointer, base, patch *yaml.Node) *yaml.Node {
	if !isList(base) && !hasDirective(patch) {
		return patch
	}
	list := slices.Clone(items(base))
	for _, item := range patch.Content {
		if deletes(item) {
			list = slices.DeleteFunc(list, func(candidate *yaml.Node) bool { return selects(item, candidate) })
		}
	}
	entries := m.index(at, list)
	for _, item := range patch.Content {
		if deletes(item) {
			continue
		}
		switch i, same := entries.claim(item); {
		case i < 0:
			list = append(list, m.merge(at.in("0"), nil, item))
			if listRules[at.last()].merged {
				entries.add(len(list)-1, item)
			}
		case listRules[at.last()].merged:
			list[i] = m.merge(at.in("0"), list[i], item)
		case !same:
			list[i] = m.merge(at.in("0"), nil, item)
		}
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
			return get(item, key.Value) != nil && alike(get(item, key.Value), value)
		}
	}
	return false
}

// alike reports whether two values differ in spelling at most.
func alike(a, b *yaml.Node) bool { return identical(canonical("", a, typed), canonical("", b, typed)) }
