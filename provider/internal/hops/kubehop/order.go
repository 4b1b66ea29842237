package kubehop

import (
	"cmp"
	"slices"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
)

// group is what moves between two passes of the gates: one component on one node, a batch of workers' kubelets, or
// all of kube-proxy, which its DaemonSet paces.
type group struct {
	process    cluster.Process
	components []component
}

// order sorts the work so that nothing is ever newer than an API server: whatever goes down does so first, from the
// kubelets to the API servers, and whatever goes up then does so the other way round.
func (s *survey) order(order []cluster.Node, resuming bool) []group {
	work := s.pending()
	if inReach := s.inReach(); resuming {
		// A run that was cut short may have set an image without seeing it come up.
		work = append(work, s.where(func(c component) bool {
			return inReach(c) && c.at(s.target) && !c.running.Ready && (c.process != cluster.Proxy || !s.proxy.stalePin(s.target))
		})...)
	}
	names := cluster.Names(order)
	slices.SortStableFunc(work, func(a, b component) int {
		// One that is down already goes first, so that no second one is taken down beside it.
		return cmp.Or(compareBools(a.running.Ready, b.running.Ready), slices.Index(names, a.node.Name)-slices.Index(names, b.node.Name))
	})

	var down, up []group
	goingDown := s.target.Less(s.origin())
	for _, process := range cluster.Processes() {
		var falling, rising []component
		for _, c := range work {
			switch {
			case c.process != process:
			case s.target.Less(c.binary()), goingDown && c.at(s.target):
				falling = append(falling, c)
			default:
				rising = append(rising, c)
			}
		}
		if process == cluster.Proxy && len(falling) > 0 {
			falling, rising = append(falling, rising...), nil
		}
		down = append(s.batch(falling), down...)
		up = append(up, s.batch(rising)...)
	}
	return append(down, up...)
}

// batch splits the moves of one component into groups.
func (s *survey) batch(moves []component) []group {
	var groups []group
	for _, c := range moves {
		if last := len(groups) - 1; last >= 0 && s.joins(c, groups[last]) {
			groups[last].components = append(groups[last].components, c)
			continue
		}
		groups = append(groups, group{process: c.process, components: []component{c}})
	}
	return groups
}

func (s *survey) joins(c component, with group) bool {
	workers := !c.node.ControlPlane && !with.components[0].node.ControlPlane
	return c.process == cluster.Proxy || (workers && len(with.components) < s.policy.MaxUnavailable)
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
