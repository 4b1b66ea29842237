package catalog

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Range is a run of minors with both ends included, written "1.30-1.33". The zero value means "not known".
type Range struct{ Min, Max version.Line }

// IsZero reports whether the range is not known.
func (r Range) IsZero() bool { return r == Range{} }

// Contains reports whether a minor lies in the range.
func (r Range) Contains(line version.Line) bool { return !line.Less(r.Min) && !r.Max.Less(line) }

func (r Range) String() string { return fmt.Sprintf("%s to %s", r.Min, r.Max) }

// UnmarshalText reads "1.30-1.33", also with the dash that upstream's tables have.
func (r *Range) UnmarshalText(text []byte) error {
	low, high, _ := strings.Cut(strings.ReplaceAll(string(text), "–", "-"), "-")
	var lowErr, highErr error
	r.Min, lowErr = version.ParseLine(low)
	r.Max, highErr = version.ParseLine(high)
	if lowErr != nil || highErr != nil || r.Max.Less(r.Min) {
		return fmt.Errorf("%q is not a range: write the oldest and the newest minor, such as 1.30-1.33", text)
	}
	return nil
}
