package diff

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hop-cluster/hop/internal/base/secret"
)

// width is how long a value may be before it is taken apart into a line for each of its fields.
const width = 120

// Printer writes changes as text.
type Printer struct {
	Mask secret.Mask
	// Withheld are fields whose values are not shown: those that change when the secret values do, and generated ones.
	Withheld Diff
	// Namespace is left out of names.
	Namespace string
}

// Name is an object's kind and name.
func (p Printer) Name(id ID) string {
	if id.Namespace == p.Namespace {
		id.Namespace = ""
	}
	return p.Mask.Text(id.String())
}

// Objects has a line for each object, and below it a line for each change.
func (p Printer) Objects(diff Diff) []string {
	var lines []string
	for _, object := range diff {
		lines = append(lines, fmt.Sprintf("%s %s", object.Op, p.Name(object.ID)))
		lines = append(lines, indented(p.changes(object))...)
	}
	return lines
}

func (p Printer) changes(object Object) []string {
	if object.ID.IsCRD() && object.Op == Add {
		return nil
	}
	var (
		lines        []string
		descriptions int
	)
	for _, change := range object.Changes {
		// A CRD's documentation runs to thousands of lines, and changes no behaviour.
		if object.ID.IsCRD() && change.isText() && change.Path.isDescription() {
			descriptions++
			continue
		}
		lines = append(lines, p.change(object.ID, change, 0)...)
	}
	if descriptions > 0 {
		lines = append(lines, fmt.Sprintf("~ descriptions of fields (%d)", descriptions))
	}
	return lines
}

func (c Change) isText() bool {
	_, was := c.before.(string)
	_, is := c.after.(string)
	return was || is
}

func (p Path) isDescription() bool {
	i := slices.Index(p, "description")
	return i > 0 && p[i-1] != "properties"
}

// change writes one change, leaving out the first steps of its path.
func (p Printer) change(id ID, c Change, skip int) []string {
	before, after := p.value(id, c.Path, c.before), p.value(id, c.Path, c.after)
	text := before + after
	if c.before != nil && c.after != nil {
		text = before + " -> " + after
	}
	if c.Op != Modify && len(text) > width {
		var parts walk
		if parts.open(c); len(parts.changes) > 0 {
			var lines []string
			for _, part := range parts.changes {
				lines = append(lines, p.change(id, part, skip)...)
			}
			return lines
		}
	}
	line := fmt.Sprintf("%s %s", c.Op, p.Mask.Text(c.Path[skip:].short()))
	if id.IsSecret() && c.Path.Under("data") {
		return []string{line}
	}
	return []string{line + ": " + text}
}

// open takes apart a mapping or a list that is added or removed whole.
func (w *walk) open(c Change) {
	whole := c.before
	if c.Op == Add {
		whole = c.after
	}
	var nothing any
	switch whole.(type) {
	case map[string]any:
		nothing = map[string]any{}
	case []any:
		nothing = []any{}
	default:
		return
	}
	if c.Op == Add {
		w.value(c.Path, nothing, whole)
	} else {
		w.value(c.Path, whole, nothing)
	}
}

// short spells the way to a workload's pods as "pod".
func (p Path) short() string {
	switch {
	case p.Under("spec", "template", "spec"):
		return append(Path{"pod"}, p[3:]...).String()
	case p.Under("spec", "template", "metadata"):
		return append(Path{"pod"}, p[2:]...).String()
	}
	return p.String()
}

func (p Printer) withholds(id ID, path Path) bool {
	// A secret in an object's name gives the object another ID in the second rendering: then all of it counts.
	object := p.Withheld.Find(id)
	return object.Op == Remove || object.Touches(path...)
}

// value writes a value on one line, in YAML's flow style.
func (p Printer) value(id ID, path Path, value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case opaque:
		return secret.Masked
	case map[string]any:
		var fields []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fields = append(fields, p.Mask.Text(key)+": "+p.value(id, path.to(key), value[key]))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	case []any:
		// Items are known by name or by position, so one that is withheld withholds its neighbours.
		if p.withholds(id, path) {
			return secret.Masked
		}
		var items []string
		for _, item := range value {
			items = append(items, p.value(id, path, item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	if p.withholds(id, path) {
		return secret.Masked
	}
	return p.scalar(value)
}

func (p Printer) scalar(value any) string {
	switch value := value.(type) {
	case string:
		if masked := p.Mask.Text(value); masked != secret.Masked {
			return strconv.Quote(masked)
		}
		return secret.Masked
	case set:
		return p.Mask.Text(strings.Join(value, ", "))
	case float64:
		return p.Mask.Text(strconv.FormatFloat(value, 'f', -1, 64))
	}
	return p.Mask.Text(fmt.Sprint(value))
}

func indented(lines []string) []string {
	for i, line := range lines {
		lines[i] = "  " + line
	}
	return lines
}
