package fake

import (
	"slices"
	"time"
)

// Fault is something that goes wrong until Heal.
type Fault string

// The faults of one node. A node has one at a time.
const (
	PullFails          Fault = "pull fails"
	DrainFails         Fault = "drain fails"
	InstallRefused     Fault = "install is refused"
	RebootUnanswered   Fault = "reboot gets no answer"
	SlowBoot           Fault = "boot is slow"
	NeverReturns       Fault = "never returns from a reboot"
	FallsBack          Fault = "falls back to the old Talos"
	NotReadyOnNewTalos Fault = "not Ready on a new Talos"
	// RollbackFails is NotReadyOnNewTalos on a node that also refuses the rollback.
	RollbackFails    Fault = "rollback fails"
	KubeletCrashes   Fault = "a new kubelet crashes"
	APIServerCrashes Fault = "a new API server crashes"
	EtcdStops        Fault = "etcd stops"
	PoweredOff       Fault = "powered off"
)

// The faults that only a package hop meets. There, InstallRefused is a package that fails, and PullFails a download.
const (
	MirrorAhead    Fault = "its mirror is ahead"
	LockHeld       Fault = "dpkg's lock is held"
	BreaksNextBoot Fault = "a new libc breaks its next boot"
)

// The faults of the cluster as a whole.
const (
	BackupFails Fault = "backup fails"
	SlowBackup  Fault = "backup is slow"
	// HookFails and SlowHook are of the hook at one moment.
	HookFails Fault = "hook fails"
	SlowHook  Fault = "hook is slow"
	// WorkloadBreaks leaves a Deployment without its pod from the next change on.
	WorkloadBreaks Fault = "a workload breaks"
	ChartFails     Fault = "a new chart does not come up"
	// SlowOwner applies the chart long after hop has stopped waiting. DeafOwner is never told to.
	SlowOwner Fault = "the chart's owner is slow"
	DeafOwner Fault = "the chart's owner is not told"
)

// SlowTime is how long a slow backup or hook takes.
const SlowTime = 40 * time.Second

// NodeFaults and ClusterFaults list them all, but for those of a package hop.
var (
	NodeFaults = []Fault{
		NotReadyOnNewTalos, KubeletCrashes, APIServerCrashes, InstallRefused, FallsBack, DrainFails, PullFails, RebootUnanswered, SlowBoot,
		NeverReturns, RollbackFails, EtcdStops, PoweredOff,
	}
	ClusterFaults = []Fault{BackupFails, SlowBackup, HookFails, SlowHook, WorkloadBreaks, ChartFails, SlowOwner, DeafOwner}
)

// Break gives a fault to a node by its name, to the hook of a moment, or else to the cluster.
func (c *Cluster) Break(fault Fault, subject string) {
	defer c.lock()()
	c.stored.stale()
	if slices.Contains(ClusterFaults, fault) {
		if c.faults[fault] = subject; fault == ChartFails {
			c.chart.good = c.chart.version
		}
		return
	}
	n := c.node(subject)
	if n.fault != "" {
		return
	}
	n.fault, n.goodTalos = fault, n.talos
	for _, running := range n.components {
		running.good = running.spec
	}
	n.up = n.up && fault != PoweredOff
	c.tellMember(n)
}

func (c *Cluster) has(fault Fault) bool {
	_, broken := c.faults[fault]
	return broken
}

// Heal ends every fault, and waits until the cluster has settled.
func (c *Cluster) Heal() {
	time.Sleep(slowOwnerTime + time.Second)
	defer c.lock()()
	clear(c.faults)
	c.stored.workloadBroken = false
	for _, n := range c.nodes {
		if n.fault == MirrorAhead {
			c.upstream["curl"]++
		}
		n.fault = ""
		c.boot(n)
		c.tellMember(n)
	}
	c.stored.stale()
}
