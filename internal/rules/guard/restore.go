package guard

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Restorable refuses to wipe an etcd that works, or that may be working out of sight, unless that is forced.
// lateWorker is the advice for a worker that does not answer.
func Restorable(c *cluster.Cluster, force bool, lateWorker string) (findings []Finding) {
	unlessForced := func(seen, next string) {
		finding := Finding{Guard: EtcdQuorum, Level: Refuse, Seen: seen, Next: next}
		if force {
			finding.Level, finding.Next = Warn, ""
		}
		findings = append(findings, finding)
	}
	var absent []string
	for _, node := range c.Nodes {
		if node.Unreachable == "" {
			continue
		}
		finding := Finding{
			Guard: NodeUnhealthy, Level: Warn, Subject: node.Name,
			Seen: "It is unreachable, and is left out. Its kubelet may be newer than the backup's API servers, which Kubernetes does not support.",
			Next: lateWorker,
		}
		if node.ControlPlane {
			absent = append(absent, node.Name)
			finding.Seen = "It is unreachable, and is left out. It still has the old etcd's data."
			finding.Next = "Keep it off the network until its /var/lib/etcd is empty."
		}
		findings = append(findings, finding)
	}
	switch {
	case c.Etcd.Unreadable == "":
		unlessForced("etcd has a quorum, so the data that this would replace is in use.", "To throw it away all the same, pass --force.")
	case 2*len(absent) > len(c.ControlPlanes()):
		unlessForced(fmt.Sprintf("Most control planes are unreachable (%s). If they run, they have a quorum, and a restore would split the cluster in two.", strings.Join(absent, ", ")),
			"See that they are off for good, and then pass --force.")
	}
	return findings
}
