package machineconfig

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// migratedText is the config with its moved entries cut out, and the new documents at its end. What stays keeps its
// bytes. A comment on what was cut follows the value that came from the nearest line.
func (c *Config) migratedText(documents []document) (*Config, error) {
	src := newSource(c.raw)
	comments := src.comments(c.documents)
	// An alias cannot outlive its anchor, so the second try writes every alias out.
	for _, expand := range []bool{false, true} {
		cuts := c.cuts(src, documents, expand)
		bare, err := Parse(c.withNewDocuments(src.apply(cuts...), documents))
		if err != nil || !bare.means(documents) {
			continue
		}
		next, err := Parse(bare.withComments(documents, src.cutOut(comments, cuts)))
		if err == nil && next.means(documents) && len(newSource(next.raw).comments(next.documents)) == len(comments) {
			return next, nil
		}
	}
	return nil, errors.New("its layout cannot be rewritten with every comment kept; write it in plain block style")
}

// cuts are the edits to the documents that the config has already.
func (c *Config) cuts(src source, documents []document, expand bool) (cuts []splice) {
	for _, old := range c.documents {
		end := old.written.Line + 1
		for end <= len(src.starts) && !documentMarker.MatchString(src.line(end)) {
			end++
		}
		have := old.tree
		if expand {
			have = old.written
		}
		start := src.offset(old.written)
		switch i := slices.IndexFunc(documents, func(d document) bool { return d.id == old.id }); {
		case i < 0 && end <= len(src.starts) && strings.HasPrefix(src.line(end), "---"):
			cuts = append(cuts, splice{from: start, to: src.lineStart(end) + len(bareMarker.FindString(src.line(end)))})
		case i < 0:
			cuts = append(cuts, splice{from: start, to: src.lineStart(end)})
		case isBlockMapping(old.written):
			for _, cut := range src.reconcile(old.written, have, documents[i].tree, end) {
				cuts = append(cuts, src.withHeading(cut))
			}
		case !identical(have, documents[i].tree):
			lineBreak := strings.Repeat("\n", min(old.written.Column-1, 1))
			cuts = append(cuts, splice{start, src.lineStart(end), lineBreak + c.encodeAlike(documents[i].tree)})
		}
	}
	return cuts
}

var (
	bareMarker = regexp.MustCompile(`^---\s*$`)
	// heading is the comment lines right above an entry, at the end of the text before it.
	heading = regexp.MustCompile(`(?m)(^ *#.*\n)+\z`)
	// openDocument is a text that ends in a document with no content yet.
	openDocument = regexp.MustCompile(`(\A|(?m:^)---.*\n)([ \t]*(#.*)?\n)*\z`)
)

// withHeading makes a removal take the comment above its entry along, unless that heads the whole document.
func (s source) withHeading(cut splice) splice {
	if before := s.text[:cut.from]; cut.text == "" && !openDocument.MatchString(before) {
		indent := indentOf(s.text[cut.from:cut.to])
		for _, line := range slices.Backward(slices.Collect(strings.Lines(heading.FindString(before)))) {
			if indentOf(line) > indent {
				break
			}
			cut.from -= len(line)
		}
	}
	return cut
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func (c *Config) withNewDocuments(text []byte, documents []document) []byte {
	for _, doc := range documents {
		if c.index(doc.id) >= 0 {
			continue
		}
		if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = append(text, '\n')
		}
		if !openDocument.Match(text) {
			text = append(text, "---\n"...)
		}
		text = append(text, c.encodeAlike(doc.tree)...)
	}
	return text
}

// encodeAlike indents a tree as the legacy document is indented.
func (c *Config) encodeAlike(tree *yaml.Node) string {
	indent := 2
	for key, value := range entries(c.documents[c.index(v1alpha1)].written) {
		if isBlockMapping(value) && len(value.Content) > 0 && value.Content[0].Column > key.Column {
			indent = value.Content[0].Column - key.Column
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(indent)
	// A failure gives no text, which the caller then notices.
	_ = errors.Join(encoder.Encode(inBlockStyle(tree, true)), encoder.Close())
	return out.String()
}

// inBlockStyle gives each value of a collection that spanned lines its own line, for its comment. It also avoids folded
// text, which the library does not always write faithfully.
func inBlockStyle(node *yaml.Node, top bool) *yaml.Node {
	out := *node
	if out.Style&yaml.FoldedStyle != 0 {
		out.Style = yaml.LiteralStyle
	}
	out.Content = nil
	for _, child := range node.Content {
		out.Content = append(out.Content, inBlockStyle(child, false))
		if top || child.Line != node.Line {
			out.Style &^= yaml.FlowStyle
		}
	}
	return &out
}

// comment is one line's comment.
type comment struct {
	text         string
	offset, line int
	// trailing is true after a value on the same line.
	trailing bool
}

var commentStart = regexp.MustCompile(`(^|\s)#`)

// comments reads them from the text, since the parser moves some and drops others.
func (s source) comments(documents []document) (found []comment) {
	masked := []byte(s.text)
	for _, doc := range documents {
		s.maskText(masked, doc.written)
	}
	for line := 1; line <= len(s.starts); line++ {
		start, end := s.lineStart(line), s.lineStart(line+1)
		if match := commentStart.FindIndex(masked[start:end]); match != nil {
			at := start + match[1] - 1
			found = append(found, comment{strings.TrimSpace(s.text[at:end]), at, line, strings.TrimSpace(s.text[start:at]) != ""})
		}
	}
	return found
}

// maskText overwrites quoted and block text, where a # starts no comment.
func (s source) maskText(masked []byte, node *yaml.Node) {
	var from, to int
	switch {
	case node.Kind != yaml.ScalarNode:
		for _, child := range node.Content {
			s.maskText(masked, child)
		}
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		// Folding changes only the space in a text.
		from = s.lineStart(node.Line + 1)
		to = from
		for _, word := range strings.Fields(node.Value) {
			to += max(0, strings.Index(s.text[to:], word)+len(word))
		}
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		from = s.content(node)
		to = from + len(quoted.FindString(s.text[from:]))
	}
	copy(masked[from:to], bytes.Repeat([]byte("x"), to-from))
}

// cutComments are the comments of one cut, which covers the lines from first to last.
type cutComments struct {
	comments    []comment
	first, last int
}

func (s source) cutOut(comments []comment, cuts []splice) (all []cutComments) {
	lineAt := func(offset int) int {
		line, _ := slices.BinarySearch(s.starts, offset+1)
		return line
	}
	done := 0
	for _, cut := range cuts {
		inside := slices.DeleteFunc(slices.Clone(comments), func(c comment) bool { return c.offset < max(done, cut.from) || c.offset >= cut.to })
		all, done = append(all, cutComments{inside, lineAt(cut.from), lineAt(cut.to - 1)}), max(done, cut.to)
	}
	return all
}

// landing is where the value of an old line is now.
type landing struct {
	old, line int
	// above is the line over which its comments go: that of its document, for the first value in a new one.
	above int
}

// landings pairs the trees that were written, which know their old lines, with the text that came of them.
func (c *Config) landings(documents []document) (all []landing) {
	var visit func(want, written *yaml.Node)
	visit = func(want, written *yaml.Node) {
		if written == nil {
			return
		}
		if want.Line > 0 && (len(want.Content) == 0 || deletes(want)) {
			all = append(all, landing{want.Line, written.Line, written.Line})
		}
		for key, value := range entries(want) {
			writtenKey, writtenValue := entry(written, key.Value)
			visit(key, writtenKey)
			visit(value, writtenValue)
		}
		for i, item := range items(want)[:min(len(items(want)), len(items(written)))] {
			visit(item, written.Content[i])
		}
	}
	for i, doc := range documents {
		first := len(all)
		if visit(doc.tree, c.documents[i].written); doc.written == nil && len(all) > first {
			all[first].above = c.documents[i].written.Line
		}
	}
	slices.SortStableFunc(all, func(a, b landing) int { return a.old - b.old })
	return all
}

// withComments puts back the comments that were cut.
func (c *Config) withComments(documents []document, cuts []cutComments) []byte {
	src, landings := newSource(c.raw), c.landings(documents)
	var edits []splice
	trails := map[int]bool{}
	for _, cut := range cuts {
		for _, note := range cut.comments {
			to := cut.landingOf(note, landings)
			line := strings.TrimRight(src.line(to.line), "\n")
			// A quote that the line leaves open would swallow the comment.
			closed := yaml.Unmarshal([]byte(line), new(yaml.Node)) == nil
			if note.trailing && note.line == to.old && closed && !trails[to.line] {
				end := src.lineStart(to.line) + len(line)
				edits, trails[to.line] = append(edits, splice{end, end, " " + note.text}), true
			} else {
				edits = append(edits, src.lines(to.above, to.above, note.text, indentOf(src.line(to.above))))
			}
		}
	}
	slices.SortStableFunc(edits, func(a, b splice) int { return a.from - b.from })
	return src.apply(edits...)
}

// landingOf is that of the comment's own line, or else of the next or the last one in the cut, or else the file's top.
func (cut cutComments) landingOf(note comment, landings []landing) landing {
	nearest := landing{line: 1, above: 1}
	for _, l := range landings {
		if l.old >= cut.first && l.old <= cut.last && nearest.old < note.line && l.old != nearest.old {
			nearest = l
		}
	}
	return nearest
}
