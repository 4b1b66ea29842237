package guard

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// ValuesHop is a Helm release's values on both sides of a hop. Findings name keys and never values, which may be secret.
type ValuesHop struct {
	Chart, Release, Namespace string
	From, To                  version.Version
	Live, Wanted              cluster.Values
	// OldDefaults and NewDefaults are the two charts' own values.
	OldDefaults, NewDefaults cluster.Values
	// Unread are the keys, of Live and of Wanted, that the old chart knew and that the new one shows no sign of reading.
	Unread []cluster.ValueKey
	// InGit is true where the values are an owner's. A line that a commit removes is meant to go, so its loss only warns.
	InGit bool
}

// DroppedValues blocks the loss of a live value, unless the new chart would ignore it or has it as its default.
func DroppedValues(known catalog.Chart, hop ValuesHop) []Finding {
	ignored := slices.Clone(hop.Unread)
	for _, removal := range valuesRemovals(known, hop.To) {
		ignored = append(ignored, removal.key)
	}
	lost := map[string][]cluster.ValueKey{}
	for _, key := range hop.Live.Leaves() {
		live, _ := hop.Live.At(key)
		fallback, _ := hop.NewDefaults.At(key)
		if !valuesDecide(hop.Wanted, key) && !reflect.DeepEqual(live, fallback) && !valuesCover(ignored, key) {
			lost[key[0]] = append(lost[key[0]], key)
		}
	}

	var findings []Finding
	for _, top := range slices.Sorted(maps.Keys(lost)) {
		subject, seen := lost[top][0].String(), "the live release sets it, and the given values do not: it would fall back to the chart's default."
		if len(lost[top]) > 1 {
			var names []string
			for _, key := range lost[top] {
				names = append(names, key.String())
			}
			subject, seen = top, fmt.Sprintf("the live release sets %s, and the given values do not: they would fall back to the chart's defaults.", strings.Join(names, ", "))
		}
		finding := Finding{
			Guard: ValuesDropped, Level: Block, Subject: subject, Seen: seen,
			Next: fmt.Sprintf("Copy from `helm get values %s -n %s -o yaml` into your values, or write out the value that you want.", hop.Release, hop.Namespace),
		}
		if hop.InGit {
			finding.Level, finding.Next = Warn, "If that is not meant, put it back in Git."
		}
		findings = append(findings, finding)
	}
	return findings
}

// UnseenValues names what goes into an owner's rendering, and not into hop's.
func UnseenValues(owner string, unseen []string) []Finding {
	if len(unseen) == 0 {
		return nil
	}
	return []Finding{{
		Guard: ValuesUnseen, Level: Warn, Subject: owner,
		Seen: fmt.Sprintf("hop cannot see %s.", strings.Join(unseen, "; ")),
		Next: "The diff and the guards take those to stay as they are. Review any change to them yourself.",
	}}
}

// valuesDecide reports whether values speak of a key: they set it, or put something else in place of its table.
func valuesDecide(values cluster.Values, key cluster.ValueKey) bool {
	for n := range key {
		value, there := values.At(key[:n+1])
		if _, isTable := value.(map[string]any); !there || !isTable {
			return there
		}
	}
	return true
}

func valuesCover(tables []cluster.ValueKey, key cluster.ValueKey) bool {
	return slices.ContainsFunc(tables, func(table cluster.ValueKey) bool {
		return len(table) <= len(key) && slices.Equal(table, key[:len(table)])
	})
}

type valuesRemoval struct {
	key     cluster.ValueKey
	since   version.Line
	instead string
}

func valuesRemovals(known catalog.Chart, upTo version.Version) []valuesRemoval {
	var removals []valuesRemoval
	for _, line := range slices.SortedFunc(maps.Keys(known.Releases), version.Line.Compare) {
		removed := known.Releases[line].Removed
		for _, key := range slices.Sorted(maps.Keys(removed)) {
			if !upTo.Line().Less(line) {
				removals = append(removals, valuesRemoval{cluster.ParseValueKey(key), line, removed[key]})
			}
		}
	}
	return removals
}

// RemovedValues blocks a value that is set and that the new chart ignores. One that was ignored already is a warning.
func RemovedValues(known catalog.Chart, hop ValuesHop) []Finding {
	var (
		findings []Finding
		named    []cluster.ValueKey
	)
	for _, removal := range valuesRemovals(known, hop.To) {
		if value, _ := hop.Wanted.At(removal.key); value == nil {
			continue
		}
		finding := Finding{
			Guard: ValuesRemoved, Level: Block, Subject: removal.key.String(),
			Seen: fmt.Sprintf("it is set, and chart %s does not read it from %s on.", hop.Chart, removal.since),
			Next: "Remove it from the values.",
		}
		if removal.instead != "" {
			finding.Next = fmt.Sprintf("Set %s in its place.", removal.instead)
		}
		if _, wasSet := hop.Live.At(removal.key); wasSet && !hop.From.Line().Less(removal.since) {
			finding.Level = Warn
		}
		findings, named = append(findings, finding), append(named, removal.key)
	}

	for _, key := range hop.Unread {
		value, _ := hop.Wanted.At(key)
		if value == nil || valuesCover(named, key) {
			continue
		}
		finding := Finding{
			Guard: ValuesRemoved, Level: Block, Subject: key.String(),
			Seen: fmt.Sprintf("it is set, and chart %s %s has it, but %s does not read it.", hop.Chart, hop.From, hop.To),
			Next: "Look in the chart's release notes for what took its place, and remove it from the values.",
		}
		// As in a copy of the chart's whole values.yaml: nothing that the operator chose is lost.
		if fallback, _ := hop.OldDefaults.At(key); reflect.DeepEqual(value, fallback) {
			finding.Level = Warn
		}
		findings = append(findings, finding)
	}
	return findings
}
