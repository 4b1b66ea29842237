package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Node is one machine, as Kubernetes and its driver each see it.
type Node struct {
	// Name is the name of its Kubernetes Node.
	Name string
	// Address is where the driver reaches it. Unlike the name, it survives a reboot.
	Address      string
	ControlPlane bool
	Object       corev1.Node
	// Runs holds the Kubernetes components that were seen on it.
	Runs map[Process]Running
	API  API
	// Unrendered says what of its machine config is not in effect, because the machine could not make use of it.
	Unrendered string
	// EtcdPinned is true if its etcd keeps its version when the OS moves.
	EtcdPinned bool

	// Unreachable says why the machine did not answer. Machine then holds only the OS that its kubelet last reported.
	Unreachable string
	Machine
}

// API is what a control plane's own API server says about itself.
type API struct {
	// Asked is false when it is out of reach, as behind a load balancer.
	Asked bool
	// Problem is empty when it is ready.
	Problem string
	// Closed says that its port refuses connections, which one that only hangs does not.
	Closed bool
}

// NoAnswer is the Problem of an API server that takes no requests at all.
const NoAnswer = "does not answer"

// Process is a Kubernetes component, by the name of its image.
type Process string

// The Kubernetes components.
const (
	APIServer         Process = "kube-apiserver"
	ControllerManager Process = "kube-controller-manager"
	Scheduler         Process = "kube-scheduler"
	Proxy             Process = "kube-proxy"
	Kubelet           Process = "kubelet"
)

// EtcdProcess is no component of Kubernetes, but a machine config gives it flags in the same way.
const EtcdProcess Process = "etcd"

// ControlPlaneProcesses lists the static pods, the one that the others need first.
func ControlPlaneProcesses() []Process { return []Process{APIServer, ControllerManager, Scheduler} }

// Processes lists the components in the order that the version skew policy upgrades them.
func Processes() []Process {
	return []Process{APIServer, ControllerManager, Scheduler, Proxy, Kubelet}
}

// DefaultRepository is where Talos takes the component's image from, unless the machine config names one.
func (p Process) DefaultRepository() string {
	if p == Kubelet {
		return "ghcr.io/siderolabs/kubelet"
	}
	return "registry.k8s.io/" + string(p)
}

// Running is one Kubernetes component on one node.
type Running struct {
	Image   string
	Version version.Version
	Ready   bool
	// Args is its command line.
	Args []string
}

// Is reports whether the node goes by that name or address.
func (n Node) Is(nameOrAddress string) bool {
	return n.Name == nameOrAddress || n.Address == nameOrAddress ||
		slices.ContainsFunc(n.Object.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == nameOrAddress })
}

// Ready reports whether Kubernetes sees the node as Ready.
func (n Node) Ready() bool {
	return slices.ContainsFunc(n.Object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// ServesAPI reports whether its API server is ready: by its own word, or else by its pod's.
func (n Node) ServesAPI() bool {
	if n.API.Asked {
		return n.API.Problem == ""
	}
	return n.Ready() && n.Runs[APIServer].Ready
}

// KubernetesVersion is the lowest among the node's components.
func (n Node) KubernetesVersion() version.Version {
	var all []version.Version
	for _, running := range n.Runs {
		all = append(all, running.Version)
	}
	return version.Lowest(all...)
}
