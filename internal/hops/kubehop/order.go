package kubehop

import (
	"cmp"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// group is what moves between two passes of the gates: some of one control plane's components, a batch of workers' kubelets,
// or all of kube-proxy, which its DaemonSet paces.
type group []component

// processes names each kind of component in the group once.
func (g group) processes() (processes []cluster.Process) {
	for _, c := range g {
		processes = append(processes, c.process)
	}
	return slices.Compact(processes)
}

func (g group) has(process cluster.Process) bool { return slices.Contains(g.processes(), process) }

// order sorts the work so that nothing is ever a minor ahead of an API server: whatever goes down does so first, from
// the kubelets to the control planes, and whatever goes up then does so the other way round.
func (s *inventory) order(order []cluster.Node, resuming bool) []group {
	work := s.pending()
	if movable := s.movable(); resuming {
		// A run that was cut short may have set an image without seeing it come up.
		// What moved with an API server must be able to go back with it.
		unready := func(c component) bool {
			withServer := slices.Contains(cluster.ControlPlaneProcesses(), c.process) || c.process == cluster.Kubelet && s.kubeletsGoWithPods()
			return !c.running.Ready || withServer && slices.ContainsFunc(s.components, func(server component) bool {
				return server.process == cluster.APIServer && server.node.Name == c.node.Name && server.at(s.target) && !server.running.Ready
			})
		}
		work = append(work, s.where(func(c component) bool {
			return movable(c) && c.at(s.target) && unready(c) && (c.process != cluster.Proxy || !s.proxy.stalePin(s.target))
		})...)
	}
	names := cluster.Names(order)
	serverDown := func(c component) bool { return c.process == cluster.APIServer && !c.running.Ready }
	slices.SortStableFunc(work, func(a, b component) int {
		// One that is down already goes first, so that no second one is taken down beside it.
		return cmp.Or(compareBools(serverDown(b), serverDown(a)), compareBools(b.spec.Unfinished, a.spec.Unfinished), compareBools(a.running.Ready, b.running.Ready),
			slices.Index(names, a.node.Name)-slices.Index(names, b.node.Name))
	})

	goingDown := s.target.Less(s.origin())
	split := func(processes ...cluster.Process) (falling, rising []component) {
		for _, c := range work {
			switch {
			case !slices.Contains(processes, c.process):
			case c.version().Line().Less(c.wanted(s.target).behavesAs()):
				// The end of a trial is a step up, even to an older patch.
				rising = append(rising, c)
			case s.target.Less(c.binary()), goingDown && c.at(s.target):
				falling = append(falling, c)
			default:
				rising = append(rising, c)
			}
		}
		return falling, rising
	}
	podsDown, podsUp := split(cluster.ControlPlaneProcesses()...)
	kubeletsDown, kubeletsUp := split(cluster.Kubelet)
	proxiesDown, proxiesUp := split(cluster.Proxy)
	if controlPlanes := nodeNames(podsUp); s.kubeletsGoWithPods() {
		along := func(c component) bool { return slices.Contains(controlPlanes, c.node.Name) }
		podsUp = append(podsUp, slices.DeleteFunc(slices.Clone(kubeletsUp), func(c component) bool { return !along(c) })...)
		kubeletsUp = slices.DeleteFunc(kubeletsUp, along)
	}
	if len(proxiesDown) > 0 {
		proxiesDown, proxiesUp = append(proxiesDown, proxiesUp...), nil
	}
	return slices.DeleteFunc(slices.Concat(
		s.kubeletGroups(kubeletsDown), []group{proxiesDown}, s.podGroups(podsDown),
		s.podGroups(podsUp), []group{proxiesUp}, s.kubeletGroups(kubeletsUp),
	), func(g group) bool { return len(g) == 0 })
}

func (s *inventory) kubeletsGoWithPods() bool {
	// Between its old API server and its new one, a lone control plane can confirm no lock for another change.
	lone := len(s.where(func(c component) bool { return c.process == cluster.APIServer })) == 1 && len(s.serversBehind()) == 1
	return s.traits.KubeletWithPods && !lone && !s.policy.DrainKubelets
}

// serversBehind are the API servers that have yet to go up a minor.
func (s *inventory) serversBehind() []component {
	return s.where(func(c component) bool {
		return c.process == cluster.APIServer && c.version().Line().Less(c.wanted(s.target).behavesAs())
	})
}

// podGroups moves a control plane's components together, since a new scheduler may restart the API server anyway.
// While another API server is a minor behind, only the API server can go, and the others follow later.
func (s *inventory) podGroups(moves []component) []group {
	var now, later []group
	behind := s.serversBehind()
	onNode := byNode(moves)
	for _, name := range nodeNames(moves) {
		pods := group(slices.SortedFunc(slices.Values(onNode[name]), func(a, b component) int {
			return slices.Index(cluster.Processes(), a.process) - slices.Index(cluster.Processes(), b.process)
		}))
		servers := 0
		if pods.has(cluster.APIServer) {
			servers, behind = 1, slices.DeleteFunc(behind, func(c component) bool { return c.node.Name == name })
		}
		if len(behind) == 0 || s.traits.PodsTogether {
			now = append(now, pods)
		} else {
			now, later = append(now, pods[:servers]), append(later, pods[servers:])
		}
	}
	return append(now, later...)
}

func (s *inventory) kubeletGroups(moves []component) (groups []group) {
	for _, c := range moves {
		last := len(groups) - 1
		if last >= 0 && !c.node.ControlPlane && !groups[last][0].node.ControlPlane && len(groups[last]) < s.policy.MaxUnavailable {
			groups[last] = append(groups[last], c)
		} else {
			groups = append(groups, group{c})
		}
	}
	return groups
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
