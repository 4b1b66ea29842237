package shape

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/mapper"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/spec/stackconfig"
)

// Decode fills a T from conformed values, or from state. It passes over keys that T lacks, and leaves the field of
// an unknown value empty: ask Unknown before trusting the result.
func Decode[T any](values property.Map) (T, error) {
	var decoded T
	known := map[string]any{}
	for key, v := range values.All {
		if !v.HasComputed() {
			known[key] = Plain(v)
		}
	}
	if err := mapper.MapI(known, &decoded); err != nil {
		return decoded, err
	}
	return decoded, nil
}

// Unknown names the keys whose values a preview does not know in full.
func Unknown(values property.Map) []string {
	var keys []string
	for key, v := range values.AllStable {
		if v.HasComputed() {
			keys = append(keys, key)
		}
	}
	return keys
}

// Encode is the reverse of Decode. It leaves out nil pointers, lists and maps.
func Encode(tagged any) (property.Map, error) {
	fields, err := mapper.New(&mapper.Opts{IgnoreMissing: true}).Encode(tagged)
	if err != nil {
		return property.Map{}, err
	}
	return resource.FromResourcePropertyMap(resource.NewPropertyMapFromMap(fields)), nil
}

// Plain is a value without its marks, in the types that encoding/json would give.
func Plain(v property.Value) any {
	switch {
	case v.IsMap():
		entries := map[string]any{}
		for key, entry := range v.AsMap().All {
			entries[key] = Plain(entry)
		}
		return entries
	case v.IsArray():
		items := make([]any, v.AsArray().Len())
		for i, item := range v.AsArray().All {
			items[i] = Plain(item)
		}
		return items
	case v.IsString():
		return v.AsString()
	case v.IsNumber():
		return v.AsNumber()
	case v.IsBool():
		return v.AsBool()
	}
	return nil
}

// Strings is a list of strings as a value.
func Strings(list []string) property.Value {
	items := make([]property.Value, len(list))
	for i, item := range list {
		items[i] = property.New(item)
	}
	return property.New(items)
}

// Marked is the reverse of Plain, for a config whose leaves may be a stackconfig.Secret.
func Marked(config map[string]any) property.Map {
	var mark func(any) (resource.PropertyValue, bool)
	mark = func(value any) (resource.PropertyValue, bool) {
		leaf, isSecret := value.(stackconfig.Secret)
		if !isSecret {
			return resource.PropertyValue{}, false
		}
		return resource.MakeSecret(resource.NewPropertyValueRepl(leaf.Value, nil, mark)), true
	}
	return resource.FromResourcePropertyMap(resource.NewPropertyMapFromMapRepl(config, nil, mark))
}

// Lookup finds the text at a key of such a config, or at a path in one such as addons[0].version.
func Lookup(config map[string]any, path string) (string, bool) {
	steps, err := resource.ParsePropertyPath(path)
	if err != nil {
		return "", false
	}
	value, found := steps.Get(resource.NewProperty(resource.ToResourcePropertyMap(Marked(config))))
	if !found || value.IsNull() {
		return "", false
	}
	text := fmt.Sprint(Plain(resource.FromResourcePropertyValue(value)))
	return text, text != ""
}
