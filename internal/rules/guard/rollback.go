package guard

import (
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Rollback blocks the return from a hop unless a stack that has had its target asks for that, and need not confirm it.
func Rollback(last cluster.Record, hadTarget, confirm bool) []Finding {
	from, fromErr := version.Parse(last.From)
	to, toErr := version.Parse(last.To)
	if fromErr != nil || toErr != nil || !from.Less(to) || last.IsRollback {
		return nil
	}
	finding := Finding{Guard: UnexpectedDowngrade, Level: Block}
	switch {
	case !hadTarget && last.Unfinished():
		finding.Seen = fmt.Sprintf("The cluster is in the middle of a hop from %s to %s, and this stack never had %[2]s. Its config looks stale, and would undo that hop.", last.From, last.To)
		finding.Next = fmt.Sprintf("Set %s to finish the hop, or roll back from the stack that began it.", last.To)
	case !hadTarget && last.State() == cluster.OnTrial:
		finding.Seen = fmt.Sprintf("The cluster has a trial of %s open, and this stack never had %[1]s. Its config looks stale, and would end that trial.", last.To)
		finding.Next = fmt.Sprintf("Set %s to keep the trial, or roll back from the stack that began it.", last.To)
	case !hadTarget:
		finding.Seen = fmt.Sprintf("The cluster has completed a hop from %s to %s, and this stack never had %[2]s. Its config looks stale, and would undo that hop.", last.From, last.To)
		finding.Next = fmt.Sprintf("Set %s. To roll back from this stack, run the update with that first, and then set %s again.", last.To, last.From)
	case confirm && !last.Allows().RollBackUnconfirmed:
		state := "completed"
		if last.State() == cluster.Paused {
			state = "paused"
		}
		finding.Seen = fmt.Sprintf("This undoes the %s hop from %s to %s. An older commit looks the same, so rollout.confirmRollback asks for a waiver.", state, last.From, last.To)
		finding.Next = fmt.Sprintf("If you do not mean to roll back, set %s again.", last.To)
	default:
		return nil
	}
	return []Finding{finding}
}

// BelowUnfinished blocks a target that is older than that of an unfinished hop, which the stack never had. Nothing need
// run the newer version yet: a chart's owner may be about to apply it. It adds nothing where a downgrade is found already.
func BelowUnfinished(last cluster.Record, target string, found []Finding) []Finding {
	to, toErr := version.Parse(last.To)
	wanted, wantedErr := version.Parse(target)
	known := slices.ContainsFunc(found, func(f Finding) bool { return f.Guard == UnexpectedDowngrade || f.Guard == Downgrade })
	if toErr != nil || wantedErr != nil || !wanted.Less(to) || !last.Unfinished() || last.IsRollback || known {
		return nil
	}
	return []Finding{{
		Guard: UnexpectedDowngrade, Level: Block,
		Seen: fmt.Sprintf("The cluster is in the middle of a hop from %s to %s, and this stack never had %[2]s. Its target, %s, is older.", last.From, last.To, target),
		Next: fmt.Sprintf("If the config is stale, set %s.", last.To),
	}}
}
