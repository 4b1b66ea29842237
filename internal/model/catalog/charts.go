package catalog

import (
	"github.com/hop-cluster/hop/internal/model/expr"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Charts is what hop knows about Helm charts, by the chart's name.
type Charts map[string]Chart

// Chart is where a chart is published, and what changes between its minors.
type Chart struct {
	Repository string `yaml:"repository"`
	// Datapath holds the keys of cilium-config that a running network does not survive a change of, unharmed.
	Datapath map[string]DatapathKey      `yaml:"datapath"`
	Releases map[version.Line]ChartMinor `yaml:"releases"`
	// Hazards are live objects that a run of versions breaks on.
	Hazards map[string]Hazard `yaml:"hazards"`
	// Majors are programs that the chart runs, and whose major version must not change unnoticed, by their names.
	Majors map[string]Major `yaml:"majors"`
	Source string           `yaml:"source"`
}

// Major is where a chart names a program's image.
type Major struct {
	Kind string   `yaml:"kind"`
	At   []string `yaml:"at"`
	Next string   `yaml:"next"`
}

// Hazard holds for every target from From on, and older than Before. Either may be zero.
type Hazard struct {
	ObjectRule `yaml:",inline"`
	From       version.Version `yaml:"from"`
	Before     version.Version `yaml:"before"`
	// Latent is true where the damage comes with a restart, so that it is no comfort that such a version runs now.
	Latent bool   `yaml:"latent"`
	Source string `yaml:"source"`
}

// Covers reports whether a version has the hazard.
func (h Hazard) Covers(v version.Version) bool {
	return !v.Less(h.From) && (h.Before.IsZero() || v.Less(h.Before))
}

// DatapathKey is one key of cilium-config.
type DatapathKey struct {
	// Governs is what it decides, such as "routing".
	Governs string `yaml:"governs"`
	// Default is what the agent assumes without it.
	Default string `yaml:"default"`
	// Formerly is its name in older charts.
	Formerly string `yaml:"formerly"`
}

// ChartMinor is what a minor of a chart no longer takes.
type ChartMinor struct {
	// Removed maps each value that is no longer read to the one that took its place, or to "".
	Removed map[string]string `yaml:"removed"`
	// Objects are live objects that this minor drops or reads differently.
	Objects map[string]ObjectRule `yaml:"objects"`
	// Needs holds the charts that must be installed first, each with the reason as a sentence.
	Needs  map[string]string `yaml:"needs"`
	Source string            `yaml:"source"`
}

// ObjectRule picks out live objects. All the conditions that it gives must hold.
type ObjectRule struct {
	// Resources are written as plural.group.
	Resources []string `yaml:"resources"`
	Named     string   `yaml:"named"`
	// WithConfig is a key of cilium-config that must be "true".
	WithConfig string `yaml:"withConfig"`
	// WrittenAs is an API version in which some client has written the object.
	WrittenAs string `yaml:"writtenAs"`
	// At leads to values that are not empty. It goes through lists, and a step may offer several names, as in "spec|specs".
	At []string `yaml:"at"`
	// StartsWith, Below and Lacks say more about one such value: its text, its version, or fields of which it has none.
	StartsWith string          `yaml:"startsWith"`
	Below      version.Version `yaml:"below"`
	Lacks      []string        `yaml:"lacks"`
	// Matches may read `object`, the nodes' `addresses`, and cilium-config as `config`.
	Matches expr.Expression[bool] `yaml:"matches"`

	// Warn is true where the object goes on working.
	Warn bool   `yaml:"warn"`
	Seen string `yaml:"seen"`
	Next string `yaml:"next"`
}
