package guard

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Leader is the cluster that must have run a version first.
type Leader struct {
	Name    string
	History cluster.History
	// Runs holds what every node runs now, of the components for which that can be read.
	Runs map[cluster.Component]version.Version
	For  time.Duration
}

// Followed blocks a version that the leader has not run for long enough.
func Followed(leader Leader, component cluster.Component, v version.Version, now time.Time) []Finding {
	name := component.Title() + " " + component.Spell(v)
	finding := Finding{Guard: Follows, Level: Block, Subject: leader.Name, Next: "Make this hop on " + leader.Name + " first."}
	stay, found := leader.History.LastStay(component, component.Spell(v))
	runs, read := leader.Runs[component]
	switch lasted := cmp.Or(stay.Until, now).Sub(stay.Since).Truncate(time.Second); {
	case !found && runs == v:
		finding.Seen, finding.Next = fmt.Sprintf("It runs %s, but no hop there says since when.", name), fmt.Sprintf("If it has for %s, add the waiver.", leader.For)
	case !found:
		finding.Seen = fmt.Sprintf("It has not run %s on every node.", name)
	case stay.RolledBack:
		finding.Seen, finding.Next = fmt.Sprintf("It has rolled %s back.", name), "Find out why, or take another version."
	case stay.Until.IsZero() && read && runs != v:
		finding.Seen = fmt.Sprintf("It reached %s, but has left it without a hop.", name)
	case lasted >= leader.For:
		return nil
	case stay.Until.IsZero():
		finding.Seen = fmt.Sprintf("It has run %s for %s, and follows.for asks for %s.", name, lasted, leader.For)
		finding.Next = "Run the update after " + stay.Since.Add(leader.For).UTC().Format("2006-01-02 15:04:05 MST") + "."
	default:
		finding.Seen, finding.Next = fmt.Sprintf("It ran %s for only %s, and follows.for asks for %s.", name, lasted, leader.For), "Take the version that it runs now."
	}
	return []Finding{finding}
}

// LeaderUnread blocks a hop whose leader could not be asked.
func LeaderUnread(cause error) []Finding {
	return []Finding{{Guard: Follows, Level: Block, Seen: fmt.Sprintf("The cluster that this one follows cannot be read: %v", cause), Next: "Check follows.project, and that cluster."}}
}
