package scenario

import (
	"fmt"
	"slices"
	"strings"
)

// Fault is a way in which a node misbehaves until the fault is cleared.
type Fault string

// The faults. "After an upgrade" means while the node runs another Talos version or schematic than when
// the fault was set, so going back cures those.
const (
	// BootFallback makes a newly installed image fail to boot: the node comes up healthy on the old one.
	BootFallback Fault = "boot-fallback"
	// InstallerFails makes the installer exit with an error before it writes anything.
	InstallerFails Fault = "installer-fails"
	// InstallerFailsLate makes the installer exit with an error after it has switched the boot entry.
	InstallerFailsLate Fault = "installer-fails-late"
	// UnmountHangs keeps a reboot from getting past its unmounting, unless it is forced.
	UnmountHangs Fault = "unmount-hangs"
	// SlowShutdown has a reboot end so many DaemonSet pods that their controller waits 32 s before it replaces the last.
	SlowShutdown Fault = "slow-shutdown"
	// EtcdImageMissing makes pulls of etcd's image fail.
	EtcdImageMissing Fault = "etcd-image-missing"
	// ImageMissing makes every pull of an image that the node does not have yet fail.
	ImageMissing Fault = "image-missing"
	// NeverReturns keeps the node off after its next reboot.
	NeverReturns Fault = "never-returns"
	// NotReadyAfterUpgrade keeps the Node from turning Ready after an upgrade.
	NotReadyAfterUpgrade Fault = "not-ready-after-upgrade"
	// EtcdNotRejoining keeps the etcd member from starting after an upgrade.
	EtcdNotRejoining Fault = "etcd-not-rejoining"
	// MarkerStays keeps the upgrade marker after an upgrade, so that a later crash would still fall back.
	MarkerStays Fault = "marker-stays"
	// RenamedAfterBoot makes the node come back from a reboot as NAME-renamed.
	RenamedAfterBoot Fault = "renamed-after-boot"
	// SnapshotTruncated ends etcd snapshots early, without an error.
	SnapshotTruncated Fault = "snapshot-truncated"
	// SnapshotCorrupt flips one byte of etcd snapshots.
	SnapshotCorrupt Fault = "snapshot-corrupt"
	// DiskFull leaves 100 MB free on the EPHEMERAL volume.
	DiskFull Fault = "disk-full"
	// ConnectionsStall makes the node's Talos API accept calls and never answer them.
	ConnectionsStall Fault = "connections-stall"
	// ConnectionsDrop cuts the node's Talos API connections, and every new one.
	ConnectionsDrop Fault = "connections-drop"
)

const componentFails = "component-fails="

var (
	faults = []Fault{
		BootFallback, InstallerFails, InstallerFailsLate, UnmountHangs, EtcdImageMissing, ImageMissing, NeverReturns, NotReadyAfterUpgrade, EtcdNotRejoining,
		MarkerStays, RenamedAfterBoot, SlowShutdown, SnapshotTruncated, SnapshotCorrupt, DiskFull, ConnectionsStall, ConnectionsDrop,
	}
	components = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"}
)

// ComponentFails keeps a Kubernetes component from coming up with any image but the one that it had when
// the fault was set. The component is kube-apiserver, kube-controller-manager, kube-scheduler or kubelet.
func ComponentFails(component string) Fault { return Fault(componentFails + component) }

// Check returns an error that lists the faults when f is not one of them.
func (f Fault) Check() error {
	known := slices.Clone(faults)
	for _, component := range components {
		known = append(known, ComponentFails(component))
	}
	if slices.Contains(known, f) {
		return nil
	}
	names := make([]string, len(known))
	for i, fault := range known {
		names[i] = string(fault)
	}
	return fmt.Errorf("no fault is called %q; use one of %s", f, strings.Join(names, ", "))
}
