package shape

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/secret"
)

// SecretPaths lists where the user marked values as secret. Where T itself makes a field secret, only marks inside it
// count: it may hold a mere path, which a message must be free to name, and its readers never quote content.
func SecretPaths[T any](values property.Map) []string {
	fields := fieldsOf(reflect.TypeFor[T]())
	var paths []string
	for key, v := range values.AllStable {
		if fields[key].secret {
			v = v.WithSecret(false)
		}
		walk(resource.PropertyPath{key}, v, func(path resource.PropertyPath, v property.Value) bool {
			if v.Secret() {
				paths = append(paths, path.String())
			}
			return !v.Secret()
		})
	}
	return paths
}

// MarkSecrets marks each text that looks secret, so that Pulumi hides it in its diff and encrypts it in its state.
func MarkSecrets(values property.Map) property.Map {
	found := secret.Find("", resource.ToResourcePropertyMap(values).Mappable())
	if len(found) == 0 {
		return values
	}
	return mark(property.New(values), found).AsMap()
}

func mark(v property.Value, secrets []string) property.Value {
	switch {
	case v.IsMap():
		marked := v.AsMap().AsMap()
		for key, entry := range marked {
			marked[key] = mark(entry, secrets)
		}
		return property.WithGoValue(v, marked)
	case v.IsArray():
		marked := v.AsArray().AsSlice()
		for i, item := range marked {
			marked[i] = mark(item, secrets)
		}
		return property.WithGoValue(v, marked)
	case v.IsString() && (slices.Contains(secrets, v.AsString()) || len(secret.Find("", v.AsString())) > 0):
		return v.WithSecret(true)
	}
	return v
}

// Leaves lists the scalars at or below the paths, as text.
func Leaves(values property.Map, paths []string) []string {
	var leaves []string
	collect := func(_ resource.PropertyPath, v property.Value) bool {
		if text, isScalar := spell(v); isScalar && text != "" {
			leaves = append(leaves, text)
		}
		return true
	}
	for key, v := range values.AllStable {
		walk(resource.PropertyPath{key}, v, func(path resource.PropertyPath, v property.Value) bool {
			listed := slices.Contains(paths, path.String())
			if listed {
				walk(path, v, collect)
			}
			return !listed
		})
	}
	return leaves
}

// walk visits a value, and those inside it unless visit returns false.
func walk(path resource.PropertyPath, v property.Value, visit func(resource.PropertyPath, property.Value) bool) {
	switch {
	case !visit(path, v):
	case v.IsMap():
		for key, entry := range v.AsMap().AllStable {
			walk(append(slices.Clip(path), key), entry, visit)
		}
	case v.IsArray():
		for i, item := range v.AsArray().All {
			walk(append(slices.Clip(path), i), item, visit)
		}
	}
}
