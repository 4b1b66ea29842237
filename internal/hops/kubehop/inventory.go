package kubehop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

// parallelCalls bounds the calls that the driver makes at a time.
const parallelCalls = 64

// component is one Kubernetes component on one node.
type component struct {
	node    cluster.Node
	process cluster.Process
	running cluster.Running
	// spec is what it is meant to run. The two differ while it restarts, or when it does not come up.
	spec  cluster.Spec
	trial trial
}

func (c component) String() string { return fmt.Sprintf("%s on %s", c.process, c.node.Name) }

// seen and desired are what running and spec say.
func (c component) seen() ProcessSpec {
	return ProcessSpec{c.running.Image, c.trial.seen(c.running.Version, c.running.Args)}
}

func (c component) desired() ProcessSpec {
	return ProcessSpec{c.spec.Image, c.trial.seen(imageref.Version(c.spec.Image), c.spec.Args)}
}

// imageAt is the image that the component has now, at another version.
func (c component) imageAt(v version.Version) string { return imageref.Retag(c.spec.Image, v) }

// binary is what it was seen to run or, failing that, what it is meant to.
func (c component) binary() version.Version {
	return cmp.Or(c.running.Version, imageref.Version(c.spec.Image))
}

// version is the one that it behaves as.
func (c component) version() version.Version {
	if c.seen().Emulated != (version.Line{}) || c.running.Version.IsZero() && c.desired().Emulated != (version.Line{}) {
		return c.trial.from
	}
	return c.binary()
}

// wanted is its spec at the hop's target.
func (c component) wanted(target version.Version) ProcessSpec {
	if !c.trial.stays {
		return ProcessSpec{Image: c.imageAt(target)}
	}
	return ProcessSpec{c.imageAt(target), c.trial.emulation(c.process, target)}
}

// at reports whether it runs a version and will go on doing so. Without the driver's word, only the first can be told.
func (c component) at(v version.Version) bool {
	emulated := c.wanted(v).Emulated
	return !c.spec.Unfinished && c.running.Version == v && c.seen().Emulated == emulated && (c.spec.Image == "" || c.desired().Version() == v && c.desired().Emulated == emulated)
}

// inventory is where every component stands.
type inventory struct {
	target version.Version
	trial  trial
	traits Traits
	policy policy.Rollout
	nodes  []cluster.Node
	// components are in the order of the nodes. They include a kube-proxy that is someone else's to move.
	components []component
	proxy      proxy
}

func observe(ctx context.Context, s *session.Observation, target version.Version, trial trial) (*inventory, error) {
	nodes := slices.Clone(s.Cluster.Nodes)
	specs := make([]map[cluster.Process]cluster.Spec, len(nodes))
	var reads errgroup.Group
	reads.SetLimit(parallelCalls)
	for i := range nodes {
		if nodes[i].Unreachable != "" {
			continue
		}
		reads.Go(func() (err error) {
			if specs[i], err = driverOf(s).Specs(ctx, s, nodes[i]); err != nil {
				nodes[i].Unreachable = err.Error()
			}
			return ctx.Err()
		})
	}
	kubeProxy, err := observeProxy(ctx, s)
	if err := cmp.Or(reads.Wait(), err); err != nil {
		return nil, err
	}
	seen := newInventory(target, s.Policy.Rollout, nodes, specs, kubeProxy).under(trial)
	seen.traits = driverOf(s).Traits()
	return seen, nil
}

func newInventory(target version.Version, rollout policy.Rollout, nodes []cluster.Node, specs []map[cluster.Process]cluster.Spec, kubeProxy proxy) *inventory {
	s := &inventory{target: target, policy: rollout, nodes: nodes, proxy: kubeProxy}
	// While every pod of kube-proxy is being replaced, its DaemonSet says what is about to run.
	betweenPods := kubeProxy.scheduled && !slices.ContainsFunc(nodes, func(node cluster.Node) bool { return node.Runs[cluster.Proxy].Image != "" })
	for i, node := range nodes {
		for _, process := range cluster.Processes() {
			running, runs := node.Runs[process]
			spec, specified := specs[i][process]
			switch process {
			case cluster.Proxy:
				if spec = kubeProxy.spec; betweenPods {
					running, runs = cluster.Running{Image: spec.Image, Version: imageref.Version(spec.Image), Args: spec.Args}, true
				}
			case cluster.APIServer:
				running.Ready = running.Ready && node.API.Problem == ""
			}
			if runs || specified {
				s.components = append(s.components, component{node: node, process: process, running: running, spec: spec})
			}
		}
	}
	return s
}

func (s *inventory) under(t trial) *inventory {
	s.trial = t
	for i := range s.components {
		s.components[i].trial = t
	}
	return s
}

func (s *inventory) where(keep func(component) bool) []component {
	return slices.DeleteFunc(slices.Clone(s.components), func(c component) bool { return !keep(c) })
}

// own reports whether moving the component is hop's job at all.
func (s *inventory) own(c component) bool {
	if s.trial.stays {
		return slices.Contains(cluster.ControlPlaneProcesses(), c.process)
	}
	return c.process != cluster.Proxy || s.proxy.movable()
}

// movable reports whether this hop may move the component.
func (s *inventory) movable() func(component) bool {
	// A DaemonSet rolls on every node or on none, so kube-proxy waits for the nodes that the rollout leaves out.
	proxyMoves := s.proxy.movable() && len(s.leftBehind()) == 0
	return func(c component) bool {
		if c.process == cluster.Proxy {
			return s.own(c) && proxyMoves
		}
		return s.own(c) && s.policy.Covers(c.node)
	}
}

// leftBehind names the nodes that the rollout leaves out although they are not at the target.
func (s *inventory) leftBehind() []string {
	return nodeNames(s.where(func(c component) bool {
		// Where only kube-proxy is behind, its DaemonSet can finish the node, provided that the node is up.
		finishes := !s.own(c) || c.process == cluster.Proxy && c.node.Unreachable == "" && c.running.Ready
		return !s.policy.Covers(c.node) && !c.at(s.target) && !finishes
	}))
}

// pending lists the components that this hop has to move.
func (s *inventory) pending() []component {
	movable, stalePin := s.movable(), s.proxy.stalePin(s.target)
	return s.where(func(c component) bool {
		return movable(c) && (!c.at(s.target) || (c.process == cluster.Proxy && stalePin))
	})
}

// origin is the version that the hop leaves: the oldest below the target or, on the way down, the newest above it.
func (s *inventory) origin() version.Version {
	pending := s.pending()
	if lowest := version.Lowest(versionsOf(pending)...); !lowest.IsZero() && lowest.Less(s.target) {
		return lowest
	}
	newest := s.target
	for _, c := range pending {
		if newest.Less(c.binary()) {
			newest = c.binary()
		}
	}
	return newest
}

// apiServerLine is the oldest minor that an API server runs, or the target's when none was seen.
func (s *inventory) apiServerLine() version.Line {
	servers := s.where(func(c component) bool { return c.process == cluster.APIServer })
	return cmp.Or(version.Lowest(versionsOf(servers)...), s.target).Line()
}

func (s *inventory) status() plan.Status {
	status := plan.Status{Nodes: map[string]string{}}
	for name, components := range byNode(s.where(func(c component) bool { return c.process != cluster.Proxy || s.proxy.movable() })) {
		status.Nodes[name] = describe(components)
		for _, c := range components {
			status.Current = version.Lowest(status.Current, c.running.Version)
			if as := c.seen().Emulated; as != (version.Line{}) {
				status.Emulated = as.String()
			}
		}
	}
	pending := s.pending()
	onNode := byNode(pending)
	for _, name := range nodeNames(pending) {
		status.Pending = append(status.Pending, name+" "+s.describePending(onNode[name]))
	}
	if status.LeftOut = s.leftBehind(); len(status.LeftOut) > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("The rollout leaves out %s. kube-proxy and the bootstrap manifests wait until every node is at %s.",
			strings.Join(status.LeftOut, ", "), s.target.Tag()))
	}
	if s.trial.stays && len(pending) == 0 {
		status.Notes = append(status.Notes, s.trial.notice(s.target))
	}
	if lagging := s.where(func(c component) bool { return !s.own(c) && !c.at(s.target) }); len(lagging) > 0 && !s.trial.stays {
		status.Notes = append(status.Notes, fmt.Sprintf("kube-proxy stays at %s, because %s. Move it to %s there.",
			lagging[0].version().Tag(), s.proxy.kept, s.target.Tag()))
	}
	return status
}

func (s *inventory) describePending(components []component) string {
	if slices.ContainsFunc(components, func(c component) bool {
		return c.running.Version != s.target || c.seen().Emulated != c.wanted(s.target).Emulated
	}) {
		return "runs " + describe(components)
	}
	if components[0].spec.Unfinished {
		return fmt.Sprintf("has an unfinished upgrade of %s", components[0].process)
	}
	return fmt.Sprintf("has a config that names another version of %s", components[0].process)
}

// describe says what one node's components run: a version, or a list where they differ or are only some of them.
func describe(components []component) string {
	var parts []string
	alike := slices.ContainsFunc(components, func(c component) bool { return c.process == cluster.Kubelet })
	for _, c := range components {
		alike = alike && c.running.Version == components[0].running.Version && !c.running.Version.IsZero()
		parts = append(parts, fmt.Sprintf("%s %s", c.process, cmp.Or(spell(c.running.Version, c.seen().Emulated), "(not seen)")))
	}
	if alike {
		return components[0].running.Version.Tag()
	}
	return strings.Join(parts, ", ")
}

func versionsOf(components []component) []version.Version {
	var known []version.Version
	for _, c := range components {
		if v := c.version(); !v.IsZero() {
			known = append(known, v)
		}
	}
	return known
}

func byNode(components []component) map[string][]component {
	onNode := map[string][]component{}
	for _, c := range components {
		onNode[c.node.Name] = append(onNode[c.node.Name], c)
	}
	return onNode
}

// nodesOf lists each node once, where it first appears.
func nodesOf(components []component) []cluster.Node {
	var nodes []cluster.Node
	seen := map[string]bool{}
	for _, c := range components {
		if !seen[c.node.Name] {
			seen[c.node.Name] = true
			nodes = append(nodes, c.node)
		}
	}
	return nodes
}

func nodeNames(components []component) []string { return cluster.Names(nodesOf(components)) }
