// Package shape fits Pulumi's property values to Go structs that carry `pulumi` tags.
//
// Pulumi's own decoder stops at "unrecognized field", takes no number for a string, and forgets what was secret or
// unknown. Operators write inputs by hand in YAML, so this package works on the raw values and keeps their marks.
package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
)

// Normalizer is a string type that has a syntax. Normalize returns the one spelling that goes into state.
type Normalizer interface {
	Normalize(text string) (string, error)
}

// Document is YAML text, or the path of a file where the input allows one. It may also be given as a mapping.
type Document string

// Normalize rejects what is neither text nor a path. It is likely an encoded secret, which "no such file" would quote.
func (Document) Normalize(text string) (string, error) {
	if !userfile.IsContent(text) && userfile.CheckPath(strings.TrimSpace(text)) != nil {
		return "", errors.New("it is neither YAML nor a path; if it is base64, decode it first")
	}
	return text, nil
}

// Conform checks values against T, and spells each in one way. It returns every problem, each with its path.
// No problem quotes a secret. Unknown values pass untouched, and null counts as left out.
func Conform[T any](values property.Map) (property.Map, []string) {
	var c conformer
	conformed := c.object(place{}, values, reflect.TypeFor[T]())
	return conformed, c.problems
}

type conformer struct{ problems []string }

// place is where a value stands, and whether it or anything around it is secret.
type place struct {
	path   resource.PropertyPath
	secret bool
}

func (at place) in(step any) place {
	return place{path: append(slices.Clip(at.path), step), secret: at.secret}
}

func (c *conformer) fail(at place, format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	if len(at.path) > 0 {
		problem = at.path.String() + ": " + problem
	}
	c.problems = append(c.problems, problem)
}

func (c *conformer) value(at place, v property.Value, t reflect.Type) property.Value {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if v.IsComputed() || t.Kind() == reflect.Interface {
		return v
	}
	at.secret = at.secret || v.Secret()
	switch kind := t.Kind(); {
	case kind == reflect.Struct && v.IsMap():
		return property.WithGoValue(v, c.object(at, v.AsMap(), t))
	case kind == reflect.Map && v.IsMap():
		entries := map[string]property.Value{}
		for key, entry := range v.AsMap().AllStable {
			entries[key] = c.value(at.in(key), entry, t.Elem())
		}
		return property.WithGoValue(v, entries)
	case kind == reflect.Slice && v.IsArray():
		items := v.AsArray().AsSlice()
		for i, item := range items {
			items[i] = c.value(at.in(i), item, t.Elem())
		}
		return property.WithGoValue(v, items)
	case t == reflect.TypeFor[Document]() && (v.IsMap() || v.IsArray()):
		return c.document(at, v)
	}
	return c.scalar(at, v, t)
}

func (c *conformer) object(at place, values property.Map, t reflect.Type) property.Map {
	fields := fieldsOf(t)
	names := slices.Sorted(maps.Keys(fields))
	conformed := map[string]property.Value{}
	meant := map[string]bool{}
	for key, v := range values.AllStable {
		field, known := fields[key]
		if !known {
			c.fail(at, "%v", spelling.Unknown("key", key, names))
			meant[spelling.Nearest(key, names)] = true
		} else if !v.IsNull() && (!field.optional || !blank(v, field.typ)) {
			conformed[key] = c.value(at.in(key), v, field.typ)
		}
	}
	for _, name := range names {
		v, set := conformed[name]
		switch {
		case set && fields[name].secret:
			conformed[name] = v.WithSecret(true)
		case !set && !fields[name].optional && !meant[name]:
			c.fail(at.in(name), "it is required")
		}
	}
	return property.NewMap(conformed)
}

// blank tells a key without a value, which Pulumi's config turns into "". Only a *string can mean that.
func blank(v property.Value, t reflect.Type) bool {
	return v.IsString() && v.AsString() == "" && t != reflect.TypeFor[*string]()
}

// exactNumbers is where a float stops holding every whole number.
const exactNumbers = 1 << 53

func (c *conformer) document(at place, v property.Value) property.Value {
	if v.HasComputed() {
		return property.New(property.Computed).WithSecret(v.HasSecrets())
	}
	walk(at.path, v, func(path resource.PropertyPath, leaf property.Value) bool {
		if leaf.IsNumber() && math.Abs(leaf.AsNumber()) >= exactNumbers {
			c.fail(place{path: path}, "Pulumi cannot carry a number this large without rounding it; put quotes around it")
		}
		return true
	})
	text, err := yaml.Marshal(Plain(v))
	if err != nil {
		c.fail(at, "it cannot be written as YAML")
	}
	return property.New(string(text)).WithSecret(v.HasSecrets())
}

func (c *conformer) scalar(at place, v property.Value, t reflect.Type) property.Value {
	text, isScalar := spell(v)
	switch kind := t.Kind(); {
	case isScalar && kind == reflect.String:
		return property.WithGoValue(v, c.text(at, text, t))
	case isScalar && kind == reflect.Bool && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return property.WithGoValue(v, strings.EqualFold(text, "true"))
	case isScalar && kind == reflect.Int:
		if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && math.Abs(float64(n)) <= math.MaxInt32 {
			return property.WithGoValue(v, float64(n))
		}
	}
	c.fail(at, "it must be %s, not %s", wanted(t), found(at, v))
	return v
}

func (c *conformer) text(at place, text string, t reflect.Type) string {
	if choices := choicesOf(t); len(choices) > 0 && !slices.Contains(choices, text) {
		c.fail(at, "%s", unquoted(at, spelling.Unknown("value", text, choices), text))
	}
	if syntax, ok := reflect.Zero(t).Interface().(Normalizer); ok {
		normal, err := syntax.Normalize(text)
		if err == nil {
			return normal
		}
		c.fail(at, "%s", unquoted(at, err, text))
	}
	return text
}

func unquoted(at place, err error, text string) string {
	if !at.secret {
		return err.Error()
	}
	return strings.Replace(err.Error(), strconv.Quote(text), secret.Masked, 1)
}

// spell is a scalar as it was probably written. YAML makes a number of `equals: 0`, and of `1.20`.
func spell(v property.Value) (text string, isScalar bool) {
	switch {
	case v.IsString():
		return v.AsString(), true
	case v.IsNumber():
		return strconv.FormatFloat(v.AsNumber(), 'f', -1, 64), true
	case v.IsBool():
		return strconv.FormatBool(v.AsBool()), true
	}
	return "", false
}

func wanted(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct:
		return "a mapping with keys from " + strings.Join(slices.Sorted(maps.Keys(fieldsOf(t))), ", ")
	case reflect.Map:
		return "a mapping"
	case reflect.Slice:
		return "a list"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	}
	return "a string"
}

func found(at place, v property.Value) string {
	text, isScalar := spell(v)
	switch {
	case v.IsNull():
		return "empty"
	case v.IsMap():
		return "a mapping"
	case v.IsArray():
		return "a list"
	case !isScalar:
		return "an asset or a resource"
	case at.secret || len(text) > longestQuote:
		return "a single value"
	}
	return strconv.Quote(text)
}

// longestQuote keeps a file's whole text, put under the wrong key, out of the message.
const longestQuote = 60

// FromJSON undoes the encoding in which Pulumi hands a list or a mapping to a provider as one of its settings.
func FromJSON[T any](values property.Map) property.Map {
	for name, field := range fieldsOf(reflect.TypeFor[T]()) {
		var list []string
		var mapping map[string]any
		switch v := values.Get(name); {
		case !v.IsString():
		case field.typ.Kind() == reflect.Slice && json.Unmarshal([]byte(v.AsString()), &list) == nil:
			values = values.Set(name, property.WithGoValue(v, Strings(list).AsArray()))
		case field.typ.Kind() == reflect.Pointer && field.typ.Elem().Kind() == reflect.Struct && json.Unmarshal([]byte(v.AsString()), &mapping) == nil:
			values = values.Set(name, property.WithGoValue(v, Marked(mapping)))
		}
	}
	return values
}
