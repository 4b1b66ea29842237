package report

import (
	"slices"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

// BlockedError is the error of a change that its findings stop. The findings themselves are printed with the plan.
type BlockedError struct {
	Title   string
	Verdict guard.Verdict
}

// Blocked is nil if the verdict lets the change go ahead.
func Blocked(title string, verdict guard.Verdict) error {
	if len(verdict.Stopping()) == 0 {
		return nil
	}
	return &BlockedError{title, verdict}
}

func (b *BlockedError) Error() string {
	return b.Title + " is stopped by " + Stops(b.Verdict) + ". Nothing was changed; each finding above names the next step."
}

// Only reports whether one guard alone stops the change.
func (b *BlockedError) Only(name guard.Name) bool {
	return !slices.ContainsFunc(b.Verdict.Stopping(), func(r guard.Ruling) bool { return r.Guard != name })
}
