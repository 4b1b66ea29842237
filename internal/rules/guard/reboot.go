package guard

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// MountsMayHang warns of undrained nodes whose pods have attached volumes. Talos stops the storage's own pods together
// with theirs, and can then wait for ever to unmount.
func MountsMayHang(undrained []cluster.Node) []Finding {
	mounted := slices.DeleteFunc(slices.Clone(undrained), func(node cluster.Node) bool {
		return !slices.ContainsFunc(node.Object.Status.VolumesInUse, func(volume corev1.UniqueVolumeName) bool {
			return strings.Contains(string(volume), "csi.ceph.com") || strings.Contains(string(volume), "driver.longhorn.io")
		})
	})
	if len(mounted) == 0 {
		return nil
	}
	return []Finding{{
		Guard: Outage, Level: Warn,
		Seen: strings.Join(cluster.Names(mounted), ", ") + " will reboot undrained, with volumes of the cluster's own storage mounted. Unmounting those can hang.",
		Next: "Stop the pods that use them in a beforeNode hook, or set rollout.reboot: force, which skips the unmount.",
	}}
}
