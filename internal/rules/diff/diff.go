// Package diff compares Kubernetes objects as a reviewer would, and never shows a secret.
//
// Text diffs and JSON patches drown a chart's few real changes in list items that only shifted. The structural tools
// (dyff, for one) match items by name, but do not read RBAC rules as grants, open documents embedded in strings, or
// withhold a value. So the walk is written here, and only the alignment of sequences is left to a library.
package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ID names an object, whatever version of its API it is written in.
type ID struct{ Group, Kind, Namespace, Name string }

// Of is an object's ID.
func Of(object *unstructured.Unstructured) ID {
	return ID{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

func (id ID) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// IsSecret reports whether the object is a Secret.
func (id ID) IsSecret() bool { return id.Group == "" && id.Kind == "Secret" }

// IsConfigMap reports whether the object is a ConfigMap.
func (id ID) IsConfigMap() bool { return id.Group == "" && id.Kind == "ConfigMap" }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (id ID) IsCRD() bool { return id.Kind == "CustomResourceDefinition" }

// IsWorkload reports whether the object keeps pods running from a template.
func (id ID) IsWorkload() bool {
	return id.Group == "apps" && slices.Contains([]string{"DaemonSet", "Deployment", "StatefulSet"}, id.Kind)
}

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Namespace, other.Namespace),
		cmp.Compare(id.Name, other.Name), cmp.Compare(id.Group, other.Group))
}

// Objects is a set of objects.
type Objects map[ID]*unstructured.Unstructured

// IDs lists the objects by kind and name.
func (o Objects) IDs() []ID { return slices.SortedFunc(maps.Keys(o), ID.compare) }

// Op is what happens to an object or a field. It is also the sign that is printed.
type Op string

// The operations.
const (
	Add    Op = "+"
	Remove Op = "-"
	Modify Op = "~"
)

// Path leads to a field. A step in square brackets is a list item, by name or by position.
type Path []string

func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		if i > 0 && !strings.HasPrefix(step, "[") {
			text.WriteString(".")
		}
		text.WriteString(step)
	}
	return text.String()
}

// Under reports whether the path is the given one, or leads through it.
func (p Path) Under(steps ...string) bool {
	return len(p) >= len(steps) && slices.Equal(p[:len(steps)], steps)
}

func (p Path) overlaps(other Path) bool { return p.Under(other...) || other.Under(p...) }

func (p Path) to(step string) Path { return append(slices.Clip(p), step) }

// Change is one difference within an object. Its values may be secret: only a Printer may show them.
type Change struct {
	Op            Op
	Path          Path
	before, after any
}

// Object is what happens to one object. The changes of a new one are its fields.
type Object struct {
	ID      ID
	Op      Op
	Changes []Change
}

// Touches reports whether anything changes at or below the path.
func (o Object) Touches(steps ...string) bool {
	return slices.ContainsFunc(o.Changes, func(c Change) bool { return c.Path.overlaps(steps) })
}

// Diff lists the objects that differ, by kind and name.
type Diff []Object

// Compare finds every difference between two sets of objects.
func Compare(before, after Objects) Diff {
	all := Objects{}
	maps.Copy(all, before)
	maps.Copy(all, after)

	var diff Diff
	for _, id := range all.IDs() {
		var w walk
		switch was, is := before[id], after[id]; {
		case is == nil:
			diff = append(diff, Object{ID: id, Op: Remove})
		case was == nil:
			w.value(nil, identity(is), normal(is))
			diff = append(diff, Object{id, Add, w.changes})
		default:
			if w.value(nil, normal(was), normal(is)); len(w.changes) > 0 {
				diff = append(diff, Object{id, Modify, w.changes})
			}
		}
	}
	return diff
}

// Find is what happens to one object. It is the zero Object when nothing does.
func (d Diff) Find(id ID) Object {
	if i := slices.IndexFunc(d, func(o Object) bool { return o.ID == id }); i >= 0 {
		return d[i]
	}
	return Object{}
}

// Keep drops the changes that keep rejects, and the modified objects that are then left with none.
func (d Diff) Keep(keep func(ID, Change) bool) Diff {
	var kept Diff
	for _, object := range d {
		object.Changes = slices.DeleteFunc(slices.Clone(object.Changes), func(c Change) bool { return !keep(object.ID, c) })
		if object.Op != Modify || len(object.Changes) > 0 {
			kept = append(kept, object)
		}
	}
	return kept
}

// Within keeps the changes to fields that the other diff changes too.
func (d Diff) Within(other Diff) Diff {
	return d.Keep(func(id ID, c Change) bool { return other.Find(id).Touches(c.Path...) })
}

// Without drops the changes to fields that the other diff changes too.
func (d Diff) Without(other Diff) Diff {
	return d.Keep(func(id ID, c Change) bool {
		noise := other.Find(id)
		return noise.Op != Modify || !slices.ContainsFunc(noise.Changes, func(n Change) bool { return c.Path.Under(n.Path...) })
	})
}
