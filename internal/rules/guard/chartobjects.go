package guard

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Bundles blocks an older edition, or another channel, of CRDs that are published apart from the chart that ships
// them. They are marked as Gateway API's are.
func Bundles(live, next diff.Objects) (findings []Finding) {
	for _, id := range next.IDs() {
		if !id.IsCRD() || live[id] == nil {
			continue
		}
		group, _, _ := unstructured.NestedString(next[id].Object, "spec", "group")
		was, is := live[id].GetAnnotations(), next[id].GetAnnotations()
		from, _ := version.Parse(was[group+"/bundle-version"])
		to, _ := version.Parse(is[group+"/bundle-version"])
		var change string
		switch channel := group + "/channel"; {
		case !to.IsZero() && to.Less(from):
			change = fmt.Sprintf("from bundle %s back to %s", from.Tag(), to.Tag())
		case was[channel] != "" && is[channel] != "" && was[channel] != is[channel]:
			change = fmt.Sprintf("from the %s channel to %s", was[channel], is[channel])
		default:
			continue
		}
		findings = append(findings, Finding{
			Guard: UnexpectedDowngrade, Level: Block, Subject: group,
			Seen: "The chart would take these CRDs " + change + ", which can drop fields from stored objects.",
			Next: "If you keep them yourself, set skipCrds, or turn them off in the values.",
		})
	}
	return findings
}

var leadingNumber = regexp.MustCompile(`\d+`)

// Majors blocks a change of major version in a program that a chart runs.
func Majors(known catalog.Chart, live, next diff.Objects) (findings []Finding) {
	for _, name := range slices.Sorted(maps.Keys(known.Majors)) {
		rule := known.Majors[name]
		major := func(object *unstructured.Unstructured) string {
			image, _, _ := unstructured.NestedString(object.Object, rule.At...)
			ref, _ := imageref.Parse(image)
			return leadingNumber.FindString(ref.Tag)
		}
		for _, id := range next.IDs() {
			if id.Kind != rule.Kind || live[id] == nil {
				continue
			}
			if from, to := major(live[id]), major(next[id]); from != to {
				findings = append(findings, Finding{
					Guard: ReleaseNote, Level: Block, Subject: id.String(), Next: rule.Next,
					Seen: fmt.Sprintf("%s would go from major version %s to %s.", name, cmp.Or(from, "unknown"), cmp.Or(to, "unknown")),
				})
			}
		}
	}
	return findings
}

// NeededCharts gives a block for each chart that a minor on the way needs. It holds if that chart is not installed.
func NeededCharts(known catalog.Chart, from, to version.Version) (findings []Finding) {
	for _, line := range slices.SortedFunc(maps.Keys(known.Releases), version.Line.Compare) {
		needs := known.Releases[line].Needs
		for _, chart := range slices.Sorted(maps.Keys(needs)) {
			if from.Line().Less(line) && !to.Line().Less(line) {
				findings = append(findings, Finding{
					Guard: ReleaseNote, Level: Block, Subject: chart, Seen: "This chart is not installed. " + needs[chart], Next: "Install it first.",
				})
			}
		}
	}
	return findings
}

// Losses blocks each change that takes data with it. actor is who would make it, and keep says how to prevent a deletion.
func Losses(losses []cluster.Loss, actor, keep string) (findings []Finding) {
	for _, loss := range losses {
		findings = append(findings, Finding{
			Guard: DataLoss, Level: Block, Subject: loss.Object, Seen: fmt.Sprintf("%s would %s.", actor, loss.What),
			Next: "Look in the chart's upgrade notes for the value that keeps it as it is. " + keep,
		})
	}
	return findings
}
