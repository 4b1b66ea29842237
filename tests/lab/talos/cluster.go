// Package talos simulates Talos nodes: their API, their disks and what they do when they boot.
//
// A Node is what outlives a reboot: two boot entries, META, the stored config and the pulled images.
// A boot is everything else, and serves the API. As in Talos, a call only changes the config or starts a
// sequence; the boot's control loop then brings resources, static pods and the kubelet in line. One mutex
// for each node guards both. It is never held while waiting, or while writing to the journal.
package talos

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"k8s.io/client-go/restmapper"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/apid"
	"github.com/hop-cluster/hop/tests/lab/talos/factory"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// ClusterName is the name of every lab cluster, and of its talosconfig context.
const ClusterName = "lab"

// Config is what the nodes stand on and report to.
type Config struct {
	Scenario *scenario.Scenario
	Secrets  *Secrets
	Plane    *plane.Plane
	Fleet    *kubelet.Fleet
	Journal  *journal.Journal
	Referee  *referee.Referee
}

// Cluster is the nodes of one lab.
type Cluster struct {
	Config
	factory *factory.Factory
	network *apid.Network
	nodes   []*Node

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	// applying stands for the etcd lock under which control planes create bootstrap manifests.
	applying chan struct{}
	mapper   *restmapper.DeferredDiscoveryRESTMapper

	mu sync.Mutex
	// members is the discovery service, by scenario name.
	members map[string]affiliate
	// etcdMinors has the minor that each member last ran. etcdStorage follows the lowest up, and goes down only
	// to etcdDowngrade.
	etcdMinors                 map[string]uint64
	etcdStorage, etcdDowngrade uint64
}

// Start powers the scenario's nodes on.
func Start(config Config) (*Cluster, error) {
	c := &Cluster{Config: config, members: map[string]affiliate{}, etcdMinors: map[string]uint64{}}
	var err error
	c.applying, c.mapper = make(chan struct{}, 1), newMapper(c.Plane)
	if c.factory, err = factory.New(c.Scenario.Schematics); err != nil {
		return nil, err
	}
	var hosts []apid.Host
	for _, m := range c.Scenario.Machines() {
		n, err := c.newNode(m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		serving, err := c.Secrets.serverTLS(m)
		if err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, n)
		hosts = append(hosts, apid.Host{Addresses: n.addresses(), Name: m.Name, Forwards: m.ControlPlane, TLS: serving})
	}
	if c.network, err = apid.Listen(hosts); err != nil {
		return nil, err
	}
	c.network.OnChange = func(userAgent, method string) { c.Referee.Change(c.Plane.Client(), userAgent, method) }
	c.ctx, c.stop = context.WithCancel(context.Background())
	for i, n := range c.nodes {
		n.apid = c.network.Daemons[i]
	}
	for _, n := range c.nodes {
		if err := n.boot(n.power.ctx); err != nil {
			c.Close()
			return nil, fmt.Errorf("%s: %w", n.Name(), err)
		}
	}
	return c, nil
}

// Close stops the nodes' own work and their API. The plane and the fleet are the caller's to close.
func (c *Cluster) Close() {
	c.stop()
	for _, n := range c.nodes {
		n.power.cut()
	}
	c.network.Close()
	c.tasks.Wait()
}

// Nodes returns the nodes, control planes first.
func (c *Cluster) Nodes() []*Node { return slices.Clone(c.nodes) }

// Endpoints returns the address and port of each control plane's Talos API.
func (c *Cluster) Endpoints() []string {
	var endpoints []string
	for _, n := range c.controlPlanes() {
		endpoints = append(endpoints, n.Endpoint())
	}
	return endpoints
}

// KubernetesURL is the cluster's endpoint.
func (c *Cluster) KubernetesURL() string {
	if c.Scenario.Endpoint != "" {
		return c.Plane.URL(c.Scenario.Endpoint)
	}
	return c.Plane.SharedURL()
}

func (c *Cluster) controlPlanes() []*Node { return c.nodes[:c.Scenario.ControlPlanes] }

func (c *Cluster) newNode(m scenario.Machine) (*Node, error) {
	installer, err := c.factory.Image(m)
	if err != nil {
		return nil, err
	}
	config, err := c.generateConfig(m, installer)
	if err != nil {
		return nil, err
	}
	if m.ControlPlane {
		c.etcdMinors[m.Name] = release.Minor(release.ImageVersion(config.EtcdImage()))
	}
	return newNode(c, m, addKernelArgs(installer, config), config), nil
}

func (c *Cluster) generateConfig(m scenario.Machine, installer factory.Installer) (*nodeconfig.Config, error) {
	s := c.Scenario
	in := nodeconfig.Input{
		Secrets:                 c.Secrets.bundle,
		Contract:                contract(s),
		ControlPlane:            m.ControlPlane,
		ClusterName:             ClusterName,
		Endpoint:                c.KubernetesURL(),
		APIPort:                 c.Plane.Port(),
		Kubernetes:              m.Kubernetes,
		InstallImage:            installer.Ref,
		PodCIDR:                 plane.PodCIDR,
		ServiceCIDR:             plane.ServiceCIDR,
		Flannel:                 s.Cilium == nil,
		ScheduleOnControlPlanes: s.Workers == 0,
	}
	if m.InstallImage != "" {
		in.InstallImage = m.InstallImage
	}
	if s.UnpinnedImages {
		if r := installer.Release; in.Contract >= 14 || m.Kubernetes != r.Kubernetes {
			return nil, fmt.Errorf("unpinnedImages needs a contract before v1.14, and kubernetes: %s, the default of Talos %s", r.Kubernetes, r.Tag)
		}
		in.Kubernetes = ""
	}
	raw, err := nodeconfig.Generate(in)
	if err != nil {
		return nil, fmt.Errorf("generating the machine config: %w", err)
	}
	if raw, err = nodeconfig.Patch(raw, m.ConfigPatches...); err != nil {
		return nil, fmt.Errorf("configPatches: %w", err)
	}
	config, _, err := nodeconfig.Check(raw, installer.Release)
	if err != nil {
		return nil, fmt.Errorf("the machine config, generated for contract v1.%d, is not valid on Talos %s: %w", in.Contract, m.Talos, err)
	}
	return config, nil
}

func contract(s *scenario.Scenario) uint64 {
	if s.Contract != "" {
		return release.Minor(s.Contract)
	}
	var minors []uint64
	for _, m := range s.Machines() {
		minors = append(minors, release.Minor(m.Talos))
	}
	return slices.Min(minors)
}

// Endpoint returns the address and port of the node's own Talos API.
func (n *Node) Endpoint() string {
	return netip.AddrPortFrom(n.machine.Address, n.cluster.network.Port).String()
}
