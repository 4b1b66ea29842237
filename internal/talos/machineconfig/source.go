package machineconfig

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// source turns the parser's lines and columns into offsets in a config's text.
type source struct {
	text string
	// starts holds the offset of each line.
	starts []int
}

// lineBreak is what the parser counts as one, which is more than an editor does.
var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

func newSource(raw []byte) source {
	s := source{text: string(raw)}
	s.starts = []int{len(s.text) - len(strings.TrimPrefix(s.text, "\uFEFF"))}
	for _, span := range lineBreak.FindAllStringIndex(s.text, -1) {
		s.starts = append(s.starts, span[1])
	}
	return s
}

// lineStart is the offset of a line, counted from 1, or the end of the text.
func (s source) lineStart(line int) int {
	if line > len(s.starts) {
		return len(s.text)
	}
	return s.starts[line-1]
}

func (s source) line(line int) string { return s.text[s.lineStart(line):s.lineStart(line+1)] }

// offset is where a node begins, with its anchor and tag. Columns count characters, not bytes.
func (s source) offset(node *yaml.Node) int {
	at := s.lineStart(node.Line)
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		at += size
	}
	return at
}

var properties = regexp.MustCompile(`^([&!][^\s{\[]*(\s|#.*)*)*`)

// content is where a node's own text begins, after its anchor and tag.
func (s source) content(node *yaml.Node) int {
	at := s.offset(node)
	return at + len(properties.FindString(s.text[at:]))
}

// newline is the line ending that the text uses.
func (s source) newline() string {
	if strings.HasSuffix(s.line(1), "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

// apply makes splices that are given in the order of the text.
func (s source) apply(splices ...splice) []byte {
	var out []byte
	at := 0
	for _, edit := range splices {
		out = append(append(out, s.text[at:max(at, edit.from)]...), edit.text...)
		at = max(at, edit.to)
	}
	return append(out, s.text[at:]...)
}
