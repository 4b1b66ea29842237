package machineconfig

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Text from a web page can have a no-break space after a colon, which turns a key and its value into one word.
const (
	pastedColon     = ":\u00a0"
	pastedColonHint = "a no-break space follows a colon; type an ordinary space there"
)

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// syntaxError adds the line where the library leaves it out. The one message in which the library quotes its input
// is reworded, since an unquoted password that starts with a star reads as an alias.
func syntaxError(raw []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		before, _, _ := bytes.Cut(raw, []byte("*"+match[1]))
		return fmt.Errorf("line %d: an alias names no anchor; quote a value that starts with *", bytes.Count(before, []byte("\n"))+1)
	}
	if strings.HasPrefix(message, "line ") {
		return errors.New(message + hint(raw))
	}
	unreadable := max(0, bytes.IndexFunc(raw, func(r rune) bool {
		return r == '\uFFFD' || r == 0x7f || r < ' ' && !strings.ContainsRune("\t\r\n", r)
	}))
	return fmt.Errorf("line %d: %s%s", bytes.Count(raw[:unreadable], []byte("\n"))+1, message, hint(raw))
}

// hint names the first slip of copying or typing in a text that does not parse. The parser only says where it gave up.
func hint(raw []byte) string {
	for i, line := range strings.Split(string(raw), "\n") {
		var slip string
		switch {
		case strings.HasPrefix(line, "```"):
			slip = "a Markdown fence is not YAML; remove it"
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			slip = "YAML is indented with spaces, not tabs"
		case strings.Contains(line, pastedColon):
			slip = pastedColonHint
		default:
			continue
		}
		return fmt.Sprintf(" (line %d: %s)", i+1, slip)
	}
	return ""
}
