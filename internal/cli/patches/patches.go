// Package patches picks the versions that an update without a person may take.
package patches

import (
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
)

// Night is what the choice goes by.
type Night struct {
	Catalog *catalog.Catalog
	Running versions.Running
	History cluster.History
	Policy  policy.Policy
	// Leader is nil where the cluster follows no other.
	Leader *guard.Leader
	MinAge time.Duration
	Now    time.Time
}

// Edit is a version to write into the config.
type Edit struct {
	Component cluster.Component
	Path      string
	To        version.Version
	Why       string
}

// Choice is what to do tonight.
type Choice struct {
	Edits []Edit
	// Notes say why a newer patch is not taken.
	Notes []string
	// Finishes is true if a hop is unfinished. No patch is then taken, since its hop might run ahead of that one.
	Finishes bool
}

// Choose fails where the config and the cluster disagree in a way that only a person can settle.
func (n Night) Choose(written map[cluster.Component][]spec.Version) (Choice, error) {
	var finish, raise Choice
	for _, record := range n.Running.Progress {
		// A failed hop may be unfinished only in its record. Its update closes that.
		finish.Finishes = finish.Finishes || record.Unfinished() && record.State() != cluster.Failed
	}
	for _, component := range route.InOrder(n.Running.Lowest) {
		releases := written[component]
		// Git moves an escorted chart. What runs of several releases, or of a chart that is numbered apart, is not known.
		if len(releases) != 1 || releases[0].Escorted || n.Catalog.Components[component].ChartNumberedApart || n.Running.Lowest[component].IsZero() {
			continue
		}
		config := releases[0]
		base, unfinished, err := n.base(component, config.Value)
		if err != nil {
			return Choice{}, fmt.Errorf("%s is %s, but %w. Nothing was changed; settle that, and run `hop up` without --take", config.Path, config.Written, err)
		}
		if finish.Finishes = finish.Finishes || unfinished; base != config.Value {
			finish.Edits = append(finish.Edits, Edit{component, config.Path, base, "the cluster has reached it, or is on its way there"})
		}
		to, notes := n.newest(component, base)
		if raise.Notes = append(raise.Notes, notes...); to != base {
			raise.Edits = append(raise.Edits, Edit{component, config.Path, to, "it is the newest patch that is due"})
		} else if base != config.Value {
			raise.Edits = append(raise.Edits, finish.Edits[len(finish.Edits)-1])
		}
	}
	if finish.Finishes {
		return finish, nil
	}
	return raise, nil
}

// base is the version that the config must have before any patch is taken. A config may be behind its cluster because an
// earlier night's edit was never committed. It must then catch up, or the update would roll the cluster back.
func (n Night) base(component cluster.Component, config version.Version) (base version.Version, unfinished bool, err error) {
	last := n.Running.Progress[component]
	reached, unfinished := n.Running.Destination(component)
	if to, err := version.Parse(last.To); err == nil && last.Unfinished() && (unfinished || last.State() != cluster.Failed) {
		reached, unfinished = to, true
	} else if !last.Unfinished() && (len(last.LeftOut) > 0 || last.State() == cluster.OnTrial) {
		unfinished = false
	}
	confirmed := guard.Finding{Guard: guard.UnexpectedDowngrade}
	rollbackAsked := guard.Evaluate(guard.Hop{Component: component, Target: component.Spell(config)}, []guard.Finding{confirmed}, n.Policy.Waivers).Waives(confirmed)
	name := compat.Name(n.Catalog, component, reached)
	switch {
	case reached.Less(config) && unfinished && last.IsRollback:
		return base, false, fmt.Errorf("the rollback to %s is unfinished", name)
	case !config.Less(reached):
		return config, unfinished, nil
	case rollbackAsked:
		return config, true, nil
	case config.Line() != reached.Line():
		return base, false, fmt.Errorf("the cluster has gone on to %s", name)
	case last.State() == cluster.Failed:
		return base, false, fmt.Errorf("the hop to %s has failed, and that version would roll it back", name)
	case !n.Policy.Rollout.ConfirmRollback && last.UndoneBy(component.Spell(config)):
		return base, false, fmt.Errorf("the cluster has gone on to %s, and that version would roll it back", name)
	}
	return reached, unfinished, nil
}

// newest is the newest patch above base that is due, or else base. The notes are about the newer ones.
func (n Night) newest(component cluster.Component, base version.Version) (_ version.Version, notes []string) {
	// A minor that a person has asked for goes to the version that they chose.
	if base.Line() != n.Running.Highest[component].Line() || component == cluster.Kubernetes && n.Running.OnTrial {
		return base, nil
	}
	for _, patch := range n.Catalog.Patches(component, base.Line()) {
		if !base.Less(patch.Version) {
			break
		}
		why := n.notDue(component, base, patch)
		if why == "" {
			return patch.Version, notes
		}
		notes = append(notes, fmt.Sprintf("%s is not taken. %s", compat.Name(n.Catalog, component, patch.Version), why))
	}
	return base, notes
}

func (n Night) notDue(component cluster.Component, base version.Version, patch catalog.Known) string {
	if due := patch.Since.Add(n.MinAge); n.Now.Before(due) {
		return "It reaches minAge on " + due.UTC().Format("2006-01-02 15:04 MST") + "."
	}
	for _, hop := range n.History {
		givenUp := hop.To
		if hop.Rollback {
			givenUp = hop.From
		} else if hop.Result != cluster.Failed.String() {
			continue
		}
		if v, _ := version.Parse(givenUp); hop.Component == component && v.Line() == base.Line() && !v.Less(patch.Version) {
			return fmt.Sprintf("The hop to %s failed or was rolled back, so only a newer patch or a person can try again.", givenUp)
		}
	}
	findings := route.Evaluate(n.Catalog, compat.Hop{Component: component, Target: patch.Version, State: n.Running.Lowest})
	if n.Leader != nil {
		findings = append(findings, guard.Followed(*n.Leader, component, patch.Version, n.Now)...)
	}
	hop := guard.Hop{Component: component, Target: component.Spell(patch.Version)}
	if stopping := guard.Evaluate(hop, findings, n.Policy.Waivers).Stopping(); len(stopping) > 0 {
		stopping[0].Next = ""
		return stopping[0].String()
	}
	return ""
}
