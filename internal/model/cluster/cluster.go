// Package cluster is the observed cluster as plain values. The adapters fill them in; guards and planners only read.
package cluster

import (
	"errors"
	"slices"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Component is a thing that hops: one of the constants, or an add-on by its name.
type Component string

// The components that have a resource of their own.
const (
	Talos         Component = "talos"
	Kubernetes    Component = "kubernetes"
	Cilium        Component = "cilium"
	MachineConfig Component = "machine-config"
	OSPackages    Component = "os-packages"
)

// Reboots is the component of `hop reboot`.
const Reboots Component = "reboot"

// Hop names a hop of the component. A reboot has only its nodes to go by.
func (c Component) Hop(from, to string) string {
	if c == Reboots {
		return c.Title() + " " + to
	}
	return c.Title() + " " + from + " -> " + to
}

// Title is the component's name in a sentence.
func (c Component) Title() string {
	switch c {
	case Talos:
		return "Talos"
	case Kubernetes:
		return "Kubernetes"
	case Cilium:
		return "Cilium"
	case MachineConfig:
		return "Machine config"
	case OSPackages:
		return "OS packages"
	case Reboots:
		return "Reboot"
	}
	return string(c)
}

// Spell writes a version as the component's own releases are written.
func (c Component) Spell(v version.Version) string {
	if c == Talos || c == Kubernetes {
		return v.Tag()
	}
	return v.String()
}

// Cluster is what every hop reads before it plans.
type Cluster struct {
	// ID is the UID of the kube-system namespace, which lasts as long as etcd's data does.
	ID string
	// Name is the one that its operator gave it. It is empty if no machine answers.
	Name string
	// Nodes are those that the driver owns, control planes first, each group by name.
	Nodes []Node
	// Foreign are the Kubernetes nodes of any other distribution. Only their names and their kubelets are known.
	Foreign []Node
	Etcd    Etcd
	// Progress is what earlier runs wrote down.
	Progress Progress
	Summary  Summary
}

// Node finds a node by its Kubernetes name or its address.
func (c *Cluster) Node(nameOrAddress string) (Node, bool) {
	i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Is(nameOrAddress) })
	if i < 0 {
		return Node{}, false
	}
	return c.Nodes[i], true
}

// ControlPlanes are the nodes that run etcd and an API server.
func (c *Cluster) ControlPlanes() []Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return !n.ControlPlane })
}

// Workers are the other nodes.
func (c *Cluster) Workers() []Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return n.ControlPlane })
}

// RunsTalos reports whether any node does.
func (c *Cluster) RunsTalos() bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.OS.Name == Talos.Title() || !n.OS.Version.IsZero() })
}

// TalosVersion is the lowest that any node was seen to run.
func (c *Cluster) TalosVersion() version.Version {
	var all []version.Version
	for _, node := range c.Nodes {
		all = append(all, node.OS.Version)
	}
	return version.Lowest(all...)
}

// KubernetesVersion is the lowest that any component on any node was seen to run.
func (c *Cluster) KubernetesVersion() version.Version {
	var all []version.Version
	for _, node := range c.Nodes {
		all = append(all, node.KubernetesVersion())
	}
	return version.Lowest(all...)
}

// Highest is the newest Talos or Kubernetes that any node was seen to run. It is zero for other components.
func (c *Cluster) Highest(component Component) (highest version.Version) {
	raise := func(of Component, v version.Version) {
		if of == component && highest.Less(v) {
			highest = v
		}
	}
	for _, node := range c.Nodes {
		raise(Talos, node.OS.Version)
		for _, running := range node.Runs {
			raise(Kubernetes, running.Version)
		}
	}
	return highest
}

// NoControlPlaneAnswers is nil if one does, and otherwise says why each does not. Whatever is read from the control
// planes that answer must not be called missing when there is none.
func NoControlPlaneAnswers(nodes []Node) error {
	text := "no control plane answers"
	for _, node := range nodes {
		if node.ControlPlane && node.Unreachable == "" {
			return nil
		} else if node.ControlPlane {
			text += "; " + node.Name + ": " + node.Unreachable
		}
	}
	return errors.New(text)
}

// Names lists nodes by name, in the order given.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}
