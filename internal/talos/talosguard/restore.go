package talosguard

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// BackupOfCluster refuses a backup whose keys are not a control plane's. Talos would restore it, and Kubernetes could
// then read no Secret and accept no token. saved is nil for a backup without a control plane's config.
func BackupOfCluster(node string, live, saved *machineconfig.Config) []guard.Finding {
	finding := guard.Finding{Guard: guard.WrongCluster, Level: guard.Refuse, Subject: node, Next: "Check the backup's folder, and the talosconfig's context."}
	if saved == nil {
		finding.Seen = "The backup has no control plane's machine config, so nothing shows that it is of this cluster."
		return []guard.Finding{finding}
	}
	var fields []string
	for _, replaced := range machineconfig.Replaced(live, saved) {
		if replaced.Basis == machineconfig.ClusterSecret || replaced.Basis == machineconfig.EncryptionKeys {
			fields = append(fields, replaced.Field)
		}
	}
	if len(fields) == 0 {
		return nil
	}
	finding.Seen = fmt.Sprintf("The backup is of another cluster, or from before a change of keys: its machine configs differ in %s.", spelling.Some(fields, 4, ", "))
	finding.Next += " If you did change those keys, first give the nodes the backup's configs with `talosctl apply-config`."
	return []guard.Finding{finding}
}

// Restorable refuses to wipe an etcd that works, or that may be working out of sight, unless that is forced.
func Restorable(c *cluster.Cluster, force bool) (findings []guard.Finding) {
	unlessForced := func(seen, next string) {
		finding := guard.Finding{Guard: guard.EtcdQuorum, Level: guard.Refuse, Seen: seen, Next: next}
		if force {
			finding.Level, finding.Next = guard.Warn, ""
		}
		findings = append(findings, finding)
	}
	var absent []string
	for _, node := range c.Nodes {
		if node.Unreachable == "" {
			continue
		}
		finding := guard.Finding{Guard: guard.NodeUnhealthy, Level: guard.Warn, Subject: node.Name, Seen: "It does not answer, and is left out.", Next: "Reboot it once it is back."}
		if node.ControlPlane {
			absent = append(absent, node.Name)
			finding.Next = "Keep it off the network until its EPHEMERAL partition is wiped: it has the old etcd's data."
		}
		findings = append(findings, finding)
	}
	switch {
	case c.Etcd.Unreadable == "":
		unlessForced("etcd has a quorum, so the data that this would wipe is alive.", "To throw it away all the same, pass --force.")
	case 2*len(absent) > len(c.ControlPlanes()):
		unlessForced(fmt.Sprintf("Most control planes do not answer (%s). If they run, they have a quorum, and a restore would split the cluster in two.", strings.Join(absent, ", ")),
			"See that they are off for good, and then pass --force.")
	}
	return findings
}

// SavedConfigRejected refuses a restore whose config a node does not take.
func SavedConfigRejected(node, why string) guard.Finding {
	return guard.Finding{
		Guard: guard.ConfigRejected, Level: guard.Refuse, Subject: node, Seen: "It rejects the backup's machine config: " + why,
		Next: "Use a newer backup, or first give the node the Talos that it had then.",
	}
}

// SavedTalos refuses a restore that would take a control plane further back than an installer goes.
func SavedTalos(cat *catalog.Catalog, node cluster.Node, saved version.Version) []guard.Finding {
	if compat.Adjacent(cat.Components[cluster.Talos], node.OS.Version.Line(), saved.Line()) {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.MinorSkip, Level: guard.Refuse, Subject: node.Name,
		Seen: fmt.Sprintf("It runs Talos %s, and the backup is from %s. Talos moves one minor at a time.", node.OS.Version.Tag(), saved.Tag()),
		Next: "Use a newer backup, or first bring the node within one minor with `talosctl upgrade --stage --force`.",
	}}
}
