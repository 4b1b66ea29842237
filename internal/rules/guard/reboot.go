package guard

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

func warnOn(nodes []cluster.Node, seen, next string) []Finding {
	if len(nodes) == 0 {
		return nil
	}
	return []Finding{{Guard: Outage, Level: Warn, Seen: fmt.Sprintf(seen, strings.Join(cluster.Names(nodes), ", ")), Next: next}}
}

// StagedUpgrade warns of the nodes that install while they boot.
func StagedUpgrade(nodes []cluster.Node) []Finding {
	return warnOn(nodes, "Without a drain, %s will pull the installer once more while booting, before any pod runs.",
		"Check that the registry does not run there. hop waits for rollout.timeouts.pull on top of rollout.timeouts.node.")
}

// NoForcedReboot warns of the nodes that cannot be rebooted as rollout.reboot asks.
func NoForcedReboot(nodes []cluster.Node) []Finding {
	return warnOn(nodes, "rollout.reboot is force, but Talos offers that neither before 1.12 nor in its single upgrade call, so %s will reboot as usual.", "")
}

// MountsMayHang warns of undrained nodes whose pods have attached volumes. Talos stops the storage's own pods together
// with theirs, and can then wait for ever to unmount.
func MountsMayHang(undrained []cluster.Node) []Finding {
	mounted := slices.DeleteFunc(slices.Clone(undrained), func(node cluster.Node) bool {
		return !slices.ContainsFunc(node.Object.Status.VolumesInUse, func(volume corev1.UniqueVolumeName) bool {
			return strings.Contains(string(volume), "csi.ceph.com") || strings.Contains(string(volume), "driver.longhorn.io")
		})
	})
	return warnOn(mounted, "%s will reboot undrained, with volumes of the cluster's own storage mounted. Unmounting those can hang.",
		"Stop the pods that use them in a beforeNode hook, or set rollout.reboot: force, which skips the unmount.")
}
