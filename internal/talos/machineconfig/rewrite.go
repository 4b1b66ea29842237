package machineconfig

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// become rewrites the text so that it means the given documents. It writes anew only the entries that differ. Where
// anchors or an unusual layout defeat that, it writes all documents anew, which loses comments and nothing else.
func (c *Config) become(documents []document) error {
	if c.means(documents) {
		return nil
	}
	for _, write := range []func([]document) []byte{c.spliced, encoded, oneLineEach} {
		if next, err := Parse(write(documents)); err == nil && next.means(documents) {
			c.raw, c.documents = next.raw, next.documents
			return nil
		}
	}
	return errors.New("the changed config cannot be written as YAML")
}

// remove takes out a field that is there.
func (c *Config) remove(f field) error {
	documents := slices.Clone(c.documents)
	doc := &documents[c.index(documentID{kind: f.kind})]
	doc.tree = without(doc.tree, f.path)
	return c.become(documents)
}

var documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)

func (c *Config) spliced(documents []document) []byte {
	src := newSource(c.raw)
	var splices []splice
	for _, old := range c.documents {
		end := old.written.Line + 1
		for end <= len(src.starts) && !documentMarker.MatchString(src.line(end)) {
			end++
		}
		if i := slices.IndexFunc(documents, func(d document) bool { return d.id == old.id }); i >= 0 {
			splices = append(splices, src.reconcile(old.written, old.tree, documents[i].tree, end)...)
			continue
		}
		start := old.written.Line
		if start > 1 && documentMarker.MatchString(src.line(start-1)) {
			start--
		}
		splices = append(splices, splice{from: src.lineStart(start), to: src.lineStart(end)})
	}
	for _, doc := range documents {
		if c.index(doc.id) < 0 {
			splices = append(splices, src.lines(len(src.starts)+1, len(src.starts)+1, "---\n"+encode(doc.tree), 0))
		}
	}
	return src.apply(splices...)
}

func isBlockMapping(node *yaml.Node) bool { return isMapping(node) && node.Style&yaml.FlowStyle == 0 }

// reconcile edits a block mapping, which ends before line end, from meaning have to meaning want.
func (s source) reconcile(written, have, want *yaml.Node, end int) []splice {
	if identical(have, want) || !isBlockMapping(written) {
		return nil
	}
	var splices []splice
	indent := written.Content[0].Column - 1
	last := end
	has, wants, own := byKey(have), byKey(want), byKey(written)
	for i := 0; i < len(written.Content); i += 2 {
		key, value := written.Content[i], written.Content[i+1]
		last = end
		if i+2 < len(written.Content) {
			last = written.Content[i+2].Line
		}
		last = s.beforeComments(last, key)
		had, wanted := has[key.Value], wants[key.Value]
		switch {
		case identical(had, wanted):
		case wanted == nil:
			splices = append(splices, splice{from: s.lineStart(key.Line), to: s.lineStart(last)})
		case isBlockMapping(value) && isMapping(wanted) && len(wanted.Content) > 0:
			splices = append(splices, s.reconcile(value, had, wanted, last)...)
		default:
			splices = append(splices, s.lines(key.Line, last, encodeEntry(key, wanted), indent))
		}
	}
	for key, value := range entries(want) {
		if own[key.Value] == nil && !identical(has[key.Value], value) {
			splices = append(splices, s.lines(last, last, encodeEntry(key, value), indent))
		}
	}
	return splices
}

// beforeComments moves the end of an entry up over blank lines, and over comments that are no deeper than its key.
func (s source) beforeComments(end int, key *yaml.Node) int {
	for ; end-1 > key.Line; end-- {
		line := s.line(end - 1)
		comment := strings.HasPrefix(strings.TrimSpace(line), "#") && strings.Index(line, "#") < key.Column
		if !comment && strings.TrimSpace(line) != "" {
			break
		}
	}
	return end
}

// lines replaces the lines from one up to another by an indented text.
func (s source) lines(from, to int, text string, indent int) splice {
	var out strings.Builder
	if from > len(s.starts) && !strings.HasSuffix(s.text, "\n") {
		out.WriteString(s.newline())
	}
	for line := range strings.Lines(text) {
		if line != "\n" {
			out.WriteString(strings.Repeat(" ", indent))
		}
		out.WriteString(strings.TrimSuffix(line, "\n") + s.newline())
	}
	return splice{s.lineStart(from), s.lineStart(to), out.String()}
}

func encodeEntry(key, value *yaml.Node) string {
	mapping := newMapping()
	mapping.Content = []*yaml.Node{key, value}
	return encode(mapping)
}

// encode writes a tree as Talos indents it. A failure gives no text, which become then notices.
func encode(tree *yaml.Node) string {
	raw, err := yaml.Marshal(tree)
	if err != nil {
		return ""
	}
	return string(raw)
}

func encoded(documents []document) []byte {
	return joinDocuments(documents, encode)
}

// oneLineEach is for the few texts that the library's encoder does not write faithfully.
func oneLineEach(documents []document) []byte {
	return joinDocuments(documents, func(tree *yaml.Node) string { return flow(tree) + "\n" })
}

func joinDocuments(documents []document, write func(*yaml.Node) string) []byte {
	texts := make([][]byte, len(documents))
	for i, doc := range documents {
		texts[i] = []byte(write(doc.tree))
	}
	return bytes.Join(texts, []byte("---\n"))
}
