package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/version"
)

// DatapathHop is cilium-config as it is, and as it would be.
type DatapathHop struct {
	Before, After map[string]string
	// Stored is the config as Helm last wrote it, and SameValues is true when the hop keeps the values of that time.
	Stored     map[string]string
	SameValues bool
	// Withheld are the keys whose values derive from a secret.
	Withheld []string
	// NewCA is true when the hop would replace Cilium's certificate authority.
	NewCA bool
}

// Datapath blocks a change to how packets or identities flow. Agents roll a few at a time, and until the last has
// rolled, nodes that disagree about these cannot reach each other's pods.
func Datapath(keys map[string]catalog.DatapathKey, hop DatapathHop) []Finding {
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		key := keys[name]
		read := func(config map[string]string) string { return cmp.Or(config[name], config[key.Formerly], key.Default) }
		before, after := read(hop.Before), read(hop.After)
		if before == after {
			continue
		}
		change := fmt.Sprintf(" from %q to %q", before, after)
		if slices.Contains(hop.Withheld, name) {
			change = ""
		}
		finding := Finding{
			Guard: DatapathChange, Level: Block, Subject: name,
			Seen: fmt.Sprintf("%s would change%s, which can cut running pods off.", key.Governs, change),
			Next: "Keep the present setting in the values. If you mean to migrate, do it in a hop of its own, by Cilium's guide.",
		}
		switch {
		case read(hop.Stored) != before:
			finding.Seen += " The live setting was made by hand, and Helm does not know it."
		case hop.SameValues:
			finding.Seen += " Your values are the same: the new chart has another default, or reads them differently."
		}
		findings = append(findings, finding)
	}
	if hop.NewCA {
		findings = append(findings, Finding{
			Guard: DatapathChange, Level: Block, Subject: "cilium-ca",
			Seen: "the certificate authority would be replaced, and Hubble and Cluster Mesh peers trust only the present one.",
			Next: "Leave tls.ca unset, or set it to what Secret cilium-ca holds.",
		})
	}
	return findings
}

// KeptDefaults tells of the changes that upgradeCompatibility would hold back, if there are any.
func KeptDefaults(from version.Line, changes []string) []Finding {
	if len(changes) == 0 {
		return nil
	}
	return []Finding{{
		Guard: ReleaseNote, Level: Warn, Subject: "upgradeCompatibility",
		Seen: fmt.Sprintf("the new chart's defaults change %s.", strings.Join(changes, ", ")),
		Next: fmt.Sprintf("To keep the old ones, set upgradeCompatibility: %q in the values.", from),
	}}
}

// PinnedImages judges values that hold Cilium's images, by workload, at another version than the chart's.
// The hop would be reported done while the old agents still run.
func PinnedImages(images map[string]version.Version, from, to version.Version) []Finding {
	var findings []Finding
	for _, workload := range slices.Sorted(maps.Keys(images)) {
		pinned := images[workload]
		if pinned.IsZero() || pinned == to {
			continue
		}
		finding := Finding{
			Guard: VersionSkew, Level: Block, Subject: workload,
			Seen: fmt.Sprintf("the values pin its image at %s, but the chart is %s.", pinned.Tag(), to),
			Next: "Remove the image's tag, digest or override from the values, or move it along with the chart.",
		}
		if from == to || pinned.Line() == to.Line() && to.Patch <= pinned.Patch {
			finding.Level = Warn
		}
		findings = append(findings, finding)
	}
	return findings
}
