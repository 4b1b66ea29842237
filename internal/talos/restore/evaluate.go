package restore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

func (r *rollout) foreignKeys() []guard.Finding {
	i := slices.IndexFunc(r.nodes, func(node cluster.Node) bool { return node.ControlPlane })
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

func (r *rollout) evaluate(s *session.Observation) (findings []guard.Finding) {
	if r.bootstrapNode != "" {
		return nil
	}
	for _, t := range r.all() {
		if t.answer.Rejected != "" {
			findings = append(findings, talosguard.SavedConfigRejected(t.Name, t.wanted.Redact(t.answer.Rejected)))
		}
		if t.installer != "" {
			findings = append(findings, talosguard.SavedTalos(s.Catalog, t.Node, t.saved.OS.Version)...)
		}
	}
	return append(talosguard.Restorable(s.Cluster, r.Force), findings...)
}

func (r *rollout) rows(s *session.Observation) []report.Row {
	rows := []report.Row{{Label: "backup", Text: r.about + "\nAll that was written since is lost."}}
	add := func(label string, line func(*target) string) {
		var lines []string
		for _, t := range r.all() {
			if text := line(t); text != "" {
				lines = append(lines, t.Name+": "+text)
			}
		}
		if len(lines) > 0 {
			rows = append(rows, report.Row{Label: label, Text: strings.Join(lines, "\n")})
		}
	}
	if r.bootstrapNode != "" {
		bootstrapNode, _ := s.Cluster.Node(r.bootstrapNode)
		return append(rows, report.Row{Label: "resume", Text: bootstrapNode.Name + " was given the snapshot by an earlier run; nothing more is wiped"})
	}
	rows = append(rows, report.Row{Label: "save", Text: "what can be read of the present etcd, and the machine configs, in " + r.Store.Dir()})
	add("config", (*target).configLine)
	add("talos", (*target).talosLine)
	add("wipe", (*target).wipeLine)
	text := "recovered on " + r.controlPlanes[0].Name
	if others := r.controlPlanes[1:]; len(others) > 0 {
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
	case t.installer != "":
		return fmt.Sprintf("goes from %s back to %s", t.OS.Version.Tag(), t.saved.OS.Version.Tag())
	case !t.saved.OS.Version.IsZero() && t.saved.OS.Version != t.OS.Version:
		return fmt.Sprintf("stays on %s; the backup has %s", t.OS.Version.Tag(), t.saved.OS.Version.Tag())
	}
	return ""
}

func (t *target) wipeLine() string {
	partitions := "partition " + strings.Join(t.wipe.Partitions, " and ")
	switch {
	case !t.ControlPlane:
		return ""
	case t.Talos.InContainer():
		return talos.EtcdDataPath + ", which is yours to empty, since it runs in a container"
	case t.unlisted != nil:
		return partitions + ", with all of /var, which cannot be listed"
	case len(t.wipe.Folders) == 0:
		return partitions + ": etcd, images, logs and the pods' own files; it has no local volume"
	}
	return partitions + ": etcd, images, logs, the pods' own files, and " + strings.Join(t.wipe.Folders, ", ")
}
