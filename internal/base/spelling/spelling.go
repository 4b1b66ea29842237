// Package spelling words the parts that messages share: the word that a user probably meant, and a long list cut short.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// choicesShown is how many of the known words a message lists, where none is close.
const choicesShown = 25

// Nearest is the known word that is fewest edits away, if any is close enough to have been meant.
func Nearest[S ~string](word string, known []S) string {
	best, fewest := "", 0
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		given, right := strings.ToLower(word), strings.ToLower(string(candidate))
		edits := levenshtein.ComputeDistance(given, right)
		// Up to two letters in five may differ. Two that changed places count as two edits.
		near := 5*edits <= 2*max(len(given), len(right)) || edits == 2 && slices.Equal(letters(given), letters(right)) ||
			min(len(given), len(right)) > 3 && (strings.Contains(given, right) || strings.Contains(right, given))
		if near && (best == "" || edits < fewest) {
			best, fewest = string(candidate), edits
		}
	}
	return best
}

func letters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }

// Unknown is the error for a word that is none of the known ones. what says what kind of word it should be.
func Unknown[S ~string](what, word string, known []S) error {
	if len(known) == 0 {
		return fmt.Errorf("unknown %s %q", what, word)
	}
	if meant := Nearest(word, known); meant != "" {
		return fmt.Errorf("unknown %s %q; did you mean %q?", what, word, meant)
	}
	var choices []string
	for _, choice := range slices.Compact(slices.Sorted(slices.Values(known))) {
		choices = append(choices, string(choice))
	}
	return fmt.Errorf("unknown %s %q; the choices are %s", what, word, Some(choices, choicesShown, ", "))
}
