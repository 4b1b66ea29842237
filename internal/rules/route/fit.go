package route

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// cost ranks paths. Each field counts only where those before it tie.
type cost struct {
	waivers int
	// gaps sums how far the waived hops lie outside a tested range.
	gaps int
	// shortcuts counts minor hops from an old patch.
	shortcuts int
	// minors counts the hops that change the minor, so that a patch is preferred where it does the job.
	minors int
	hops   int
	// stale counts stops short of a minor's newest patch.
	stale int
	// delay sums the stages of the hops, so that Kubernetes goes as late as it can.
	delay int
}

func (c cost) less(other cost) bool {
	return cmp.Or(c.waivers-other.waivers, c.gaps-other.gaps, c.shortcuts-other.shortcuts,
		c.minors-other.minors, c.hops-other.hops, c.stale-other.stale, c.delay-other.delay) < 0
}

// path is the cheapest known way to have a component at a version during a stage.
type path struct {
	stage   int
	version version.Version
	cost    cost
	before  *path
}

// move is a hop of one component, and the stage during which it is made.
type move struct {
	stage    int
	from, to version.Version
}

func (p *path) moves() []move {
	var moves []move
	for ; p != nil && p.before != nil; p = p.before {
		if p.before.version != p.version {
			moves = append(moves, move{p.stage, p.before.version, p.version})
		}
	}
	slices.Reverse(moves)
	return moves
}

// fit is one component's table of cheapest paths. From each cell, either the component hops to a later stop,
// or Kubernetes hops to the next stage. Neither goes back, so one pass in order fills the table.
type fit struct {
	cat       *catalog.Catalog
	component cluster.Component
	entry     catalog.Component
	// target is zero for a component that may end anywhere.
	target version.Version
	stages []version.Version
	// stops begin with the version that runs.
	stops []version.Version
	paths [][]*path
}

func (p *planner) fit(component cluster.Component, stages []version.Version) *fit {
	f := &fit{cat: p.cat, component: component, entry: p.cat.Components[component], target: p.to[component], stages: stages}
	f.stops = stopsBetween(f.entry, p.from[component], f.target)
	f.paths = make([][]*path, len(stages))
	for stage := range stages {
		f.paths[stage] = make([]*path, len(f.stops))
	}
	f.paths[0][0] = &path{version: f.stops[0]}
	for stage := range stages {
		for stop := range f.stops {
			if here := f.paths[stage][stop]; here != nil {
				f.hopOn(here, stop)
				f.letKubernetesHop(here, stop)
			}
		}
	}
	return f
}

// stopsBetween runs from the current version to the target, up or down, or without a target to the newest known.
func stopsBetween(entry catalog.Component, current, target version.Version) []version.Version {
	if current.IsZero() || current == target {
		return []version.Version{current}
	}
	stops := compat.Stops(entry)
	switch {
	case target.IsZero():
		return append([]version.Version{current}, slices.DeleteFunc(stops, func(v version.Version) bool { return !current.Less(v) })...)
	case target.Less(current):
		slices.Reverse(stops)
	}
	direction := target.Compare(current)
	stops = slices.DeleteFunc(stops, func(v version.Version) bool {
		return v.Compare(current) != direction || target.Compare(v) != direction
	})
	return slices.Concat([]version.Version{current}, stops, []version.Version{target})
}

// hopOn tries the later stops of this minor and of the next that has any, even for an add-on that may skip minors.
func (f *fit) hopOn(here *path, stop int) {
	nextLine := here.version.Line()
	for next := stop + 1; next < len(f.stops); next++ {
		to := f.stops[next]
		if to.Line() != nextLine {
			if nextLine != here.version.Line() {
				return
			}
			nextLine = to.Line()
		}
		price := here.cost
		price.hops++
		price.delay += here.stage
		if to.Line() != here.version.Line() {
			price.minors++
		}
		if to != compat.Newest(f.entry, to.Line()) {
			price.stale++
		}
		f.try(&path{here.stage, to, price, here}, next, f.evaluateOwn(here.stage, here.version, to))
	}
}

func (f *fit) letKubernetesHop(here *path, stop int) {
	if next := here.stage + 1; next < len(f.stages) {
		f.try(&path{next, here.version, here.cost, here}, stop, f.evaluateKubernetes(next, here.version))
	}
}

// try keeps a path if nothing refuses its last hop and it is the cheapest to its cell.
func (f *fit) try(candidate *path, stop int, findings []guard.Finding) {
	for _, finding := range findings {
		switch {
		case finding.Level == guard.Refuse:
			return
		// A note that must be acknowledged is no reason to stay behind, outside a tested range.
		case finding.Level == guard.Block && finding.Guard != guard.ReleaseNote:
			candidate.cost.waivers++
			candidate.cost.gaps += finding.Gap
		case finding.Guard == guard.LatestPatchFirst:
			candidate.cost.shortcuts++
		}
	}
	if known := f.paths[candidate.stage][stop]; known == nil || candidate.cost.less(known.cost) {
		f.paths[candidate.stage][stop] = candidate
	}
}

// evaluateOwn judges a hop of the component during a stage.
func (f *fit) evaluateOwn(stage int, from, to version.Version) []guard.Finding {
	state := compat.State{}
	if kubernetes := f.stages[stage]; !kubernetes.IsZero() {
		state[cluster.Kubernetes] = kubernetes
	}
	state[f.component] = from
	return compat.Evaluate(f.cat, compat.Hop{Component: f.component, Target: to, State: state})
}

// evaluateKubernetes is what the component, at a version, says to the Kubernetes hop into a stage.
func (f *fit) evaluateKubernetes(stage int, at version.Version) []guard.Finding {
	state := compat.State{cluster.Kubernetes: f.stages[stage-1], f.component: at}
	findings := compat.Evaluate(f.cat, compat.Hop{Component: cluster.Kubernetes, Target: f.stages[stage], State: state})
	return slices.DeleteFunc(findings, func(o guard.Finding) bool { return o.Cause != f.component })
}

// end is the cheapest path to the target, or to anywhere when there is none, by a stage. It is nil if none leads there.
func (f *fit) end(stage int) *path {
	var best *path
	for _, candidate := range f.paths[stage] {
		if candidate != nil && (f.target.IsZero() || candidate.version == f.target) && (best == nil || candidate.cost.less(best.cost)) {
			best = candidate
		}
	}
	return best
}

// obstacle is why no path ends at a stage: the refusal that stops the path which gets furthest.
func (f *fit) obstacle(last int) error {
	stage, stop := 0, 0
	for s := range last + 1 {
		for i, reached := range f.paths[s] {
			if reached != nil {
				stage, stop = s, i
			}
		}
	}
	var findings []guard.Finding
	if stage < last {
		findings = f.evaluateKubernetes(stage+1, f.stops[stop])
	} else {
		findings = f.evaluateOwn(stage, f.stops[stop], f.stops[stop+1])
	}
	var refusals []string
	for _, finding := range findings {
		if finding.Level == guard.Refuse {
			refusals = append(refusals, fmt.Sprintf("[%s] %s", finding.Guard, finding.Seen))
		}
	}
	return fmt.Errorf("no route leads there: %s", strings.Join(refusals, " "))
}
