package machineconfig

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hop-cluster/hop/internal/base/userfile"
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
		return errors.New(message + userfile.Hint(raw))
	}
	unreadable := max(0, bytes.IndexFunc(raw, func(r rune) bool {
		return r == '\uFFFD' || r == 0x7f || r < ' ' && !strings.ContainsRune("\t\r\n", r)
	}))
	return fmt.Errorf("line %d: %s%s", bytes.Count(raw[:unreadable], []byte("\n"))+1, message, userfile.Hint(raw))
}
