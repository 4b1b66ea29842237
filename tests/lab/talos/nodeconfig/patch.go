package nodeconfig

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Patch applies strategic-merge patches: a document is merged into the one of its kind and name, or added.
// Lists grow, but for the subnets, and "$patch: delete" removes a key or a document. Machinery's patcher
// is no use here, as it cannot read the documents of 1.14.
func Patch(raw []byte, patches ...string) ([]byte, error) {
	docs, err := mappings(raw)
	if err != nil {
		return nil, err
	}
	for _, patch := range patches {
		changes, err := mappings([]byte(patch))
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			i := slices.IndexFunc(docs, func(doc *yaml.Node) bool {
				return scalar(doc, "kind") == scalar(change, "kind") && scalar(doc, "name") == scalar(change, "name")
			})
			switch {
			case deletes(change) && i < 0:
				return nil, errors.New("there is no " + scalar(change, "kind") + " document to delete")
			case deletes(change):
				docs = slices.Delete(docs, i, i+1)
			case i < 0:
				docs = append(docs, change)
			default:
				merge(docs[i], change)
			}
		}
	}
	return encodeAll(docs)
}

func mappings(raw []byte) ([]*yaml.Node, error) {
	docs, err := decodeAll[yaml.Node](raw)
	var out []*yaml.Node
	for _, doc := range docs {
		switch root := doc.Content[0]; {
		case root.Kind == yaml.MappingNode:
			out = append(out, root)
		case root.Tag != "!!null":
			return nil, errors.New("a patch must be a YAML mapping; JSON patches are not supported")
		}
	}
	return out, err
}

func merge(into, patch *yaml.Node) {
	if len(into.Content) == 0 {
		into.Style = patch.Style
	}
	for p := 0; p < len(patch.Content); p += 2 {
		key, value := patch.Content[p], patch.Content[p+1]
		i := index(into, key.Value)
		switch {
		case deletes(value):
			if i >= 0 {
				into.Content = slices.Delete(into.Content, i, i+2)
			}
		case i < 0:
			into.Content = append(into.Content, key, value)
		case value.Kind == yaml.MappingNode && into.Content[i+1].Kind == value.Kind:
			merge(into.Content[i+1], value)
		case value.Kind == yaml.SequenceNode && key.Value != "podSubnets" && key.Value != "serviceSubnets":
			value.Content = append(into.Content[i+1].Content, value.Content...)
			fallthrough
		default:
			into.Content[i+1] = value
		}
	}
}

func index(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func scalar(mapping *yaml.Node, key string) string {
	if i := index(mapping, key); i >= 0 {
		return mapping.Content[i+1].Value
	}
	return ""
}

func deletes(node *yaml.Node) bool { return scalar(node, "$patch") == "delete" }
