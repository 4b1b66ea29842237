package machineconfig

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// draft is one file with one section moved, or the reasons why that cannot be.
type draft struct {
	*migration
	section section
	file    *migrant
	// present names the section's fields that the file has.
	present []string
	// rest is the legacy document without what was taken, and documents are all of the file's, with the new ones.
	rest      *yaml.Node
	documents []document
	// written are the documents that this draft has a part in.
	written []documentID

	reasons []string
	// unread is true for a section that stays because this node does not read it, which binds no other file.
	unread           bool
	controlPlaneOnly []string
}

// draft is nil for a file that has nothing of the section.
func (m *migration) draft(s section, f *migrant) *draft {
	d := &draft{migration: m, section: s, file: f, rest: f.now.tree(""), documents: slices.Clone(f.now.documents)}
	for _, field := range s.fields {
		if get(d.rest, field.path...) != nil {
			d.present = append(d.present, field.String())
		}
	}
	// Once the base has the document, Talos no longer adds what a patch's document would lack.
	implied := s.implied && !f.Patch && f.now.ControlPlane() && f.now.tree(s.kinds[0]) == nil
	switch {
	case len(d.present) == 0 && !implied:
		return nil
	case s.controlPlane && d.worker():
		d.hold("only a control plane reads it, and a worker rejects %s", s.kinds[0])
		d.unread = true
		return d
	case (s.controlPlane || s.byRole) && f.now.hasCredentials() && !f.now.Complete():
		d.hold("its documents depend on machine.type, which this file leaves to another")
		return d
	}
	if s.reshape != nil {
		s.reshape(d)
	}
	// Every reason is named at once, so that nobody mends one only to meet the next.
	d.movePlainly()
	d.clear()
	if len(d.reasons) == 0 {
		d.complete()
	}
	return d
}

func (d *draft) worker() bool { return d.file.now.Complete() && !d.file.now.ControlPlane() }

func (d *draft) hold(format string, args ...any) {
	if reason := fmt.Sprintf(format, args...); !slices.Contains(d.reasons, reason) {
		d.reasons = append(d.reasons, reason)
	}
}

// neededBy holds the section back beside a legacy field that has stayed, and that looks for it in no document.
func (d *draft) neededBy(path string) {
	for _, f := range d.files {
		if (f == d.file || f.Patch || d.file.Patch) && f.now.node(legacy(dotted(path)...)) != nil {
			d.hold("%s stays in %s, and needs it in the legacy form", path, f.Name)
		}
	}
}

func dotted(path string) []string { return strings.Split(path, ".") }

// peek reads a legacy field of the file, whether it was taken or not.
func (d *draft) peek(path string) *yaml.Node { return d.file.now.node(legacy(dotted(path)...)) }

// take removes a legacy field that will change its shape, which no `$patch: delete` in it survives.
func (d *draft) take(path string) *yaml.Node {
	node := d.cut(dotted(path))
	if node != nil && hasDirective(node) {
		d.holdDeletion(path)
		return nil
	}
	return node
}

func (d *draft) holdDeletion(path string) {
	d.hold("the `$patch: delete` in %s has no equal among the documents; delete those by kind and name", path)
}

// cut removes a legacy field, and the sections that this leaves empty. It gives nil for a field without a value.
func (d *draft) cut(path []string) *yaml.Node {
	node := get(d.rest, path...)
	if node == nil {
		return nil
	}
	d.rest = without(d.rest, path)
	if parent := path[:len(path)-1]; len(parent) > 0 && len(get(d.rest, parent...).Content) == 0 {
		d.cut(parent)
	}
	if isNull(node) {
		return nil
	}
	return node
}

// document is the index of a document, which it adds if need be.
func (d *draft) document(id documentID) int {
	if !slices.Contains(d.written, id) {
		d.written = append(d.written, id)
	}
	i := slices.IndexFunc(d.documents, func(doc document) bool { return doc.id == id })
	if i < 0 {
		i, d.documents = len(d.documents), append(d.documents, document{id: id, tree: id.head(nil)})
	}
	return i
}

// put gives a document a value. Without a path, it gives it each entry of a mapping.
func (d *draft) put(id documentID, value *yaml.Node, path ...string) {
	if isNull(value) {
		return
	}
	doc := &d.documents[d.document(id)]
	switch had := get(doc.tree, path...); {
	case deletes(doc.tree):
		d.hold("the file also deletes %s", placeOf(id).label)
	case isMapping(had) && isMapping(value):
		for key, inner := range entries(value) {
			d.put(id, inner, append(slices.Clip(path), key.Value)...)
		}
	case had == nil:
		doc.tree = with(doc.tree, path, value)
	case !alike(had, value):
		d.hold("the file also sets %s", placeOf(id).key(strings.Join(path, ".")).label)
	}
}

// putNamed adds a document that must be new, as two items of a list must not become one.
func (d *draft) putNamed(id documentID, value *yaml.Node, path ...string) {
	if id.name == "" || slices.ContainsFunc(d.documents, func(doc document) bool { return doc.id == id }) {
		d.hold("each %s needs a name of its own", id.kind)
	}
	// The name keeps its line, and so its comment.
	if i := d.document(id); len(path) == 0 && get(value, "name") != nil {
		d.documents[i].tree = with(d.documents[i].tree, []string{"name"}, get(value, "name"))
	}
	d.put(id, value, path...)
}

func deletion() *yaml.Node { return with(nil, []string{"$patch"}, scalar("delete")) }

// switchOff is for what is on while its document is there. A whole config just leaves the document out.
func (d *draft) switchOff(id documentID) {
	if d.file.Patch {
		d.put(id, deletion())
	}
}

// movePlainly follows the table of the fields that keep their shape.
func (d *draft) movePlainly() {
	for _, s := range offSwitches {
		if slices.Contains(d.section.kinds, s.moved.kind) {
			if off := d.take(strings.Join(s.legacy.path, ".")); off != nil {
				d.put(unnamed(s.moved.kind), onLineOf(off, boolean(!isTrue(off))), "enabled")
			}
		}
	}
	for _, move := range plainMoves() {
		id := unnamed(move.moved.kind)
		switch node := get(d.rest, move.legacy.path...); {
		case node == nil || !slices.Contains(d.section.kinds, id.kind):
		case len(move.moved.path) > 0:
			if node = d.cut(move.legacy.path); says(move.legacy, node) || d.file.Patch {
				d.put(id, node, move.moved.path...)
			}
		default:
			for key := range entries(node) {
				if slices.Contains(strings.Fields(keptNames[id.kind]), key.Value) {
					d.put(id, d.cut(append(slices.Clip(move.legacy.path), key.Value)), key.Value)
				}
			}
		}
	}
}

// says reports whether a legacy value is more than empty.
func says(f field, node *yaml.Node) bool { return canonical(f.path[len(f.path)-1], node, typed) != nil }

// onLineOf gives a new value the line of the one that it is made from, so that comments follow it.
func onLineOf(source, value *yaml.Node) *yaml.Node {
	value.Line = source.Line
	return value
}

// clear removes what is left of the section, and names what of that has no new home.
func (d *draft) clear() {
	for _, f := range d.section.fields {
		d.homeless(f, d.cut(f.path))
	}
}

func (d *draft) homeless(f field, node *yaml.Node) {
	left := canonical(f.path[len(f.path)-1], node, typed)
	if !d.file.Patch {
		left = f.place().beyondDefaults(left)
	}
	switch {
	case left == nil:
	case deletes(left):
		d.holdDeletion(f.String())
	case isMapping(left) && len(left.Content) > 0:
		for key := range entries(left) {
			inner := legacy(append(slices.Clip(f.path), key.Value)...)
			if slices.ContainsFunc(plainMoves(), func(s setting) bool { return slices.Equal(s.legacy.path, inner.path) && len(s.moved.path) > 0 }) {
				d.hold("%s stays", inner)
			} else {
				d.hold("%s has no new home", inner)
			}
		}
	default:
		d.hold("%s has no new home", f)
	}
}

// complete adds to a whole config's documents what its sections left unsaid. A patch finds that in its base.
func (d *draft) complete() {
	for _, u := range d.file.now.unsaid() {
		if slices.Contains(d.section.kinds, u.kind) && !d.file.Patch {
			d.put(unnamed(u.kind), u.value, u.path...)
		}
	}
	after := d.result()
	for _, id := range d.written {
		doc := after.documents[after.index(id)].tree
		off := get(doc, "enabled") != nil && !isTrue(doc, "enabled")
		for _, path := range strings.Fields(required[id.kind]) {
			if !d.file.Patch && !off && isNull(get(doc, dotted(path)...)) {
				d.hold("%s needs %s, which the file leaves to Talos; write it out first", id.kind, path)
			}
		}
		if (d.section.controlPlane || id.kind == "KubeFlannelCNIConfig") && !slices.Contains(d.controlPlaneOnly, id.kind) {
			d.controlPlaneOnly = append(d.controlPlaneOnly, id.kind)
		}
	}
}

func (d *draft) result() *Config {
	var documents []document
	for _, doc := range d.documents {
		if doc.id == v1alpha1 {
			doc.tree = d.rest
		}
		if len(doc.tree.Content) > 0 {
			documents = append(documents, doc)
		}
	}
	// A patch that said nothing must still be one.
	if len(documents) == 0 {
		return d.file.now
	}
	return &Config{documents: documents}
}

// takePEM takes a certificate or key out of its base64.
func (d *draft) takePEM(path string) *yaml.Node { return d.pem(d.take(path), path) }

func (d *draft) pem(node *yaml.Node, field string) *yaml.Node {
	if text(node) == "" {
		return nil
	}
	decoded, err := base64.StdEncoding.DecodeString(text(node))
	if err != nil || !strings.HasPrefix(string(decoded), "-----BEGIN") {
		d.hold("the document wants plain PEM, and %s is not PEM in base64", field)
		return nil
	}
	return onLineOf(node, scalar(string(decoded)))
}
