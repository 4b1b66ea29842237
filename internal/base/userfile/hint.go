package userfile

import (
	"fmt"
	"strings"
)

// Text from a web page can have a no-break space after a colon, which turns a key and its value into one word.
const (
	PastedColon     = ":\u00a0"
	PastedColonHint = "a no-break space follows a colon; type an ordinary space there"
)

// Hint names the first slip of copying or typing in a text that does not parse. The parser only says where it gave up.
func Hint(raw []byte) string {
	for i, line := range strings.Split(string(raw), "\n") {
		var slip string
		switch {
		case strings.HasPrefix(line, "```"):
			slip = "a Markdown fence is not YAML; remove it"
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			slip = "YAML is indented with spaces, not tabs"
		case strings.Contains(line, PastedColon):
			slip = PastedColonHint
		default:
			continue
		}
		return fmt.Sprintf(" (line %d: %s)", i+1, slip)
	}
	return ""
}
