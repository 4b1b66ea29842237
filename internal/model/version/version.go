// Package version holds release numbers as comparable values, so that "v1.13.5" and "1.13.5" are one map key.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Version is one release. The zero value means "not known", and must never pass a guard.
type Version struct {
	Major, Minor, Patch int
	Pre                 string
}

var shortForm = regexp.MustCompile(`^\d+(\.\d+)?$`)

// Parse reads a version as people write it: with or without a "v", and with space around it.
func Parse(text string) (Version, error) {
	bare := trim(text)
	if shortForm.MatchString(bare) {
		return Version{}, fmt.Errorf("%q is not a full version: write all three parts, such as 1.20.3 (YAML reads an unquoted 1.20 as 1.2)", text)
	}
	v, err := semver.StrictNewVersion(bare)
	if err != nil || max(v.Major(), v.Minor(), v.Patch()) > maxPart || v.Major()+v.Minor()+v.Patch() == 0 {
		return Version{}, fmt.Errorf("%q is not a version: write major.minor.patch, such as 1.13.5", text)
	}
	return Version{Major: int(v.Major()), Minor: int(v.Minor()), Patch: int(v.Patch()), Pre: v.Prerelease()}, nil
}

// maxPart leaves room for date-like patch numbers, and keeps every part inside an int.
const maxPart = 1<<31 - 1

func trim(text string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(text), "v"), "V")
}

// MustParse is Parse for literals.
func MustParse(text string) Version {
	v, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return v
}

// IsZero reports whether the version is not known.
func (v Version) IsZero() bool { return v == Version{} }

// String is the version without a "v", as charts are numbered. It is empty when the version is not known.
func (v Version) String() string {
	if v.IsZero() {
		return ""
	}
	return v.semver().String()
}

// Tag is the version with a "v", as Talos and Kubernetes images are tagged.
func (v Version) Tag() string {
	if v.IsZero() {
		return ""
	}
	return "v" + v.String()
}

// Line is the minor release that the version belongs to.
func (v Version) Line() Line { return Line{v.Major, v.Minor} }

// Compare orders versions by semantic versioning's precedence.
func (v Version) Compare(other Version) int {
	// The route planner compares millions of versions, and hardly any is a pre-release.
	if order := cmp.Or(v.Line().Compare(other.Line()), cmp.Compare(v.Patch, other.Patch)); order != 0 || v.Pre == other.Pre {
		return order
	}
	return v.semver().Compare(other.semver())
}

// Less reports whether v is older than other.
func (v Version) Less(other Version) bool { return v.Compare(other) < 0 }

func (v Version) semver() *semver.Version {
	return semver.New(uint64(v.Major), uint64(v.Minor), uint64(v.Patch), v.Pre, "")
}

// MarshalText writes the version as String does.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what MarshalText wrote, and anything that Parse accepts.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v = Version{}
	if len(text) > 0 {
		*v, err = Parse(string(text))
	}
	return err
}

// Lowest is the oldest of the known versions, or the zero Version when there is none.
func Lowest(versions ...Version) Version {
	known := slices.DeleteFunc(slices.Clone(versions), Version.IsZero)
	if len(known) == 0 {
		return Version{}
	}
	return slices.MinFunc(known, Version.Compare)
}

// Line is a minor release, such as 1.13, with all its patches.
type Line struct{ Major, Minor int }

// ParseLine reads "1.13" or "v1.13".
func ParseLine(text string) (Line, error) {
	v, err := Parse(trim(text) + ".1")
	if err != nil || v.Pre != "" || strings.Contains(text, "+") {
		return Line{}, fmt.Errorf("%q is not a minor version: write major.minor, such as \"1.13\"", text)
	}
	return v.Line(), nil
}

func (l Line) String() string { return fmt.Sprintf("%d.%d", l.Major, l.Minor) }

// Compare orders lines from old to new.
func (l Line) Compare(other Line) int {
	return cmp.Or(cmp.Compare(l.Major, other.Major), cmp.Compare(l.Minor, other.Minor))
}

// Less reports whether l is older than other.
func (l Line) Less(other Line) bool { return l.Compare(other) < 0 }

// MarshalText writes the line as String does.
func (l Line) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads what ParseLine accepts.
func (l *Line) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLine(string(text))
	return err
}
