// Package realtalos runs the lab's real nodes: Talos built from its source, as containers or QEMU machines on a bridge
// that leads nowhere. Package image builds what they run, and package rig keeps them from the host.
package realtalos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos"
)

// Cluster is the real nodes of one scenario. A sandbox has room for one at a time.
type Cluster struct {
	*rig.Rig
	// Kubeconfig is the administrator's, as Talos issues it.
	Kubeconfig []byte

	scenario *scenario.Scenario
	secrets  *talos.Secrets
	store    *image.Store
	nodes    []*Node
	kube     kubernetes.Interface
}

// Start boots a scenario's nodes with their files in dir, and returns when all are ready.
func Start(ctx context.Context, s *scenario.Scenario, secrets *talos.Secrets, dir string) (c *Cluster, err error) {
	c = &Cluster{scenario: s, secrets: secrets}
	if c.store, err = image.Open(ctx, s.HasVM()); err != nil {
		return nil, err
	}
	for _, m := range s.Machines() {
		n := &Node{Machine: m, cluster: c, dir: filepath.Join(dir, m.Name)}
		if err := checkVersions(m); err != nil {
			return nil, err
		}
		if n.config, err = c.generateConfig(m); err != nil {
			return nil, fmt.Errorf("the machine config of %s: %w", m.Name, err)
		}
		c.nodes = append(c.nodes, n)
	}
	if c.Rig, err = rig.Start(s, c.store.Store); err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func checkVersions(m scenario.Machine) error {
	if m.Talos != image.Talos && m.Talos != image.OlderTalos {
		return fmt.Errorf("%s: real nodes have Talos %s or %s, not %s", m.Name, image.OlderTalos, image.Talos, m.Talos)
	}
	if !slices.Contains(image.Kubernetes(), m.Kubernetes) {
		return fmt.Errorf("%s: real nodes have Kubernetes %s, not %s", m.Name, strings.Join(image.Kubernetes(), " or "), m.Kubernetes)
	}
	return nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := c.fillMirror(ctx); err != nil {
		return err
	}
	for _, n := range c.nodes {
		build := c.buildContainer
		if n.VM {
			build = c.buildVM
		}
		if err := os.MkdirAll(n.dir, 0o755); err != nil {
			return err
		}
		hardware, err := build(ctx, n)
		if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		n.Power = c.NewPower(hardware, n.dir+".log")
	}
	for _, n := range c.nodes {
		n.PowerOn()
	}
	if err := c.bootstrap(ctx); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := n.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Nodes returns the nodes, control planes first.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Endpoints are the addresses of the control planes.
func (c *Cluster) Endpoints() []string {
	var addresses []string
	for _, n := range c.nodes[:c.scenario.ControlPlanes] {
		addresses = append(addresses, n.Address.String())
	}
	return addresses
}

// KubernetesURL is the cluster's endpoint.
func (c *Cluster) KubernetesURL() string {
	host := rig.Gateway
	for _, m := range c.scenario.Machines() {
		if m.Name == c.scenario.Endpoint {
			host = m.Address.String()
		}
	}
	return fmt.Sprintf("https://%s:%d", host, rig.APIPort)
}
