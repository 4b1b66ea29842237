package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Node is one Talos machine, as Kubernetes and Talos each see it.
type Node struct {
	// Name is the name of its Kubernetes Node.
	Name string
	// Address is where Talos routes calls for it. Unlike the name, it survives a reboot.
	Address      string
	ControlPlane bool
	Object       corev1.Node
	// Runs holds the Kubernetes components that were seen on it.
	Runs map[Process]Running
	API  API
	// Unrendered says what of its machine config is not in effect, because Talos could not make use of it.
	Unrendered string

	// Unreachable says why Talos did not answer. Machine then holds only the version that its kubelet last reported.
	Unreachable string
	Machine
}

// API is what a control plane's own API server says about itself.
type API struct {
	// Asked is false when it is out of reach, as behind a load balancer.
	Asked bool
	// Problem is empty when it is ready.
	Problem string
}

// Machine is what a node's Talos API says about it.
type Machine struct {
	// Nodename is the name under which its kubelet registers.
	Nodename string
	Talos    version.Version
	BootID   string
	// Stage is Talos's own word: booting, running, upgrading, rebooting and so on.
	Stage string
	// Unready says what Talos still waits for. It is empty once the machine is running and ready.
	Unready    string
	Platform   string
	SecureBoot bool
	// BootedWithUKI is true when the kernel's command line is part of the image, and false with GRUB.
	BootedWithUKI bool
	KernelArgs    []string
	// Schematic is the Image Factory ID of what it booted, or empty for an image from elsewhere.
	Schematic string
	// SchematicYAML and Factory are that schematic's text and the URL of its maker, where the image carries them.
	SchematicYAML, Factory string
	Extensions             []Extension
	// FallbackArmed is true while a fatal error would still boot the previous image.
	FallbackArmed bool
	// Config is the active machine config, byte for byte. It holds the cluster's secrets.
	Config []byte
	// StagedConfig is the config for the next boot, where that is not the active one.
	StagedConfig []byte
	// Disk is the volume that holds images and etcd. It is zero where Talos does not list it.
	Disk Disk
}

// Extension is a system extension.
type Extension struct{ Name, Version string }

// Disk is a file system's room, in bytes.
type Disk struct{ Size, Available uint64 }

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

// Running reports whether the machine is through its boot, and not on its way down.
func (m Machine) Running() bool { return m.Stage == "running" }

// Up reports whether the machine runs or boots. Without etcd, a control plane never gets past booting.
func (m Machine) Up() bool { return m.Running() || m.Stage == "booting" }

// SameImage reports whether two machines run the same Talos, with the same extensions.
func (m Machine) SameImage(other Machine) bool {
	return m.Talos == other.Talos && m.Schematic == other.Schematic
}

// InContainer reports whether Talos runs in a container, where it has no disk to install to and cannot reboot.
func (m Machine) InContainer() bool { return m.Platform == "container" }

// KubernetesVersion is the lowest among the node's components.
func (n Node) KubernetesVersion() version.Version {
	var all []version.Version
	for _, running := range n.Runs {
		all = append(all, running.Version)
	}
	return version.Lowest(all...)
}

// ExtensionNames lists the machine's extensions in the order of the alphabet.
func (m Machine) ExtensionNames() []string {
	var names []string
	for _, extension := range m.Extensions {
		names = append(names, extension.Name)
	}
	slices.Sort(names)
	return names
}
