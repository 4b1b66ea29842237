package route_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
)

// journey draws a cluster, also one outside its windows, and targets for some of its components: mostly up.
func journey(random *rand.Rand, cat *catalog.Catalog, addons int) (from, to compat.State) {
	components := slices.DeleteFunc(cat.Names(), func(c cluster.Component) bool {
		return c == cluster.Talos || c == cluster.Kubernetes || len(cat.Components[c].Releases) == 0
	})
	random.Shuffle(len(components), func(i, j int) { components[i], components[j] = components[j], components[i] })
	from, to = compat.State{}, compat.State{}
	for _, component := range append(components[:addons], cluster.Talos, cluster.Kubernetes) {
		draw := func() version.Version {
			lines := cat.Components[component].Lines()
			line := lines[random.IntN(len(lines))]
			return version.Version{Major: line.Major, Minor: line.Minor, Patch: random.IntN(5)}
		}
		a, b := draw(), draw()
		if b.Less(a) && random.IntN(10) > 0 {
			a, b = b, a
		}
		from[component] = a
		if random.IntN(3) == 0 || component == cluster.Kubernetes && random.IntN(2) == 0 {
			to[component] = b
		}
	}
	return from, to
}

func TestEveryPlannedHopPassesTheGuardsOrNamesItsWaivers(t *testing.T) {
	cat := load(t, "")
	var hops, waived int
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		from, to := journey(random, cat, random.IntN(6))
		r, err := route.Plan(cat, from, to)
		if err != nil {
			require.ErrorContains(t, err, "no route leads there: [", "seed %d", seed)
			continue
		}
		now := maps.Clone(from)
		for _, step := range r {
			where := fmt.Sprintf("seed %d, %s", seed, step)
			require.Equal(t, now[step.Component], step.From, where)
			require.NotEmpty(t, step.Why, where)
			var met, named []guard.Finding
			hop := compat.Hop{Component: step.Component, Running: map[string]version.Version{"cp-1": step.From}, Target: step.To, State: now}
			for _, finding := range route.Evaluate(cat, hop) {
				require.NotEqual(t, guard.Refuse, finding.Level, "%s: %s", where, finding)
				require.True(t, finding.Guard != guard.KnownBad || step.To == to[step.Component], "%s: %s", where, finding)
				if finding.Level == guard.Block {
					met = append(met, finding)
				}
			}
			named = append(named, step.Waivers...)
			require.Equal(t, met, named, where)
			now[step.Component], hops, waived = step.To, hops+1, waived+len(met)
		}
		for component, target := range to {
			require.Equal(t, target, now[component], "seed %d", seed)
		}
	}
	assert.Greater(t, hops, 1000, "too few journeys have a route for this test to show anything")
	assert.Greater(t, waived, 50)
}

// The planner fits each component by itself. A search through all their combinations must find nothing better.
func TestNoRouteHasFewerWaivers(t *testing.T) {
	cat := load(t, "")
	for seed := range uint64(60) {
		from, to := journey(rand.New(rand.NewPCG(seed, 1)), cat, 1)
		r, err := route.Plan(cat, from, to)
		waivers := 0
		for _, step := range r {
			waivers += weigh(step.Waivers)
		}
		if err != nil {
			waivers = noRoute
		}
		require.Equal(t, fewestWaivers(cat, from, to, map[string]int{}), waivers, "seed %d: %v to %v\n%s", seed, from, to, r)
	}
}

const noRoute = 1 << 20

// weigh counts waivers, but for those that only acknowledge a note.
func weigh(findings []guard.Finding) (waivers int) {
	for _, finding := range findings {
		if finding.Guard != guard.ReleaseNote {
			waivers += map[guard.Level]int{guard.Block: 1, guard.Refuse: noRoute}[finding.Level]
		}
	}
	return waivers
}

func fewestWaivers(cat *catalog.Catalog, now, to compat.State, seen map[string]int) int {
	key := fmt.Sprint(now)
	if fewest, ok := seen[key]; ok {
		return fewest
	}
	fewest, arrived := noRoute, true
	for component, current := range now {
		arrived = arrived && (to[component].IsZero() || to[component] == current)
		for _, next := range nextVersions(cat.Components[component], current, to[component]) {
			if waivers := weigh(compat.Evaluate(cat, compat.Hop{Component: component, Target: next, State: now})); waivers < fewest {
				then := maps.Clone(now)
				then[component] = next
				fewest = min(fewest, waivers+fewestWaivers(cat, then, to, seen))
			}
		}
	}
	if arrived {
		fewest = 0
	}
	seen[key] = fewest
	return fewest
}

// nextVersions are those within a minor, towards the target and not past it.
func nextVersions(entry catalog.Component, current, target version.Version) []version.Version {
	return slices.DeleteFunc(append(compat.Stops(entry), target), func(v version.Version) bool {
		switch {
		case v.IsZero() || !compat.Adjacent(entry, current.Line(), v.Line()):
			return true
		case target.IsZero():
			return !current.Less(v)
		case target.Less(current):
			return !v.Less(current) || v.Less(target)
		}
		return !current.Less(v) || target.Less(v)
	})
}
