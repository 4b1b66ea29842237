package cluster

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Values are Helm values, as read from JSON.
type Values map[string]any

// ValueKey leads to one of them. It is not a dotted string, because annotations and labels have dots in their names.
type ValueKey []string

// ParseValueKey reads a key none of whose parts has a dot.
func ParseValueKey(dotted string) ValueKey { return strings.Split(dotted, ".") }

func (k ValueKey) String() string { return strings.Join(k, ".") }

// At is the value at a key. A null that is written out is there.
func (v Values) At(key ValueKey) (value any, there bool) {
	value = map[string]any(v)
	for _, step := range key {
		table, _ := value.(map[string]any)
		if value, there = table[step]; !there {
			return nil, false
		}
	}
	return value, true
}

// Leaves lists, in order, the keys of all values but tables. A list is one value, since Helm replaces it whole.
func (v Values) Leaves() []ValueKey {
	var keys []ValueKey
	for _, name := range slices.Sorted(maps.Keys(v)) {
		table, ok := v[name].(map[string]any)
		if !ok {
			keys = append(keys, ValueKey{name})
		}
		for _, below := range Values(table).Leaves() {
			keys = append(keys, append(ValueKey{name}, below...))
		}
	}
	return keys
}

// With is a copy with another value at a key.
func (v Values) With(key ValueKey, value any) Values {
	changed := Values{}
	maps.Copy(changed, v)
	if len(key) > 1 {
		table, _ := v[key[0]].(map[string]any)
		value = map[string]any(Values(table).With(key[1:], value))
	}
	changed[key[0]] = value
	return changed
}

// Without is a copy that lacks a key.
func (v Values) Without(key ValueKey) Values {
	changed := maps.Clone(v)
	if table, ok := v[key[0]].(map[string]any); len(key) == 1 {
		delete(changed, key[0])
	} else if ok {
		changed[key[0]] = map[string]any(Values(table).Without(key[1:]))
	}
	return changed
}

// Equal reports whether Helm would read both alike.
func (v Values) Equal(other Values) bool {
	return len(v)+len(other) == 0 || reflect.DeepEqual(v, other)
}

// Rejection is an object that the API server, or Helm, would not take as it is rendered.
type Rejection struct {
	// Object is its kind and name.
	Object string
	Cause  RejectionCause
	Detail string
}

// RejectionCause is why an object would be rejected.
type RejectionCause int

// The causes.
const (
	// Invalid objects fail the API server's validation or admission.
	Invalid RejectionCause = iota
	// Unserved objects are of a kind that the cluster lacks.
	Unserved
	// Taken objects exist already, outside the release.
	Taken
	// Untested objects could not be tried out, as when a webhook is down.
	Untested
)
