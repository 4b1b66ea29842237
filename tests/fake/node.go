package fake

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// How long things take.
const (
	shutdownTime = time.Second
	BootTime     = 3 * time.Second
	SlowBootTime = 25 * time.Second
	restartTime  = time.Second
	podStartTime = 20 * time.Second
)

type node struct {
	name, address string
	controlPlane  bool
	cordoned      bool

	up, shuttingDown bool
	boots            int
	booted           time.Time
	// talos runs, next is the default boot entry, and previous is the other one.
	talos, next, previous version.Version
	installed             bool
	components            map[cluster.Process]*component

	member
	host
	// staged is the config for the next boot, and tried one that lasts until then.
	staged, tried []byte

	fault Fault
	// goodTalos is what the node ran when it got its fault. A fault of a new version spares that one.
	goodTalos version.Version
}

// component is one Kubernetes component on one node.
type component struct {
	spec
	good     spec
	starting bool
}

type spec struct {
	Version  version.Version
	Emulated version.Line
}

func (s spec) emulates() bool { return s.Emulated != version.Line{} }

func (s spec) behavesAs() uint64 { return uint64(cmp.Or(s.Emulated, s.Version.Line()).Minor) }

func (s spec) image(process cluster.Process) string {
	return "example.com/" + string(process) + ":" + s.Version.Tag()
}

func (s spec) args() []string {
	if !s.emulates() {
		return nil
	}
	return []string{"--emulated-version=" + s.Emulated.String()}
}

func newNode(i int, shape Shape) *node {
	n := &node{
		name: fmt.Sprint("worker-", i+1-shape.ControlPlanes), address: fmt.Sprint("192.0.2.", i+1), controlPlane: i < shape.ControlPlanes,
		up: true, talos: shape.Talos, next: shape.Talos, previous: shape.Talos, components: map[cluster.Process]*component{},
		host: host{packages: firstPackages(), pins: map[string]string{}},
	}
	processes := []cluster.Process{cluster.Kubelet}
	if n.controlPlane {
		n.name, processes = fmt.Sprint("cp-", i+1), append(processes, cluster.ControlPlaneProcesses()...)
	}
	for _, process := range processes {
		n.components[process] = &component{spec: spec{Version: shape.Kubernetes}}
	}
	return n
}

func (n *node) bootID() string { return "boot-" + strconv.Itoa(n.boots) }

func (n *node) runsEtcd() bool {
	return n.controlPlane && n.up && n.fault != EtcdStops && !n.empty && !n.outdated
}

// crashes reports whether a component cannot come up as it is now set.
func (n *node) crashes(process cluster.Process) bool {
	running := n.components[process]
	return running.spec != running.good && (n.fault == KubeletCrashes && process == cluster.Kubelet || n.fault == APIServerCrashes && process == cluster.APIServer)
}

func (n *node) serves(process cluster.Process) bool {
	return n.up && (process == cluster.Kubelet || !n.booting()) && !n.components[process].starting && !n.crashes(process)
}

func (n *node) unhealthyTalos() bool {
	return (n.fault == NotReadyOnNewTalos || n.fault == RollbackFails) && n.talos != n.goodTalos
}

func (n *node) ready() bool { return n.serves(cluster.Kubelet) && !n.unhealthyTalos() }

// breaksOn reports whether the node will fail a step that takes it to a Talos.
func (n *node) breaksOn(to version.Version) bool {
	return to != n.goodTalos && slices.Contains([]Fault{NotReadyOnNewTalos, RollbackFails, FallsBack}, n.fault)
}

func (c *Cluster) reboot(n *node) {
	c.Referee.TakenDown(n.name)
	n.shuttingDown, n.installed = true, false
	c.after(shutdownTime, func() { n.up, n.shuttingDown = false, false })
	switch n.fault {
	case NeverReturns:
	case SlowBoot:
		c.after(shutdownTime+SlowBootTime, func() { c.boot(n) })
	default:
		c.after(shutdownTime+BootTime, func() { c.boot(n) })
	}
}

func (c *Cluster) boot(n *node) {
	if n.up || n.fault == PoweredOff {
		return
	}
	if n.fault == FallsBack && n.next != n.goodTalos {
		n.next = n.talos
	}
	if n.next != n.talos {
		n.previous, n.talos = n.talos, n.next
	}
	n.up, n.installed, n.boots, n.booted = true, false, n.boots+1, time.Now()
	n.wantsReboot = false
	c.bootRestored(n)
	c.Referee.Back(n.name)
	c.tellMember(n)
}

func (c *Cluster) tellMember(n *node) {
	if n.controlPlane {
		c.Referee.Member(n.name, n.runsEtcd())
	}
}
