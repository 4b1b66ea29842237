package explore_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/fake"
)

// TestMaintenance plays `hop reboot` between Talos hops, or between the package hops of a kubeadm cluster.
func TestMaintenance(t *testing.T) {
	explore(t, 4, func(draws *rapid.T) func() *play { return drawMaintenance(draws).play })
}

var maintenanceFaults = []fake.Fault{
	fake.InstallRefused, fake.MirrorAhead, fake.LockHeld, fake.BreaksNextBoot, fake.InstallRefused, fake.MirrorAhead, fake.NeverReturns, fake.SlowBoot,
	fake.RebootUnanswered, fake.DrainFails, fake.PullFails, fake.EtcdStops, fake.PoweredOff, fake.HookFails, fake.SlowHook, fake.SlowBackup, fake.WorkloadBreaks,
}

func drawMaintenance(t *rapid.T) scenario {
	s := drawScenario(t)
	s.shape.ControlPlanes, s.shape.Kubeadm, s.maintenance = min(s.shape.ControlPlanes, 3), !oneIn(t, 3, "Talos"), true
	s.onlyIfNeeded = oneIn(t, 2, "only if needed")
	for i := range s.actions {
		a := &s.actions[i]
		if a.Component = cluster.Talos; s.shape.Kubeadm {
			a.Component, a.Publish = cluster.OSPackages, pick(t, "publish", fake.PackageNames, nil, fake.PackageNames[:1], fake.PackageNames)
		}
		if a.Fault != "" && s.shape.Kubeadm {
			a.Fault = pick(t, "fault", maintenanceFaults...)
		}
		switch {
		case a.Verb == tryMinor || a.Verb == endTrial || oneIn(t, map[bool]int{true: 6, false: 2}[s.shape.Kubeadm], "reboot"):
			a.Verb, a.Nodes, a.Around = reboot, pick(t, "nodes", 0, 0, 0, 1, 2, 3, 12), pick(t, "around", "", "", fake.PowerCycles, fake.DoesNothing, fake.PowerCycles, fake.Exits)
		case i == 0:
			a.Verb = upgrade
		}
		if a.Mishap != "" && a.AtHook == "" {
			// These hops have more events for each node.
			a.AtEvent *= pick(t, "later", 1, 1, 2)
		}
	}
	return s
}

// rebootsOf names the nodes whose bits an action has set. With none, it is the reboot of all.
func (p *play) rebootsOf(a action) *fake.Reboots {
	command := &fake.Reboots{Around: a.Around}
	for i, node := range p.cluster.State().Nodes {
		if a.Nodes&(1<<i) != 0 {
			command.Nodes = append(command.Nodes, node.Name)
		}
	}
	return command
}

// rebootNamed is the command that goes on with the reboot which hop has named.
func rebootNamed(name string) *fake.Reboots {
	if name == "all" {
		return &fake.Reboots{}
	}
	return &fake.Reboots{Nodes: strings.Split(name, "+")}
}

// upkeep is what the model knows of reboots and packages.
type upkeep struct {
	// rebooted holds the nodes that each hop has rebooted. A label is one hop for good, and `hop reboot` until it ends.
	rebooted map[cluster.Component]map[version.Version][]string
	// canary is the first host that got each label, as it was then.
	canary    map[version.Version]fake.NodeState
	installed map[labelOn]fake.Packages
	// differ is true once the operator has waived that hosts get the same versions.
	differ bool
	// leftOut holds each node that the rollout of any run has left out.
	leftOut map[string]bool
}

type labelOn struct {
	label version.Version
	node  string
}

func newUpkeep() upkeep {
	return upkeep{
		rebooted: map[cluster.Component]map[version.Version][]string{cluster.Reboots: {}, cluster.OSPackages: {}},
		canary:   map[version.Version]fake.NodeState{}, installed: map[labelOn]fake.Packages{}, leftOut: map[string]bool{},
	}
}

// checkUpkeep holds an event of `hop reboot`, or of a package hop, to the rules that only those have.
func (m *model) checkUpkeep(r *runModel, h *hop, e fake.Event) {
	if e.Moment == policy.AfterHop && !e.Fails && e.Component == cluster.Reboots {
		clear(m.rebooted[e.Component])
	}
	if e.Node == "" || m.rebooted[e.Component] == nil {
		return
	}
	nodes := e.State().Nodes
	node := nodes[slices.IndexFunc(nodes, func(n fake.NodeState) bool { return n.Name == e.Node })]
	if e.Kind == fake.Change || e.Kind == fake.Reboot || e.Kind == fake.Command {
		nowhereToGo := !slices.ContainsFunc(nodes, func(n fake.NodeState) bool { return n.Name != e.Node && !r.unready[n.Name] })
		if !node.Cordoned && r.Stack.Rollout.Drain != policy.DrainNone && !r.unready[e.Node] && !nowhereToGo {
			m.failLocked("drain", "%s, which is not drained", e)
		}
		if e.Component == cluster.OSPackages && slices.Contains(node.Labels, h.to) {
			m.failLocked("once", "%s, which has finished that label", e)
		}
	}
	switch e.Kind {
	case fake.Reboot:
		if slices.Contains(m.rebooted[e.Component][h.to], e.Node) {
			m.failLocked("once", "%s, for the second time in one hop", e)
		}
		if m.rebooted[e.Component][h.to] = append(m.rebooted[e.Component][h.to], e.Node); e.Component == cluster.Reboots && node.NextBoot != node.Talos {
			m.failLocked("next boot", "%s, into a Talos that another hop has installed", e)
		}
		if node.Upgrading || node.HalfInstalled && (e.Component == cluster.OSPackages || m.hops[cluster.OSPackages].unfinished()) {
			m.failLocked("next boot", "%s, where dpkg has not finished", e)
		}
	case fake.Change:
		all := maps.Clone(e.Installs)
		maps.Copy(all, m.installed[labelOn{e.To, e.Node}])
		m.installed[labelOn{e.To, e.Node}] = all
	case fake.Label:
		m.checkVersions(e, node)
	}
}

// checkVersions goes by what apt has installed for the label, since a host may have newer packages from another one.
func (m *model) checkVersions(e fake.Event, node fake.NodeState) {
	if node.HalfInstalled || node.Packages["kubelet"] != 1 {
		m.failLocked("versions", "%s, where dpkg has not finished or the kubelet has moved: %v", e, node.Packages)
	}
	canary, known := m.canary[e.To]
	if !known {
		m.canary[e.To] = node
		return
	}
	for name, want := range canary.Packages {
		lacks := node.Packages[name] < m.installed[labelOn{e.To, canary.Name}][name]
		if !m.differ && (lacks || m.installed[labelOn{e.To, e.Node}][name] > want) {
			m.failLocked("versions", "%s, with %s %d where the canary has %d", e, name, node.Packages[name], want)
		}
	}
}

// checkMaintained is for a stack whose update has succeeded, with hop idle.
func (m *model) checkMaintained(stack *fake.Stack) {
	for _, node := range m.cluster.State().Nodes {
		if node.Cordoned && !m.leftOut[node.Name] {
			m.fail("advice", "hop is idle, and %s is cordoned", node.Name)
		}
		if want, managed := stack.Versions[cluster.OSPackages]; managed && covers(stack, node.Name) && !slices.Contains(node.Labels, want) {
			m.fail("advice", "hop is idle, and %s has not finished the label", node.Name)
		}
	}
}
