package hopfile

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
)

// The keys of a mapping that stands for a secret.
const (
	FromEnv  = "fromEnv"
	FromFile = "fromFile"
)

// reading turns one key's YAML into values.
type reading struct {
	dir string
	// unresolved names the secrets that are not on this machine, and mistakes what would be wrong on any.
	unresolved, mistakes []error
	// inDocument is true below a place that holds a YAML document, and hasSecret once a leaf there is secret.
	inDocument, hasSecret bool
}

func (r *reading) value(path string, e entry) any {
	node := e.node()
	children := e.children()
	switch {
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		r.mistakes = append(r.mistakes, e.errorf("hop does not know the tag %s. Write a secret as {%s: NAME} or {%s: PATH}", node.Tag, FromEnv, FromFile))
		return nil
	case node.Kind == yaml.ScalarNode:
		return r.scalar(path, e)
	case node.Kind == yaml.MappingNode && len(children) == 1 && slices.Contains([]string{FromEnv, FromFile}, children[0].key.Value):
		return r.secret(children[0])
	case stackconfig.IsDocument(path) && !r.inDocument:
		return r.document(path, e)
	case node.Kind == yaml.SequenceNode:
		items := make([]any, len(children))
		for i, item := range children {
			items[i] = r.value(stackconfig.Below(path, strconv.Itoa(i)), item)
		}
		return items
	}
	fields := map[string]any{}
	for _, field := range children {
		fields[field.key.Value] = r.value(stackconfig.Below(path, field.key.Value), field)
	}
	return fields
}

// scalar keeps a value as it is written, so that 1.20 keeps its zero. Only Helm values have types, as in a values file.
func (r *reading) scalar(path string, e entry) any {
	switch node := e.node(); {
	case e.isNull():
		return nil
	case r.inDocument:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: node.Style, Tag: node.Tag, Value: node.Value}
	case stackconfig.InHelmValues(path) && node.Style == 0:
		var typed any
		if helmyaml.Unmarshal([]byte(node.Value), &typed) == nil {
			switch typed.(type) {
			case bool, float64:
				return typed
			}
		}
	}
	return e.node().Value
}

func (r *reading) document(path string, e entry) any {
	r.inDocument, r.hasSecret = true, false
	// Maps, lists and scalar nodes always encode.
	text, _ := yaml.Marshal(r.value(path, e))
	if r.inDocument = false; r.hasSecret {
		return stackconfig.Secret{Value: string(text)}
	}
	return string(text)
}

func (r *reading) secret(source entry) any {
	kind, name := source.key.Value, source.node().Value
	if source.node().Kind != yaml.ScalarNode || name == "" {
		r.mistakes = append(r.mistakes, source.errorf("%s: it must be the name of a variable, or the path of a file", kind))
		return nil
	}
	value, missing := os.Getenv(name), fmt.Errorf("the environment variable %s is not set, or is empty", name)
	if kind == FromFile {
		text, err := userfile.ReadIn(r.dir, name)
		value, missing = string(text), cmp.Or(err, fmt.Errorf("%s is empty", name))
		// An editor ends a one-line file with a newline, which is no part of a password.
		if line := strings.TrimRight(value, "\n"); !strings.Contains(line, "\n") {
			value = line
		}
	}
	if value == "" {
		r.unresolved = append(r.unresolved, source.errorf("%w", missing))
	}
	if r.hasSecret = true; r.inDocument {
		return value
	}
	return stackconfig.Secret{Value: value}
}
