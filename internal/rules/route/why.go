package route

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const (
	patchFirst = "The newest patch comes before the next minor."
	oneMinor   = "One minor at a time."
	theTarget  = "The target."
)

func (p *planner) whyKubernetes(stage, last int) string {
	_, wanted := p.to[cluster.Kubernetes]
	switch {
	case stage < last && p.stages[stage].Line() == p.stages[stage-1].Line():
		return patchFirst
	case stage < last:
		return oneMinor
	case wanted:
		return theTarget
	}
	return "The other targets need it."
}

// why explains the first of a component's remaining moves.
func (f *fit) why(moves []move, last int) string {
	m := moves[0]
	reasons := []string{f.whyNotEarlier(m), f.whyNotLater(m, last), f.whyThisPatch(m)}
	switch {
	case m.to == f.target:
		reasons = slices.Insert(reasons, 0, theTarget)
	case len(moves) > 1 && m.from.Line() == m.to.Line() && moves[1].stage == m.stage:
		return patchFirst
	case reasons[1] == "" && m.from.Line() == m.to.Line():
		reasons = slices.Insert(reasons, 0, patchFirst)
	case reasons[1] == "":
		reasons = slices.Insert(reasons, 0, oneMinor)
	}
	return strings.Join(strings.Fields(strings.Join(reasons, " ")), " ")
}

func (f *fit) whyNotEarlier(m move) string {
	if m.stage == 0 || !slices.ContainsFunc(f.evaluateOwn(m.stage-1, m.from, m.to), stands) {
		return ""
	}
	return fmt.Sprintf("It waits for Kubernetes %s.", f.stages[m.stage].Line())
}

// whyNotLater names the first Kubernetes hop that the old version would stand in the way of more than the new one.
func (f *fit) whyNotLater(m move, last int) string {
	for stage := m.stage + 1; stage <= last; stage++ {
		if old := f.resistance(stage, m.from); old > f.resistance(stage, m.to) {
			if window := f.entry.Traits(m.from).Kubernetes; !window.IsZero() {
				return fmt.Sprintf("Before Kubernetes %s, as %s ends at %s.", f.stages[stage].Line(), f.component.Spell(m.from), window.Max)
			}
			return fmt.Sprintf("Before Kubernetes %s, as the range of %s is not known.", f.stages[stage].Line(), f.component.Spell(m.from))
		}
	}
	return ""
}

func (f *fit) resistance(stage int, at version.Version) int {
	total := 0
	for _, finding := range f.evaluateKubernetes(stage, at) {
		if stands(finding) {
			total += 1 + finding.Gap
		}
	}
	return total
}

func (f *fit) whyThisPatch(m move) string {
	named := f.entry.Releases[m.to.Line()].Newest
	if m.to == f.target || !m.to.Less(named) {
		return ""
	}
	if _, bad := f.entry.Bad(named); bad && m.to == compat.Newest(f.entry, m.to.Line()) {
		return fmt.Sprintf("%s is known to be broken.", f.component.Spell(named))
	}
	return fmt.Sprintf("A bridge: %s is for Kubernetes %s.", f.component.Spell(named), f.entry.Traits(named).Kubernetes)
}

func stands(finding guard.Finding) bool { return finding.Level != guard.Warn }
