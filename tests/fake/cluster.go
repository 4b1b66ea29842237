// Package fake is a cluster in memory, for tests of the engine that run under testing/synctest.
//
// hop's own runner, lock, gates, drain, guards, and all hops but those of charts and configs run on it. What is faked is the Kubernetes
// API, the drivers, the backup store, the hooks' commands, a chart, and Pulumi's order of resources.
package fake

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

// Shape is the size of a cluster, and what it runs at first.
type Shape struct {
	ControlPlanes, Workers   int
	Talos, Kubernetes, Chart version.Version
	// Kubeadm has Debian hosts in place of Talos. Its stacks manage only OS packages.
	Kubeadm bool
	// Escorted has an owner apply the chart, once a beforeHop hook has told it to.
	Escorted bool
	// MaxUnavailable is how many nodes the referee lets a run take down at once.
	MaxUnavailable int
}

// Cluster is the machines and their API. It is safe for concurrent use.
type Cluster struct {
	Referee *referee.Referee
	// Watch, if set, hears each event while the cluster stands still. It may call no method that takes the lock.
	Watch func(Event)
	// After, if set, is called after each event, in the goroutine that caused it. It may do anything.
	After func(Event)
	// Store, if set, gets the backups of the hops. It must encrypt them.
	Store *backup.Store

	mu       sync.Mutex
	shape    Shape
	nodes    []*node
	chart    release
	leader   *node
	upstream Packages
	// voters is how many members etcd lists.
	voters int
	faults map[Fault]string
	timers []timer
	runs   int
	stored objects
}

// New starts a healthy cluster.
func New(shape Shape) *Cluster {
	c := &Cluster{shape: shape, upstream: firstPackages(), voters: shape.ControlPlanes, faults: map[Fault]string{}, chart: release{version: shape.Chart, told: shape.Chart, good: shape.Chart, ready: true}}
	var controlPlanes []string
	for i := range shape.ControlPlanes + shape.Workers {
		n := newNode(i, shape)
		if c.nodes = append(c.nodes, n); n.controlPlane {
			controlPlanes = append(controlPlanes, n.name)
		}
	}
	c.leader, c.Referee = c.nodes[0], referee.New(controlPlanes, max(shape.MaxUnavailable, 1))
	for _, n := range c.nodes {
		for process, running := range n.components {
			c.Referee.Runs(n.name, string(process), running.behavesAs())
		}
	}
	return c
}

// timer is something that the cluster will do by itself. No goroutine waits for it, so time passes for free.
type timer struct {
	at time.Time
	do func()
}

func (c *Cluster) after(d time.Duration, do func()) {
	at := time.Now().Add(d)
	i, _ := slices.BinarySearchFunc(c.timers, at, func(t timer, at time.Time) int { return cmp.Or(t.at.Compare(at), -1) })
	c.timers = slices.Insert(c.timers, i, timer{at, do})
}

// lock takes the mutex, and brings the cluster up to the present.
func (c *Cluster) lock() (unlock func()) {
	c.mu.Lock()
	for len(c.timers) > 0 && !c.timers[0].at.After(time.Now()) {
		due := c.timers[0]
		c.timers = c.timers[1:]
		due.do()
		c.stored.stale()
	}
	return c.mu.Unlock
}

func (c *Cluster) node(nameOrAddress string) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == nameOrAddress || n.address == nameOrAddress })]
}

func (c *Cluster) hasQuorum() bool {
	running := 0
	for _, n := range c.nodes {
		if n.runsEtcd() {
			running++
		}
	}
	return running > c.voters/2
}

func (c *Cluster) apiIsUp() bool {
	return c.hasQuorum() && slices.ContainsFunc(c.nodes, func(n *node) bool { return n.controlPlane && n.serves(cluster.APIServer) })
}

// Settled reports whether the cluster would stay as it is if nobody touched it.
func (c *Cluster) Settled() bool {
	defer c.lock()()
	return len(c.timers) == 0
}

// State is what is true of the cluster at one moment.
type State struct {
	Nodes   []NodeState
	Chart   version.Version
	APIIsUp bool
	Locked  bool
	// HasQuorum is etcd's, and Data is the last value that Write has stored there.
	HasQuorum bool
	Data      int
}

// NodeState is what is true of one node.
type NodeState struct {
	Name         string
	ControlPlane bool
	Up, Cordoned bool
	// Talos is what runs, and NextBoot what a reboot would start.
	Talos, NextBoot version.Version
	// Kubernetes has the binary of each component. OnTrial is true if any of them emulates an older minor.
	Kubernetes []version.Version
	OnTrial    bool
	// Ready is false too for a node on its way down.
	Ready bool
	// Labels are those of OS packages that it has finished.
	Labels                   []version.Version
	Packages                 Packages
	Upgrading, HalfInstalled bool
}

// State reads the cluster.
func (c *Cluster) State() State {
	defer c.lock()()
	return c.state()
}

func (c *Cluster) state() State {
	s := State{Chart: c.chart.version, APIIsUp: c.apiIsUp(), Locked: c.stored.lease != nil, HasQuorum: c.hasQuorum(), Data: c.stored.data}
	for _, n := range c.nodes {
		one := NodeState{Name: n.name, ControlPlane: n.controlPlane, Up: n.up, Cordoned: n.cordoned, Talos: n.talos, NextBoot: n.next}
		if one.Ready = n.ready() && !n.shuttingDown; c.shape.Kubeadm {
			one.Packages, one.Upgrading, one.HalfInstalled = maps.Clone(n.packages), n.upgrading, n.halfInstalled
		}
		for _, label := range n.labels {
			if label.Boot != n.bootID() {
				one.Labels = append(one.Labels, VersionOf(label.Name))
			}
		}
		for _, running := range n.components {
			one.Kubernetes, one.OnTrial = append(one.Kubernetes, running.Version), one.OnTrial || running.emulates()
		}
		s.Nodes = append(s.Nodes, one)
	}
	return s
}

// Versions lists each version of a component that runs, or is installed for the next boot, in rising order.
func (s State) Versions(component cluster.Component) (all []version.Version) {
	if component == Chart {
		return []version.Version{s.Chart}
	}
	for _, n := range s.Nodes {
		switch component {
		case cluster.Talos:
			all = append(all, n.Talos, n.NextBoot)
		case cluster.OSPackages:
			all = append(all, n.Labels...)
		case cluster.Kubernetes:
			all = append(all, n.Kubernetes...)
		}
	}
	slices.SortFunc(all, version.Version.Compare)
	return slices.Compact(all)
}

// OnTrial reports whether any component emulates an older minor.
func (s State) OnTrial() bool {
	return slices.ContainsFunc(s.Nodes, func(n NodeState) bool { return n.OnTrial })
}
