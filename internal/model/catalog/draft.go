package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// missing marks what the operator must fill in. It is no version and no range, so an entry that still has it is refused.
const missing = "MISSING"

// WithDraft appends the draft of an entry for a release whose minor the catalog does not describe, unless the overlay
// has that draft already. A draft is a comment: an entry with gaps would stop every command that reads the overlay.
func (c *Catalog) WithDraft(overlay []byte, name cluster.Component, v version.Version) []byte {
	heading := fmt.Sprintf("## Draft of %s %s.", c.Title(name), v.Line())
	if bytes.Contains(overlay, []byte(heading)) {
		return overlay
	}
	entry := c.Components[name]
	text := fmt.Sprintf("\n%s Replace each %s, then take one # off each line.\n## Look in: %s\n",
		heading, missing, strings.Join(strings.Fields(cmp.Or(entry.ReleaseNotesOf(v), entry.Source, "its release notes")), " "))
	text += fmt.Sprintf("#---\n#components:\n#  %s:\n#    releases:\n#      %s:\n", name, v.Line())
	for _, field := range draftFields(name, entry, v) {
		text += "#        " + field + "\n"
	}
	return slices.Concat(overlay, []byte(text))
}

// draftFields leaves out `newest`, which would keep the feed from raising it. The minor before serves as a hint.
func draftFields(name cluster.Component, entry Component, v version.Version) []string {
	if name == cluster.Kubernetes {
		return []string{"endOfLife: " + missing + " # a day such as 2028-02-28"}
	}
	lines := entry.Lines()
	at, _ := slices.BinarySearchFunc(lines, v.Line(), version.Line.Compare)
	line := lines[max(0, at-1)]
	before := entry.Releases[line]
	traits := entry.Traits(before.Newest)
	if before.Newest.IsZero() {
		traits = before.Traits
	}
	field := func(key, meaning string, had any) string {
		if r, isRange := had.(Range); isRange {
			had = fmt.Sprintf("%s-%s", r.Min, r.Max)
		}
		return fmt.Sprintf("%s: %s # %s; %s has %v", key, missing, meaning, line, had)
	}
	fields := []string{field("kubernetes", "the minors that it works with", traits.Kubernetes)}
	if name == cluster.Talos {
		fields = append(fields, field("etcd", "the etcd that it runs", traits.Etcd), field("hosts", "the minors on which its installer runs", before.Hosts),
			field("etcdMinors", "those that a config may pin", before.EtcdMinors),
			fmt.Sprintf("etcdImage: %q # as in %s; check it", traits.EtcdImage, line))
	}
	return fields
}
