package nodeconfig

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document is one YAML document of a config, addressed by dotted paths.
type document map[string]any

func decodeAll[T any](raw []byte) ([]T, error) {
	var all []T
	decoder := yaml.NewDecoder(bytes.NewReader(raw))
	for {
		var one T
		err := decoder.Decode(&one)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
}

func encodeAll[T any](all []T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	for _, one := range all {
		if err := encoder.Encode(one); err != nil {
			return nil, err
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	err := encoder.Close()
	return out.Bytes(), err
}

func documents(raw []byte) ([]document, error) {
	all, err := decodeAll[yaml.Node](raw)
	var docs []document
	for _, node := range all {
		keepSpelling(&node, false)
		// Decoding into the named type would make every nested map a document too.
		var one map[string]any
		if err := node.Decode(&one); err != nil {
			return nil, err
		}
		if len(one) > 0 {
			docs = append(docs, one)
		}
	}
	return docs, err
}

// keepSpelling reads labels and annotations as text, as Talos's types do: 1.30 is not 1.3.
func keepSpelling(node *yaml.Node, text bool) {
	if text && (node.Tag == "!!int" || node.Tag == "!!float") {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		keepSpelling(child, text || isValue && slices.Contains([]string{"nodeLabels", "nodeAnnotations", "labels", "annotations"}, node.Content[i-1].Value))
	}
}

func (d document) kind() string { return d.text("kind") }

func (d document) text(path string) string {
	s, _ := d.get(path).(string)
	return s
}

func (d document) get(path string) any {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		return d[key]
	}
	child, _ := d[key].(map[string]any)
	return document(child).get(rest)
}

// set stores a value; a map is merged into one that is there.
func (d document) set(path string, value any) {
	key, rest, nested := strings.Cut(path, ".")
	child, isMap := d[key].(map[string]any)
	if !nested {
		if added, ok := value.(map[string]any); ok && isMap {
			maps.Copy(child, added)
		} else {
			d[key] = value
		}
		return
	}
	if !isMap {
		child = map[string]any{}
		d[key] = child
	}
	document(child).set(rest, value)
}

func (d document) remove(path string) {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		delete(d, key)
		return
	}
	child, _ := d[key].(map[string]any)
	document(child).remove(rest)
}
