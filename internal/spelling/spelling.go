// Package spelling words the parts that messages share: the word that a user probably meant, and a long list cut short.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest is the known word that is fewest edits away. It is empty only when known is.
func Nearest[S ~string](word string, known []S) string {
	best, fewest := "", 0
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		edits := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(string(candidate)))
		if best == "" || edits < fewest {
			best, fewest = string(candidate), edits
		}
	}
	return best
}

// Unknown is the error for a word that is none of the known ones. what says what kind of word it should be.
func Unknown[S ~string](what, word string, known []S) error {
	if len(known) == 0 {
		return fmt.Errorf("unknown %s %q", what, word)
	}
	return fmt.Errorf("unknown %s %q; did you mean %q?", what, word, Nearest(word, known))
}
