package talosguard

import (
	"fmt"
	"slices"
	"strings"
	"time"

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

// RestoredEtcd refuses a control plane whose etcd could not open the backup's data. stored is the oldest etcd in the
// backup, since the data keeps that format until the last member has moved on.
func RestoredEtcd(node string, stored, coming version.Version) []guard.Finding {
	if ahead := coming.Minor - stored.Minor; stored.IsZero() || coming.IsZero() || ahead == 0 || ahead == 1 {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.EtcdOneWay, Level: guard.Refuse, Subject: node,
		Seen: fmt.Sprintf("It would run etcd %s, which cannot open the backup's data from etcd %s.", coming.Line(), stored.Line()),
		Next: "Use another backup, or first give the node the Talos and the etcd image that the backup has.",
	}}
}

// replicaLag is how much older than another a replica's last write may be. One that is further behind has failed.
const replicaLag = time.Minute

// LastCopies picks the volumes that would be gone for good with a node's EPHEMERAL partition. kept are all that stay, on any node.
func LastCopies(onNode, kept []cluster.LocalVolume) (paths []string) {
	for _, volume := range onNode {
		copied := volume.ReplicaOf != "" && slices.ContainsFunc(kept, func(other cluster.LocalVolume) bool {
			return other.ReplicaOf == volume.ReplicaOf && volume.Written.Sub(other.Written) < replicaLag
		})
		if !volume.OwnDisk && !copied {
			paths = append(paths, volume.Path)
		}
	}
	return paths
}

// WipedVolumes refuses to wipe the last copy of a volume, or a partition that could not be listed, unless the operator
// has named the node for that.
func WipedVolumes(node string, lastCopies []string, unlisted error, named bool) []guard.Finding {
	finding := guard.Finding{Guard: guard.DataLoss, Level: guard.Warn, Subject: node}
	switch {
	case len(lastCopies) > 0:
		finding.Seen = "Wiping its EPHEMERAL partition destroys the last copy of:\n  " + strings.Join(lastCopies, "\n  ")
		if unlisted != nil {
			finding.Seen += fmt.Sprintf("\nThere may be more, since not all could be listed (%v).", unlisted)
		}
	case unlisted != nil:
		finding.Seen = fmt.Sprintf("Wiping its EPHEMERAL partition may destroy volumes, since it cannot be listed (%v).", unlisted)
	default:
		return nil
	}
	if !named {
		finding.Level = guard.Refuse
		finding.Next = "hop keeps that partition only on a node whose kubelet runs, so repair the kubelet first.\n" +
			"Or copy the volumes off with `talosctl copy`, and then pass --wipe " + node + "."
	}
	return []guard.Finding{finding}
}
