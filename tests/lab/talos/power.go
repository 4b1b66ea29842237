package talos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/meta"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

const renamedSuffix = "-renamed"

// power is the node's supply. Its context spans reboots, and ends when the node is switched off.
type power struct {
	// switching serialises starting and stopping the node's processes. It is taken before the node's lock.
	switching sync.Mutex

	mu     sync.Mutex
	ctx    context.Context
	cancel context.CancelFunc
}

func (p *power) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancel()
}

// restore returns the new context, or false if the power was on.
func (p *power) restore(parent context.Context) (context.Context, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		return nil, false
	}
	p.ctx, p.cancel = context.WithCancel(parent)
	return p.ctx, true
}

// PowerOff pulls the plug. The referee does not hold that against the run.
func (n *Node) PowerOff() {
	n.power.cut()
	n.power.switching.Lock()
	n.apid.Kill()
	n.mu.Lock()
	b := n.last
	n.mu.Unlock()
	b.stopServices(true)
	n.power.switching.Unlock()
	n.cluster.Referee.Back(n.Name())
	n.record(journal.Entry{Event: journal.PowerOff})
}

// PowerOn starts a node that is off, and does not wait for it.
func (n *Node) PowerOn() {
	if supply, wasOff := n.power.restore(n.cluster.ctx); wasOff {
		n.cluster.tasks.Go(func() { n.start(supply) })
	}
}

// start takes the node from its firmware to a running boot, if it can get there.
func (n *Node) start(supply context.Context) {
	if !sleep(supply, n.cluster.Scenario.Timings.Boot) {
		return
	}
	n.installStaged(supply)
	err := n.boot(supply)
	if supply.Err() != nil {
		return
	}
	if err != nil {
		n.power.cut()
		n.cluster.Referee.Object(referee.Unbootable, "%s cannot boot: %v", n.Name(), err)
	}
}

// installStaged runs the installer that a staged upgrade left in META, and boots once more. That is part of the install
// sequence, which Talos 1.14 skips for a config that has an UnattendedInstallConfig.
func (n *Node) installStaged(supply context.Context) {
	n.mu.Lock()
	if bytes.Contains(n.disk.config, []byte("kind: UnattendedInstallConfig")) {
		n.mu.Unlock()
		return
	}
	ref, staged := n.disk.meta[meta.StagedUpgradeImageRef]
	delete(n.disk.meta, meta.StagedUpgradeImageRef)
	delete(n.disk.meta, meta.StagedUpgradeInstallOptions)
	before := n.last
	n.mu.Unlock()
	if staged {
		// A failure is in the journal, and leaves the old version to boot.
		_ = before.runInstaller(supply, ref, withKernelArgs)
		sleep(supply, n.cluster.Scenario.Timings.Boot)
	}
}

// boot starts the default boot entry.
func (n *Node) boot(supply context.Context) error {
	n.power.switching.Lock()
	n.mu.Lock()
	first := n.last == nil
	b, detail, err := n.load(supply)
	n.mu.Unlock()
	n.power.switching.Unlock()
	if err != nil {
		return err
	}
	if !first {
		n.record(journal.Entry{Event: journal.Boot, Version: b.image.Release.Tag, Detail: detail})
	}

	n.power.switching.Lock()
	defer n.power.switching.Unlock()
	if supply.Err() == nil {
		b.startServices()
	}
	return nil
}

func (n *Node) load(supply context.Context) (b *boot, detail string, err error) {
	if err := supply.Err(); err != nil {
		return nil, "", err
	}
	if n.disk.wiped {
		return nil, "", errors.New("its disk was wiped")
	}
	image := n.disk.next()
	unsigned := n.machine.SecureBoot && !image.SecureBoot
	if (unsigned || n.disk.untried && n.strikes(scenario.BootFallback, image)) && n.disk.fallBack() {
		detail = "fell back from " + image.Release.Tag
		image = n.disk.next()
	}
	n.disk.untried = false
	if n.disk.etcdMoved {
		n.disk.etcdMoved = false
		check(n.EraseEtcd())
	}
	config, err := nodeconfig.Load(n.disk.config, image.Release)
	if err != nil {
		return nil, "", fmt.Errorf("its config does not load on Talos %s: %w", image.Release.Tag, err)
	}
	if err := writeFiles(config); err != nil {
		return nil, "", err
	}
	if n.last != nil {
		if err := config.CheckWindow(); err != nil && n.last.config.CheckWindow() == nil {
			n.cluster.Referee.Object(referee.Skew, "%s booted Talos %s: %v", n.Name(), image.Release.Tag, err)
		}
		if n.has(scenario.RenamedAfterBoot) && n.hostname == n.Name() {
			n.hostname += renamedSuffix
			n.kubelet = n.cluster.Fleet.Add(n.hostname)
		}
	}
	n.last = newBoot(supply, n, image, config)
	return n.last, detail, nil
}

func (n *Node) record(e journal.Entry) {
	e.Node = n.Name()
	n.cluster.Journal.Record(e)
}

// Find returns the node with a scenario name or a Kubernetes Node name, or nil.
func (c *Cluster) Find(name string) *Node {
	for _, n := range c.nodes {
		if ScenarioName(name) == n.Name() {
			return n
		}
	}
	return nil
}

// ScenarioName returns the name that the scenario has for a Kubernetes Node.
func ScenarioName(node string) string { return strings.TrimSuffix(node, renamedSuffix) }
