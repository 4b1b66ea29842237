package talos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/apid"
	"github.com/hop-cluster/hop/tests/lab/talos/factory"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// Node is one simulated machine.
type Node struct {
	cluster *Cluster
	machine scenario.Machine
	apid    *apid.Daemon
	power   power

	mu       sync.Mutex
	hostname string
	kubelet  *kubelet.Kubelet
	disk     disk
	files    map[string]*string
	faults   map[scenario.Fault]baseline
	// last is the current boot or, while the node is down, the one before.
	last *boot
}

// baseline is what a node ran when a fault was set. Faults that follow an upgrade spare it.
type baseline struct {
	talos, schematic string
	images           map[string]string
}

// State is what a test can know about a node without asking its API. While the node is down, it
// describes the last boot.
type State struct {
	Up, Ready bool
	// Hostname is also the name of the Kubernetes Node.
	Hostname string
	BootID   string
	// Version, Image, Schematic and Extensions describe the Talos that runs.
	Version, Image, Schematic string
	Extensions                []string
	// NextVersion is the Talos that a reboot would start. It differs after an install.
	NextVersion string
	// Config is the active machine config, and StoredConfig the one for the next boot.
	Config, StoredConfig []byte
	// InstallImage is the installer that the active config names.
	InstallImage string
	// Kubernetes maps the kubelet, and a control plane's static pods, to the version in the active config.
	Kubernetes map[string]string
}

func newNode(c *Cluster, m scenario.Machine, installer factory.Installer, config *nodeconfig.Config) *Node {
	n := &Node{
		cluster:  c,
		machine:  m,
		hostname: m.Name,
		kubelet:  c.Fleet.Add(m.Name),
		disk:     disk{entries: [2]*factory.Installer{&installer}, config: config.Raw, meta: map[uint8]string{}, images: imageStore{}},
		files:    maps.Clone(m.Files),
		faults:   map[scenario.Fault]baseline{},
	}
	n.power.ctx, n.power.cancel = context.WithCancel(context.Background())
	for _, component := range config.Components() {
		n.disk.images.add(namespaceOf(component), config.Image(component))
	}
	for _, fault := range m.Faults {
		n.faults[fault] = baselineOf(installer, config)
	}
	return n
}

// Name is the node's name in the scenario.
func (n *Node) Name() string { return n.machine.Name }

// Address is the node's IPv4 address, as the "node" metadata takes it.
func (n *Node) Address() string { return n.machine.Address.String() }

// ControlPlane reports whether the node is one.
func (n *Node) ControlPlane() bool { return n.machine.ControlPlane }

func (n *Node) addresses() []netip.Addr {
	if n.machine.Address6.IsValid() {
		return []netip.Addr{n.machine.Address, n.machine.Address6}
	}
	return []netip.Addr{n.machine.Address}
}

// State returns the node's state now.
func (n *Node) State() State {
	n.mu.Lock()
	defer n.mu.Unlock()
	b := n.last
	s := State{
		Up:           b.ctx.Err() == nil,
		Ready:        b.ctx.Err() == nil && b.isReady() && b.converged == b.config,
		Hostname:     n.hostname,
		BootID:       b.id,
		Version:      b.image.Release.Tag,
		Image:        b.image.Ref,
		Schematic:    b.image.Schematic,
		Extensions:   slices.Clone(b.image.Extensions),
		NextVersion:  n.disk.next().Release.Tag,
		Config:       slices.Clone(b.config.Raw),
		StoredConfig: slices.Clone(n.disk.config),
		InstallImage: b.config.Machine().Install().Image(),
		Kubernetes:   map[string]string{},
	}
	for _, component := range b.config.Components() {
		s.Kubernetes[component] = release.ImageVersion(b.config.Image(component))
	}
	return s
}

// WaitReady waits until the node has acted on its config, and Talos reports it as running and ready.
func (n *Node) WaitReady(ctx context.Context) error {
	for !n.State().Ready {
		if !sleep(ctx, 20*time.Millisecond) {
			n.mu.Lock()
			defer n.mu.Unlock()
			return fmt.Errorf("waiting for %s (up: %t, unmet: %v): %w", n.Name(), n.last.ctx.Err() == nil, n.last.unmet(), ctx.Err())
		}
	}
	return nil
}

// SetFile sets what the Read call returns for a path.
func (n *Node) SetFile(path, content string) { n.setFile(path, &content) }

// RemoveFile makes a path, built in or not, unreadable.
func (n *Node) RemoveFile(path string) { n.setFile(path, nil) }

func (n *Node) setFile(path string, content *string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.files[path] = content
}

// SetFaults replaces the node's faults; with none it heals the node, but does not power it on.
func (n *Node) SetFaults(faults ...scenario.Fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.faults, func(fault scenario.Fault, _ baseline) bool { return !slices.Contains(faults, fault) })
	for _, fault := range faults {
		if !n.has(fault) {
			n.faults[fault] = baselineOf(n.last.image, n.last.config)
		}
	}
	n.faultConnections()
	n.last.wake()
}

// PatchConfig changes the active and the stored config behind the run's back: the journal gets no entry.
func (n *Node) PatchConfig(patches ...string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	b := n.last
	if b.ctx.Err() != nil {
		return errors.New(n.Name() + " is down")
	}
	raw, err := nodeconfig.Patch(b.config.Raw, patches...)
	if err != nil {
		return err
	}
	config, _, err := nodeconfig.Check(raw, b.image.Release)
	if err != nil {
		return err
	}
	b.store(raw)
	b.activate(config)
	return nil
}

func (n *Node) faultConnections() {
	// The host's connections to any loopback address come from this one.
	fresh, open := n.last.config.Admits(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	n.apid.SetRefusing(!fresh)
	// A real node drops the packets and resets nothing, so an open call waits.
	n.apid.SetStalled(!open || n.has(scenario.ConnectionsStall))
	n.apid.SetDropping(n.has(scenario.ConnectionsDrop))
}

// has needs the lock; faulty takes it.
func (n *Node) has(fault scenario.Fault) bool {
	_, set := n.faults[fault]
	return set
}

func (n *Node) faulty(fault scenario.Fault) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.has(fault)
}

// strikes reports whether a fault that follows an upgrade applies to an image.
func (n *Node) strikes(fault scenario.Fault, image factory.Installer) bool {
	before, set := n.faults[fault]
	return set && (before.talos != image.Release.Tag || before.schematic != image.Schematic)
}

func baselineOf(image factory.Installer, config *nodeconfig.Config) baseline {
	b := baseline{talos: image.Release.Tag, schematic: image.Schematic, images: map[string]string{}}
	for _, component := range config.Components() {
		b.images[component] = config.Image(component)
	}
	return b
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
