package restore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

func (r *rollout) foreignKeys() []guard.Finding {
	i := slices.IndexFunc(r.nodes, func(node cluster.Node) bool { return node.ControlPlane && node.Config != nil })
	if i < 0 {
		return talosguard.BackupOfCluster("", nil, nil)
	}
	saved, _ := machineconfig.Parse(r.nodes[i].Config)
	for _, t := range r.controlPlanes {
		if findings := talosguard.BackupOfCluster(t.Name, t.live, saved); len(findings) > 0 {
			return findings
		}
	}
	return nil
}

func (r *rollout) evaluate(s *session.Observation) []guard.Finding {
	findings := guard.Restorable(s.Cluster, r.Force, "Once it is back, give it the backup's Kubernetes version with `talosctl apply-config`, and reboot it.")
	var coming []guard.Instance
	for _, t := range r.all() {
		if t.answer.Rejected != "" {
			findings = append(findings, talosguard.SavedConfigRejected(t.Name, t.wanted.Redact(t.answer.Rejected)))
		}
		coming = append(coming, t.coming()...)
	}
	stored := r.storedEtcd(s.Catalog)
	for _, t := range r.controlPlanes {
		if t.reinstalls() {
			findings = append(findings, talosguard.SavedTalos(s.Catalog, t.Node, t.talos)...)
		}
		findings = append(findings, talosguard.RestoredEtcd(t.Name, stored, t.comingEtcd(s.Catalog))...)
		if t.method == wipeEphemeral {
			findings = append(findings, talosguard.WipedVolumes(t.Name, t.lastCopies, t.unlisted, t.named)...)
		}
	}
	return append(findings, guard.SkewLeft(coming)...)
}

// storedEtcd is the oldest etcd among the backup's control planes.
func (r *rollout) storedEtcd(cat *catalog.Catalog) (oldest version.Version) {
	for _, node := range r.nodes {
		if config, err := machineconfig.Parse(node.Config); err == nil && node.ControlPlane {
			oldest = version.Lowest(oldest, etcdOf(cat, config, node.OS.Version))
		}
	}
	return oldest
}

func (r *rollout) rows() (rows []report.Row) {
	add := func(label string, targets []*target, line func(*target) string) {
		var lines []string
		for _, t := range targets {
			if text := line(t); text != "" {
				lines = append(lines, t.Name+": "+text)
			}
		}
		if len(lines) > 0 {
			rows = append(rows, report.Row{Label: label, Text: strings.Join(lines, "\n")})
		}
	}
	add("config", r.all(), (*target).configLine)
	add("talos", r.all(), (*target).talosLine)
	add("empty", r.controlPlanes, (*target).emptyLine)
	text := "recovered on " + r.bootstrapNode.Name
	if others := where(r.controlPlanes, func(t *target) bool { return t != r.bootstrapNode }); len(others) > 0 {
		text += ", and joined by " + names(others)
	}
	return append(rows, report.Row{Label: "etcd", Text: text})
}

func (t *target) configLine() string {
	if len(t.changes) == 0 {
		return ""
	}
	line := "goes back in " + spelling.Some(machineconfig.Paths(t.changes), 8, ", ")
	if !t.ControlPlane && t.needsReboot() {
		line += ", with a reboot"
	}
	return line
}

func (t *target) talosLine() string {
	switch {
	case t.unbootedIn != "":
		return "reboots into the Talos that was installed on it and has not booted"
	case t.reinstalls():
		return fmt.Sprintf("goes from %s back to %s", t.OS.Version.Tag(), t.saved.OS.Version.Tag())
	case !t.saved.OS.Version.IsZero() && t.saved.OS.Version != t.OS.Version:
		return fmt.Sprintf("stays on %s; the backup has %s", t.OS.Version.Tag(), t.saved.OS.Version.Tag())
	}
	return ""
}

func (t *target) emptyLine() string {
	switch t.method {
	case wipeEtcd:
		return "wipes the partition ETCD, and keeps all else"
	case wipeEphemeral:
		why := "its kubelet does not run"
		if t.named {
			why = "--wipe names it"
		}
		return "wipes the partition EPHEMERAL, with etcd, images, logs and the pods' own files, since " + why
	case byHand:
		return "you empty " + talos.EtcdDataPath + ", since Talos cannot wipe a container"
	}
	if t.Talos.InContainer() {
		return "moves " + talos.EtcdDataPath + " aside, and keeps all else; you restart its container"
	}
	return "moves " + talos.EtcdDataPath + " aside, keeps all else, and reboots"
}
