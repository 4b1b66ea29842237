package catalog

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/base/spelling"
)

// lay decodes a node over what the target already holds. The library's own decoding would replace a map's entries
// whole, and cannot name the key that was meant. Scalars are read from their text, so an unquoted 1.20 stays 1.20.
func lay(node *yaml.Node, target reflect.Value, path string) error {
	node = resolve(node)
	if isNull(node) {
		target.SetZero()
		return nil
	}
	switch target.Addr().Interface().(type) {
	case yaml.Unmarshaler:
		return layWhole(node, target, path)
	case encoding.TextUnmarshaler:
		return layScalar(node, target, path)
	}
	switch target.Kind() {
	case reflect.Pointer:
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return lay(node, target.Elem(), path)
	case reflect.Struct:
		return layStruct(node, target, path)
	case reflect.Map:
		return layMap(node, target, path)
	case reflect.Slice:
		return layList(node, target, path)
	case reflect.Interface:
		return layWhole(node, target, path)
	default:
		return layScalar(node, target, path)
	}
}

func layStruct(node *yaml.Node, target reflect.Value, path string) error {
	fields := fieldsOf(target)
	return eachPair(node, path, func(key, value *yaml.Node) error {
		field, ok := fields[key.Value]
		if !ok {
			return at(key, path, spelling.Unknown("key", key.Value, slices.Collect(maps.Keys(fields))))
		}
		return lay(value, field, join(path, key.Value))
	})
}

func layMap(node *yaml.Node, target reflect.Value, path string) error {
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	return eachPair(node, path, func(keyNode, value *yaml.Node) error {
		key := reflect.New(target.Type().Key()).Elem()
		if err := layScalar(keyNode, key, path); err != nil {
			return err
		}
		if isNull(resolve(value)) {
			target.SetMapIndex(key, reflect.Value{})
			return nil
		}
		entry := reflect.New(target.Type().Elem()).Elem()
		if old := target.MapIndex(key); old.IsValid() {
			entry.Set(old)
		}
		if err := lay(value, entry, join(path, keyNode.Value)); err != nil {
			return err
		}
		target.SetMapIndex(key, entry)
		return nil
	})
}

func layList(node *yaml.Node, target reflect.Value, path string) error {
	if node.Kind != yaml.SequenceNode {
		return at(node, path, errors.New("expected a list"))
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if err := lay(item, target.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func layScalar(node *yaml.Node, target reflect.Value, path string) error {
	if node.Kind != yaml.ScalarNode {
		return at(node, path, errors.New("expected a single value"))
	}
	return layWhole(node, target, path)
}

func layWhole(node *yaml.Node, target reflect.Value, path string) error {
	target.SetZero()
	err := node.Decode(target.Addr().Interface())
	if mismatch := (*yaml.TypeError)(nil); errors.As(err, &mismatch) && node.Kind == yaml.ScalarNode {
		err = fmt.Errorf("%q is not of type %s", node.Value, target.Kind())
	}
	return at(node, path, err)
}

// eachPair visits a mapping's entries. Those merged in with "<<" come first, so that the mapping's own win.
func eachPair(node *yaml.Node, path string, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return at(node, path, errors.New("expected keys with values"))
	}
	var merged, own []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch {
		case key.ShortTag() != "!!merge":
			own = append(own, key, value)
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, mapping := range slices.Backward(merged) {
		if err := eachPair(resolve(mapping), path, visit); err != nil {
			return err
		}
	}
	for pair := range slices.Chunk(own, 2) {
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf names a struct's fields as the YAML library does.
func fieldsOf(target reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for i := range target.NumField() {
		field := target.Type().Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case !field.IsExported() || name == "-":
		case options == "inline":
			maps.Copy(fields, fieldsOf(target.Field(i)))
		default:
			fields[cmp.Or(name, strings.ToLower(field.Name))] = target.Field(i)
		}
	}
	return fields
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// at says where in the file an error lies.
func at(node *yaml.Node, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case path == "":
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return fmt.Errorf("line %d: %s: %w", node.Line, path, err)
}
