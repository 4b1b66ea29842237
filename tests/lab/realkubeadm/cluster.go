// Package realkubeadm runs the lab's kubeadm nodes: Debian with systemd, sshd and containerd, in containers on a bridge
// that leads nowhere. Package supply builds what they install, and package rig keeps them from the host.
package realkubeadm

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes"

	"github.com/hop-cluster/hop/tests/lab/realkubeadm/supply"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// Cluster is the kubeadm nodes of one scenario.
type Cluster struct {
	*rig.Rig
	// Kubeconfig is the first control plane's admin.conf.
	Kubeconfig []byte
	// SSHConfig is the path of a file for ssh -F, which has a Host for each node.
	SSHConfig string

	scenario              *scenario.Scenario
	dir                   string
	store                 *supply.Store
	nodes                 []*Node
	own                   repository
	token, certificateKey string
	etcdFiles             map[string][]byte
	kube                  kubernetes.Interface
}

// Needs is what kubeadm nodes need of the host.
func Needs() rig.Needs {
	return rig.Needs{
		Programs: map[string]string{"ssh-keygen": "openssh-client", "dpkg-deb": "dpkg"},
		Fetch: func(ctx context.Context) error {
			_, err := supply.Open(ctx)
			return err
		},
	}
}

// Start installs a scenario's cluster with its files in dir, and returns when all nodes are ready.
func Start(ctx context.Context, s *scenario.Scenario, dir string) (c *Cluster, err error) {
	secret := strings.ToLower(rand.Text())
	c = &Cluster{
		SSHConfig: filepath.Join(dir, SSHConfigFile), scenario: s, dir: dir,
		token: secret[:6] + "." + secret[6:22], certificateKey: fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text()))),
	}
	for i, m := range s.Machines() {
		if !slices.Contains(supply.Kubernetes(), m.Kubernetes) {
			return nil, fmt.Errorf("%s: kubeadm nodes have Kubernetes %s, not %s", m.Name, strings.Join(supply.Kubernetes(), " or "), m.Kubernetes)
		}
		c.nodes = append(c.nodes, &Node{Machine: m, Number: i + 1, cluster: c, dir: filepath.Join(dir, "nodes", m.Name)})
	}
	if c.store, err = supply.Open(ctx); err != nil {
		return nil, err
	}
	if c.Rig, err = rig.Start(s, c.store.Store); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{c.fillMirror, c.makeSSHKeys, c.issueEtcdCertificates, c.wire, c.install, c.form, c.waitReady} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Nodes returns the nodes, control planes first.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Node returns a node by its name, or nil.
func (c *Cluster) Node(name string) *Node {
	if i := slices.IndexFunc(c.nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

func (c *Cluster) controlPlanes() []*Node { return c.nodes[:c.scenario.ControlPlanes] }

func (c *Cluster) kubespray() bool { return c.scenario.Layout == scenario.Kubespray }

// etcd is Debian's old build if the scenario asks for that, and else the usual one.
func (c *Cluster) etcd(usual supply.Etcd) supply.Etcd {
	if c.scenario.OldEtcd {
		return supply.DebianEtcd
	}
	return usual
}

// onEach does something on several nodes at once.
func onEach(ctx context.Context, nodes []*Node, do func(*Node, context.Context) error) error {
	errs := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, n := range nodes {
		all.Go(func() { errs[i] = do(n, ctx) })
	}
	all.Wait()
	return errors.Join(errs...)
}
