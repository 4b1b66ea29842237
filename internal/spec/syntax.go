package spec

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// TaggedVersion is a version that state spells with a "v", as Talos and Kubernetes do.
type TaggedVersion string

// Normalize gives the one spelling.
func (TaggedVersion) Normalize(text string) (string, error) {
	v, err := version.Parse(text)
	return v.Tag(), err
}

// BareVersion is a version that state spells without a "v", as charts do.
type BareVersion string

// Normalize gives the one spelling.
func (BareVersion) Normalize(text string) (string, error) {
	v, err := version.Parse(text)
	return v.String(), err
}

// VersionOf reads a version that Check has passed. One that was left out is the zero Version.
func VersionOf[S ~string](text S) version.Version {
	v, _ := version.Parse(string(text))
	return v
}

// VersionsOf takes a chart's name for the component that it installs.
func VersionsOf(cat *catalog.Catalog, versions map[string]BareVersion) map[cluster.Component]version.Version {
	parsed := map[cluster.Component]version.Version{}
	for name, text := range versions {
		parsed[cat.OfChart(name)] = VersionOf(text)
	}
	return parsed
}

// duration is a span of time with its unit.
type duration string

// Normalize gives the one spelling.
func (duration) Normalize(text string) (string, error) {
	bare := strings.TrimSpace(text)
	if span, err := time.ParseDuration(bare); err != nil || span <= 0 {
		return "", fmt.Errorf("%q is not a span of time: write a number above zero and its unit, such as 90s, 10m or 1h30m", text)
	}
	return bare, nil
}

// or reads a duration that Check has passed, and gives the fallback for one that was left out.
func (d duration) or(fallback time.Duration) time.Duration {
	if span, err := time.ParseDuration(string(d)); err == nil {
		return span
	}
	return fallback
}

// Choice is an enum's value, under the name that SDKs give it: "minor-skip" is MinorSkip.
func Choice[E ~string](value E, description string) infer.EnumValue[E] {
	var name string
	for word := range strings.SplitSeq(string(value), "-") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return infer.EnumValue[E]{Name: name, Value: value, Description: description}
}
