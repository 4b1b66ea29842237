package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Upstream is what the projects' release feeds said. They give versions, and nothing of what works with what.
type Upstream struct {
	// Read is the day of the last update. Feeds has the day on which each feed was last seen to be up to date.
	Read  Day                       `yaml:"read"`
	Feeds map[cluster.Component]Day `yaml:"feeds,omitempty"`
	// Newest has the newest patch of each minor.
	Newest    map[cluster.Component][]version.Version `yaml:"newest,omitempty"`
	Withdrawn map[cluster.Component][]version.Version `yaml:"withdrawn,omitempty"`
	// Known has the patches that were newer than the embedded catalog's when they were first seen.
	Known map[cluster.Component][]Known `yaml:"known,omitempty"`
}

// Known is a patch, and since when hop has known of it.
type Known struct {
	Version version.Version `yaml:"version"`
	Since   time.Time       `yaml:"since"`
}

// Patches lists the known patches of a minor that are not bad, the newest first. One that the operator has written into
// the overlay counts as always known.
func (c *Catalog) Patches(name cluster.Component, line version.Line) []Known {
	component := c.Components[name]
	newest := component.Releases[line].Newest
	fallback := Known{Version: newest}
	if slices.Contains(c.Upstream.Newest[name], newest) {
		fallback.Since = c.Upstream.readOn(name).Time()
	}
	patches := slices.DeleteFunc(slices.Concat([]Known{c.embedded[minor{name, line}]}, c.Upstream.Known[name], []Known{fallback}), func(k Known) bool {
		_, bad := component.Bad(k.Version)
		return bad || k.Version.IsZero() || k.Version.Pre != "" || k.Version.Line() != line || newest.Less(k.Version)
	})
	slices.SortStableFunc(patches, func(a, b Known) int { return b.Version.Compare(a.Version) })
	return slices.CompactFunc(patches, func(a, b Known) bool { return a.Version == b.Version })
}

// knownKept is how many patches of one minor keep their dates.
const knownKept = 8

// Seen is a component's entry of Upstream.Known, once a feed has listed these newest patches.
func (c *Catalog) Seen(name cluster.Component, newest []version.Version, now time.Time) (known []Known) {
	for _, v := range newest {
		seen := Known{v, now.UTC().Truncate(time.Second)}
		if slices.Contains(c.Upstream.Newest[name], v) {
			seen.Since = c.Upstream.readOn(name).Time()
		}
		patches := slices.DeleteFunc(append(slices.Clone(c.Upstream.Known[name]), seen), func(k Known) bool {
			return k.Version.Line() != v.Line() || !c.embedded[minor{name, v.Line()}].Version.Less(k.Version)
		})
		slices.SortStableFunc(patches, func(a, b Known) int { return a.Version.Compare(b.Version) })
		patches = slices.CompactFunc(patches, func(a, b Known) bool { return a.Version == b.Version })
		known = append(known, patches[max(0, len(patches)-knownKept):]...)
	}
	return known
}

// Day is a date, written as 2026-12-25.
type Day string

// UnmarshalText refuses any other form.
func (d *Day) UnmarshalText(text []byte) error {
	*d = Day(text)
	if _, err := time.Parse(time.DateOnly, string(text)); err != nil {
		return fmt.Errorf("%q is not a date such as 2026-12-25", text)
	}
	return nil
}

// Time is the start of the day in UTC, or zero for no day.
func (d Day) Time() time.Time {
	day, _ := time.Parse(time.DateOnly, string(d))
	return day
}

type minor struct {
	component cluster.Component
	line      version.Line
}

// learn brings the known minors up to date, and lists them. An old overlay does not take a newer hop's catalog back.
func (c *Catalog) learn(u Upstream) (known []minor) {
	for name, component := range c.Components {
		for line, release := range component.Releases {
			component.Releases[line] = u.over(minor{name, line}, release)
			known = append(known, minor{name, line})
		}
	}
	return known
}

// learnForNewMinors does the same for those that only the overlay describes. What that says itself stands.
func (c *Catalog) learnForNewMinors(known []minor) {
	for name, component := range c.Components {
		for line, own := range component.Releases {
			if slices.Contains(known, minor{name, line}) {
				continue
			}
			release := c.Upstream.over(minor{name, line}, own)
			if !own.Newest.IsZero() {
				release.Newest = own.Newest
			}
			component.Releases[line] = release
		}
	}
}

func (u Upstream) over(m minor, release Release) Release {
	withdrawn := u.Withdrawn[m.component]
	for _, v := range u.Newest[m.component] {
		if v.Line() == m.line && (release.Newest.Less(v) || slices.Contains(withdrawn, release.Newest)) {
			release.Newest = v
		}
	}
	for _, v := range withdrawn {
		if v.Line() == m.line {
			bad := map[version.Version]KnownBad{v: {Reason: "upstream has withdrawn it", Source: "its release feed"}}
			maps.Copy(bad, release.KnownBad)
			release.KnownBad = bad
		}
	}
	return release
}

const upstreamNote = "# `hop catalog update` rewrites the key upstream, and no other. Your own entries win over it.\n"

// upstreamBlock is that key with all that is indented below it.
var upstreamBlock = regexp.MustCompile(`(?m)^["']?upstream["']?:.*\n((?:\s*(?:#.*)?\n)*[ \t]+[^\s#].*\n)*`)

// WithUpstream is an overlay with that key replaced, and every other line as it was.
func WithUpstream(overlay []byte, u Upstream) ([]byte, error) {
	block := bytes.NewBuffer(nil)
	encoder := yaml.NewEncoder(block)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(struct{ Upstream Upstream }{u}), encoder.Close()); err != nil {
		return nil, err
	}
	if len(overlay) > 0 && !bytes.HasSuffix(overlay, []byte("\n")) {
		overlay = append(slices.Clip(overlay), '\n')
	}
	text := slices.Concat([]byte(upstreamNote), block.Bytes())
	if at := upstreamBlock.FindIndex(overlay); at != nil {
		text = slices.Concat(overlay[:at[0]], block.Bytes(), overlay[at[1]:])
	} else if len(overlay) > 0 {
		// In a document of its own, it is at home beside any style of YAML.
		text = slices.Concat(text, []byte("---\n"), overlay)
	}
	written, err := Load(text)
	if err != nil {
		return nil, err
	}
	for name, versions := range u.Newest {
		if !slices.Equal(written.Upstream.Newest[name], versions) || written.Upstream.Read != u.Read {
			return nil, errors.New("the overlay has a second key upstream, or one inside braces; remove it")
		}
	}
	return text, nil
}
