package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"sigs.k8s.io/yaml"
)

// walk collects the differences between two normal values.
type walk struct{ changes []Change }

func (w *walk) note(op Op, path Path, before, after any) {
	w.changes = append(w.changes, Change{op, path, before, after})
}

func (w *walk) value(path Path, before, after any) {
	switch {
	case reflect.DeepEqual(before, after):
	case before == nil:
		w.note(Add, path, nil, after)
	case after == nil:
		w.note(Remove, path, before, nil)
	case reflect.TypeOf(before) != reflect.TypeOf(after):
		w.note(Modify, path, before, after)
	default:
		w.alike(path, before, after)
	}
}

// alike compares two different values of one type.
func (w *walk) alike(path Path, before, after any) {
	switch before := before.(type) {
	case map[string]any:
		w.fields(path, before, after.(map[string]any))
	case []any:
		w.list(path, before, after.([]any))
	case set:
		w.set(path, before, after.(set))
	case string:
		w.text(path, before, after.(string))
	default:
		w.note(Modify, path, before, after)
	}
}

func (w *walk) fields(path Path, before, after map[string]any) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		w.value(path.to(key), before[key], after[key])
	}
}

func (w *walk) set(path Path, before, after set) {
	if lost := missing(before, after); len(lost) > 0 {
		w.note(Remove, path, lost, nil)
	}
	if gained := missing(after, before); len(gained) > 0 {
		w.note(Add, path, nil, gained)
	}
}

func missing(words, from []string) set {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(from, word) })
}

// itemKeys are the fields by which Kubernetes tells list items apart, the likeliest first.
var itemKeys = []string{"name", "mountPath", "containerPort", "port", "key", "type"}

func (w *walk) list(path Path, before, after []any) {
	for _, key := range itemKeys {
		wasOrder, was := byKey(before, key)
		isOrder, is := byKey(after, key)
		if was == nil || is == nil {
			continue
		}
		w.fields(path, was, is)
		// Order matters to init containers, and to variables that refer to each other.
		wasOrder, isOrder = missing(wasOrder, missing(wasOrder, isOrder)), missing(isOrder, missing(isOrder, wasOrder))
		if !slices.Equal(wasOrder, isOrder) {
			w.note(Modify, path.to("(order)"), phrase(strings.Join(wasOrder, "")), phrase(strings.Join(isOrder, "")))
		}
		return
	}
	w.sequence(path, before, after)
}

// byKey indexes items by one of their fields. It gives nil unless each has that field, with a value of its own.
func byKey(items []any, key string) (order []string, index map[string]any) {
	index = map[string]any{}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		step := fmt.Sprintf("[%v]", fields[key])
		if fields[key] == nil || index[step] != nil {
			return nil, nil
		}
		rest := maps.Clone(fields)
		// The step spells every key alike, so a port that turns from a number into text would hide.
		if key == "name" {
			delete(rest, key)
		}
		order, index[step] = append(order, step), rest
	}
	return order, index
}

// sequence aligns items that have no name, and compares those that took each other's place.
func (w *walk) sequence(path Path, before, after []any) {
	known := map[string]rune{}
	for _, edit := range lcs.DiffRunes(numbered(before, known), numbered(after, known)) {
		gone, come := before[edit.Start:edit.End], after[edit.ReplStart:edit.ReplEnd]
		for i := range max(len(gone), len(come)) {
			switch {
			case i >= len(come):
				w.note(Remove, path.to(fmt.Sprintf("[%d]", edit.Start+i)), gone[i], nil)
			case i >= len(gone):
				w.note(Add, path.to(fmt.Sprintf("[%d]", edit.ReplStart+i)), nil, come[i])
			default:
				w.value(path.to(fmt.Sprintf("[%d]", edit.ReplStart+i)), gone[i], come[i])
			}
		}
	}
}

// numbered gives equal items one number, which is what the library aligns.
func numbered(items []any, known map[string]rune) []rune {
	numbers := make([]rune, len(items))
	for i, item := range items {
		// Values that were read from JSON can be written as JSON.
		text, _ := json.Marshal(item)
		if _, ok := known[string(text)]; !ok {
			known[string(text)] = rune(len(known))
		}
		numbers[i] = known[string(text)]
	}
	return numbers
}

func (w *walk) text(path Path, before, after string) {
	was, is := embedded(before), embedded(after)
	switch {
	case was != nil && reflect.DeepEqual(was, is):
		w.note(Modify, path.to("(text)"), nil, phrase("only its layout, order or comments change"))
	case was != nil && is != nil:
		w.value(path, was, is)
	case strings.Contains(before, "\n") && strings.Contains(after, "\n"):
		w.sequence(path.to("(line)"), lines(before), lines(after))
	default:
		w.note(Modify, path, before, after)
	}
}

func lines(text string) []any {
	// The first is a filler, so that positions are line numbers.
	all := []any{""}
	for line := range strings.SplitSeq(text, "\n") {
		all = append(all, line)
	}
	return all
}

// embedded is the JSON or YAML document in a string, or nil. Scripts can pass for YAML, and would lose lines as such.
func embedded(text string) any {
	start := strings.TrimSpace(text)
	isJSON := strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")
	if !isJSON && (!strings.Contains(text, ":") || !strings.Contains(text, "\n") || strings.HasPrefix(start, "#!")) {
		return nil
	}
	var document any
	if isJSON && !json.Valid([]byte(text)) || strings.Contains(text, "\n---") || yaml.UnmarshalStrict([]byte(text), &document) != nil {
		return nil
	}
	switch document.(type) {
	case map[string]any, []any:
		return nullsSpelt(document)
	}
	return nil
}

// nullsSpelt keeps the nulls of an embedded document in sight: the program that reads it may give them a meaning.
func nullsSpelt(value any) any {
	switch value := value.(type) {
	case nil:
		return phrase("null")
	case map[string]any:
		for key, field := range value {
			value[key] = nullsSpelt(field)
		}
	case []any:
		for i, item := range value {
			value[i] = nullsSpelt(item)
		}
	}
	return value
}
