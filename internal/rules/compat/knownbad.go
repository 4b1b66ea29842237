package compat

import (
	"fmt"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// outcome is whether a cluster meets a condition.
type outcome int

const (
	unmet outcome = iota
	// undecided is for a condition on machines, of which none was read.
	undecided
	met
)

func (j evaluation) meets(condition catalog.Condition) outcome {
	if _, installed := j.State[condition.With]; condition.With != "" && !installed {
		return unmet
	}
	// A version that cannot be read may be any.
	if kubernetes := j.State[cluster.Kubernetes]; gap(condition.Kubernetes, kubernetes) != 0 {
		return unmet
	}
	if !condition.NeedsMachines() {
		return met
	}
	result := undecided
	for _, node := range j.Nodes {
		if len(node.Config) == 0 {
			continue
		}
		if j.cat.MachineMeets(condition, node.Machine) {
			return met
		}
		result = unmet
	}
	return result
}

func (j evaluation) knownBad() []guard.Finding {
	bad, isBad := j.entry.Bad(j.Target)
	affected := j.meets(bad.Condition)
	if !isBad || affected == unmet {
		return nil
	}
	finding := guard.Finding{
		Guard: guard.KnownBad, Level: guard.Block, Next: "No fixed release is known yet. Wait for one.",
		Seen: fmt.Sprintf("%s is known to be broken: %s.", j.name(j.Target), bad.Reason),
	}
	if bad.Source != "" {
		finding.Seen += fmt.Sprintf(" Source: %s.", bad.Source)
	}
	if !bad.Fix.IsZero() {
		finding.Next = fmt.Sprintf("Set %s or later.", j.Component.Spell(bad.Fix))
	}
	if affected == undecided {
		finding.Level = guard.Warn
		finding.Seen += " Whether that affects this cluster depends on its machines, which were not read."
	}
	// Kubernetes's components must catch up with its API servers before any other hop, the one to the fix included.
	if j.arrived() || j.Component == cluster.Kubernetes && j.highest == j.Target {
		finding.Level = guard.Warn
	}
	return []guard.Finding{finding}
}

// RunsKnownBad warns of a version that runs already, if it is broken for this cluster.
func RunsKnownBad(cat *catalog.Catalog, component cluster.Component, v version.Version, state State, nodes []cluster.Node) []guard.Finding {
	return newEvaluation(cat, Hop{Component: component, Running: map[string]version.Version{"": v}, Target: v, State: state, Nodes: nodes}).knownBad()
}
