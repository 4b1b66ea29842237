package guard

import (
	"fmt"
	"maps"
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

// Rebootable refuses the reboot of a node that does not answer, or that another hop has left in the middle of a step.
func Rebootable(node cluster.Node, progress cluster.Progress, own cluster.Component) (findings []Finding) {
	if node.Unreachable != "" && !progress[own].IsOpen(node) {
		findings = append(findings, Finding{
			Guard: NodeUnhealthy, Level: Refuse, Subject: node.Name, Next: "Bring it back, or add it to rollout.skip.",
			Seen: fmt.Sprintf("It cannot be rebooted while it does not answer %s (%s).", node.OS.Access(), node.Unreachable),
		})
	}
	for _, component := range slices.Sorted(maps.Keys(progress)) {
		if step, open := progress[component].Steps[node.Address]; open && component != own && step.BootID == node.BootID {
			next := "Finish that hop, or take it back."
			if len(progress[own].Steps) > 0 {
				// That hop is refused in turn for the node that this one has left.
				next = "That hop may be waiting for this one. Add " + node.Name + " to rollout.skip, and finish this hop. Then take it out again, and finish that hop."
			}
			findings = append(findings, Finding{
				Guard: NextBoot, Level: Refuse, Subject: node.Name, Next: next,
				Seen: fmt.Sprintf("The unfinished hop to %s %s has left it at its %s, so its next boot may differ from this one.", component.Title(), progress[component].To, step.Action),
			})
		}
	}
	return findings
}
