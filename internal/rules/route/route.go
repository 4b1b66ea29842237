// Package route plans the order of hops from one set of versions to another.
//
// Talos and the add-ons constrain only Kubernetes, never each other, and Kubernetes can only go through its minors in
// turn. So the planner lays out the Kubernetes hops first, and then fits each other component between them by itself,
// as a shortest path (see fit). That keeps the work linear in the number of add-ons. Every hop that it considers is
// judged by package compat, as the guards will judge it.
package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Route is hops in the order in which to make them. It is empty when the targets run already.
type Route []Step

// Step is one hop.
type Step struct {
	Component cluster.Component
	// Title is the component's name in a sentence.
	Title    string
	From, To version.Version
	// AnyPatch is true where the catalog knows no patch of the minor, so that To is only its first release.
	AnyPatch bool
	// Why says why the hop stands where it does.
	Why string
	// Waivers are the blocks that the hop will meet, and Warnings the rest of what the version guards will say.
	Waivers, Warnings []guard.Finding
	// Owner names who must make the hop, where hop cannot. See Assign.
	Owner string
}

// Newest is the newest known release of Talos, Kubernetes and Cilium, for those of them that run.
func Newest(cat *catalog.Catalog, from compat.State) compat.State {
	to := compat.State{}
	for _, component := range []cluster.Component{cluster.Talos, cluster.Kubernetes, cluster.Cilium} {
		if current, installed := from[component]; installed {
			to[component] = slices.MaxFunc(append(compat.Stops(cat.Components[component]), current), version.Version.Compare)
		}
	}
	return to
}

// Plan finds the route with the fewest waivers. A component without a target moves only as far as the others need;
// to keep it where it is, give its present version as its target. Where there is no route, the error says why.
func Plan(cat *catalog.Catalog, from, to compat.State) (Route, error) {
	if err := checkTargets(cat, from, to); err != nil {
		return nil, err
	}
	p := planner{cat: cat, from: from, to: to}
	if err := p.layOutKubernetes(); err != nil {
		return nil, err
	}
	var fits []*fit
	for _, component := range InOrder(from) {
		if component != cluster.Kubernetes {
			fits = append(fits, p.fit(component, p.stages))
		}
	}
	last, err := p.lastStage(fits)
	if err != nil {
		return nil, err
	}
	return p.assemble(fits, last), nil
}

func checkTargets(cat *catalog.Catalog, from, to compat.State) error {
	for _, component := range InOrder(to) {
		entry, target, title := cat.Components[component], to[component], cat.Title(component)
		current, installed := from[component]
		_, known := entry.Releases[target.Line()]
		switch {
		case !installed && entry.Title == "":
			return spelling.Unknown("component", string(component), slices.Concat(cat.Names(), InOrder(from)))
		case !installed:
			return fmt.Errorf("there is no %s to start from: the cluster does not run it", title)
		case current == target:
		case current.IsZero():
			return fmt.Errorf("the running version of %s cannot be read, so there is no start for its route", title)
		case target.IsZero():
			return fmt.Errorf("the target of %s is empty", title)
		case !known && len(entry.Releases) > 0:
			lines := entry.Lines()
			return fmt.Errorf("the catalog does not know %s %s, only %s to %s: check the version, or describe it in a catalog overlay (catalogFile)",
				title, target.Line(), lines[0], lines[len(lines)-1])
		}
	}
	return nil
}

// InOrder lists components as one update runs them: Talos, Cilium, add-ons, Kubernetes.
func InOrder(state compat.State) []cluster.Component {
	rank := map[cluster.Component]int{cluster.Talos: -2, cluster.Cilium: -1, cluster.Kubernetes: 1}
	return slices.SortedFunc(maps.Keys(state), func(a, b cluster.Component) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a, b))
	})
}

type planner struct {
	cat      *catalog.Catalog
	from, to compat.State
	// stages are the versions that Kubernetes goes through, beginning with the one that runs.
	stages []version.Version
}

// layOutKubernetes goes to the target or, without one, as far as the catalog does, of which lastStage may take a part.
func (p *planner) layOutKubernetes() error {
	current := p.from[cluster.Kubernetes]
	p.stages = []version.Version{current}
	target, wanted := p.to[cluster.Kubernetes]
	if !wanted {
		target = Newest(p.cat, p.from)[cluster.Kubernetes]
	}
	if current.IsZero() || current == target {
		return nil
	}
	alone := planner{cat: p.cat, from: compat.State{cluster.Kubernetes: current}, to: compat.State{cluster.Kubernetes: target}}
	f := alone.fit(cluster.Kubernetes, p.stages)
	end := f.end(0)
	if end == nil && wanted {
		return f.obstacle(0)
	}
	for _, move := range end.moves() {
		p.stages = append(p.stages, move.to)
	}
	return nil
}

// lastStage is where Kubernetes ends: at its target, or else at the first stage that saves all the waivers it can.
func (p *planner) lastStage(fits []*fit) (int, error) {
	first := 0
	if _, wanted := p.to[cluster.Kubernetes]; wanted {
		first = len(p.stages) - 1
	}
	best, fewest, obstacle := -1, 0, error(nil)
	for stage := first; stage < len(p.stages); stage++ {
		waivers, possible := 0, true
		for _, f := range fits {
			end := f.end(stage)
			if end == nil {
				possible, obstacle = false, cmp.Or(obstacle, f.obstacle(stage))
				break
			}
			waivers += end.cost.waivers
		}
		if possible && (best < 0 || waivers < fewest) {
			best, fewest = stage, waivers
		}
	}
	if best < 0 {
		return 0, obstacle
	}
	return best, nil
}

// assemble interleaves the fits, and judges each hop once more with every component in view.
func (p *planner) assemble(fits []*fit, last int) Route {
	var route Route
	state := maps.Clone(p.from)
	add := func(component cluster.Component, to version.Version, why string) {
		step := Step{Component: component, Title: p.cat.Title(component), From: state[component], To: to, Why: why}
		release, known := p.cat.Components[component].Releases[to.Line()]
		step.AnyPatch = known && release.Newest.IsZero() && to != p.to[component]
		for _, finding := range compat.Evaluate(p.cat, compat.Hop{Component: component, Target: to, State: state}) {
			if finding.Level == guard.Warn {
				step.Warnings = append(step.Warnings, finding)
			} else {
				step.Waivers = append(step.Waivers, finding)
			}
		}
		route, state[component] = append(route, step), to
	}
	for stage := range last + 1 {
		if stage > 0 {
			add(cluster.Kubernetes, p.stages[stage], p.whyKubernetes(stage, last))
		}
		for _, f := range fits {
			moves := f.end(last).moves()
			for i, move := range moves {
				if move.stage == stage {
					add(f.component, move.to, f.why(moves[i:], last))
				}
			}
		}
	}
	return route
}

// Unwaived is the part of a route that can be made with no waiver. A component stays where its next hop would need
// one, and the others go on as far as that allows.
func (r Route) Unwaived(cat *catalog.Catalog, from, to compat.State) Route {
	var free Route
	state := maps.Clone(from)
	for _, step := range r {
		findings := compat.Evaluate(cat, compat.Hop{Component: step.Component, Target: step.To, State: state})
		if state[step.Component] == step.From && !slices.ContainsFunc(findings, func(o guard.Finding) bool { return o.Level != guard.Warn }) {
			step.Waivers = nil
			free, state[step.Component] = append(free, step), step.To
		}
	}
	// Planned anew, it spares the hops that only made way for those that were dropped.
	maps.DeleteFunc(state, func(component cluster.Component, _ version.Version) bool { return to[component].IsZero() })
	if shorter, err := Plan(cat, from, state); err == nil && !shorter.NeedsWaivers() {
		return shorter
	}
	return free
}

// NeedsWaivers reports whether any hop will meet a block.
func (r Route) NeedsWaivers() bool {
	return slices.ContainsFunc(r, func(step Step) bool { return len(step.Waivers) > 0 })
}

// End is where the route leaves each component that it moves.
func (r Route) End() compat.State {
	end := compat.State{}
	for _, step := range r {
		end[step.Component] = step.To
	}
	return end
}

// Moves reports whether any hop is the component's.
func (r Route) Moves(component cluster.Component) bool {
	return slices.ContainsFunc(r, func(step Step) bool { return step.Component == component })
}

// Assign marks the hops that are someone else's to make, such as "Flux". Between two Kubernetes hops the order of
// components is free, so those go last, and hop gets as far as it can before it has to wait.
func (r Route) Assign(owners map[cluster.Component]string) {
	for i, step := range r {
		r[i].Owner = owners[step.Component]
		mayPass := func(before Step) bool {
			return before.Owner != "" && before.Component != cluster.Kubernetes && step.Component != cluster.Kubernetes
		}
		for at := i; at > 0 && r[at].Owner == "" && mayPass(r[at-1]); at-- {
			r[at-1], r[at] = r[at], r[at-1]
		}
	}
}
