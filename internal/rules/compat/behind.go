package compat

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Behind is how far a version lags what the catalog knows. `hop check --json` prints it.
type Behind struct {
	// Patches counts within the version's own minor. It is nil where the catalog lists no patch of that.
	Patches *int `json:"patches"`
	Minors  int  `json:"minors"`
	// EndOfLife is the day on which its minor's support ends, where upstream gives one.
	EndOfLife catalog.Day `json:"endOfLife,omitempty"`
	// Unsupported is true once that support has ended.
	Unsupported bool `json:"unsupported"`

	line version.Line
	// endsWith is the number of further minors that upstream must release for the support to end, or zero.
	endsWith int
}

// HowFarBehind goes by the catalog alone.
func HowFarBehind(entry catalog.Component, v version.Version, now time.Time) Behind {
	release, known := entry.Releases[v.Line()]
	b := Behind{EndOfLife: release.EndOfLife, line: v.Line()}
	if !release.Newest.IsZero() {
		b.Patches = new(max(0, Newest(entry, v.Line()).Patch-v.Patch))
	}
	lines := entry.Lines()
	for _, line := range lines {
		if v.Line().Less(line) {
			b.Minors++
		}
	}
	day := release.EndOfLife
	if len(lines) > 0 && !known && v.Line().Less(lines[0]) {
		// It is older than the catalog, and no better supported than the oldest minor there.
		day = entry.Releases[lines[0]].EndOfLife
		if lines[0].Major == v.Major {
			b.Minors += lines[0].Minor - v.Minor - 1
		}
	}
	if b.Unsupported = day != "" && now.After(day.Time()); day == "" && entry.SupportedMinors > 0 {
		b.Unsupported, b.endsWith = b.Minors >= entry.SupportedMinors, max(0, entry.SupportedMinors-b.Minors)
	}
	return b
}

// Lag says how far behind it is, as in "6 patches, 1 minor".
func (b Behind) Lag() string {
	var parts []string
	if b.Patches != nil && *b.Patches > 0 {
		parts = append(parts, count(*b.Patches, "patch", "patches"))
	}
	if b.Minors > 0 {
		parts = append(parts, count(b.Minors, "minor", "minors"))
	}
	if b.Patches == nil && b.Minors == 0 {
		return "patches not known"
	}
	return cmp.Or(strings.Join(parts, ", "), "no")
}

// Support says when the minor's support ends.
func (b Behind) Support() string {
	switch {
	case b.Unsupported:
		return strings.TrimSpace("ended " + string(b.EndOfLife))
	case b.EndOfLife != "":
		return "until " + string(b.EndOfLife)
	case b.endsWith > 0:
		return fmt.Sprintf("until %s is out", version.Line{Major: b.line.Major, Minor: b.line.Minor + b.Minors + b.endsWith})
	}
	return "not known"
}

func count(n int, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", several)
}
