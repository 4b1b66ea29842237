package spelling

import (
	"fmt"
	"strings"
)

// Some joins the first few of what may be hundreds, and counts the rest.
func Some(items []string, few int, separator string) string {
	if len(items) <= few {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:few], separator), separator, len(items)-few)
}
