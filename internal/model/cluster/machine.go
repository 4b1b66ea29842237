package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Machine is what a node says about itself, through its distribution's driver.
type Machine struct {
	// Nodename is the name under which its kubelet registers.
	Nodename string
	OS       OS
	// Image tells apart two builds of one OS version. It may be empty.
	Image  string
	BootID string
	// Booted is by the machine's own clock, which is also its kubelet's.
	Booted time.Time
	// Stage is booting, running, upgrading, rebooting and so on.
	Stage string
	// Unready says what the machine still waits for. It is empty once the machine is running and ready.
	Unready string
	// FallbackArmed is true while a fatal error would still boot the previous image.
	FallbackArmed bool
	// Config is the active machine config, byte for byte. It holds the cluster's secrets.
	Config []byte
	// StagedConfig is the config for the next boot, where that is not the active one.
	StagedConfig []byte
	// Disk is the volume that holds images and etcd. It is zero if the machine does not list it.
	Disk  Disk
	Talos TalosMachine
	// Labels has each label of OS packages that the host was upgraded to, and the boot that it had to leave for that.
	Labels []Label
}

// Label is one upgrade of a host's packages. Boot is empty if that needed no reboot.
type Label struct{ Name, Boot string }

// Finished reports whether the host has a label's packages, and has rebooted if it had to.
func (m Machine) Finished(label string) bool {
	return slices.ContainsFunc(m.Labels, func(l Label) bool { return l.Name == label && l.Boot != m.BootID })
}

// OS is an operating system at a version.
type OS struct {
	Name    string
	Version version.Version
}

func (o OS) String() string { return strings.TrimSpace(o.Name + " " + o.Version.Tag()) }

// Access says how hop reaches such a node, as it follows "answer" in a sentence.
func (o OS) Access() string {
	if o.Name == Talos.Title() {
		return "on the Talos API"
	}
	return "over SSH"
}

// Disk is a file system's room, in bytes.
type Disk struct{ Size, Available uint64 }

// Running reports whether the machine is through its boot, and not on its way down.
func (m Machine) Running() bool { return m.Stage == "running" }

// Booting reports whether the machine is in its boot. Without etcd, a control plane never gets further.
func (m Machine) Booting() bool { return m.Stage == "booting" }

// Up reports whether the machine runs or boots.
func (m Machine) Up() bool { return m.Running() || m.Booting() }

// SameImage reports whether two machines run the same build of the same OS.
func (m Machine) SameImage(other Machine) bool { return m.OS == other.OS && m.Image == other.Image }

// TalosMachine is what only a Talos machine has.
type TalosMachine struct {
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
}

// Extension is a system extension.
type Extension struct{ Name, Version string }

// InContainer reports whether Talos runs in a container, where it has no disk to install to and cannot reboot.
func (m TalosMachine) InContainer() bool { return m.Platform == "container" }

// ExtensionNames lists the machine's extensions in alphabetical order.
func (m TalosMachine) ExtensionNames() []string {
	var names []string
	for _, extension := range m.Extensions {
		names = append(names, extension.Name)
	}
	slices.Sort(names)
	return names
}

// ReportedOS is what a node's kubelet says. Only Talos has a version that matters to a hop.
func ReportedOS(node *corev1.Node) OS {
	tag, talos := strings.CutPrefix(node.Status.NodeInfo.OSImage, Talos.Title())
	if !talos {
		return OS{Name: node.Status.NodeInfo.OSImage}
	}
	reported, _ := version.Parse(strings.Trim(tag, " ()"))
	return OS{Name: Talos.Title(), Version: reported}
}
