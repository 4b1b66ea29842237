package taloshop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos/installer"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

func describeBatches(due []cluster.Node, rollout policy.Rollout) string {
	switch {
	case len(due) == 0:
		return "no node left to reboot"
	case len(due) == 1:
		return "1 node"
	case rollout.MaxUnavailable > 1:
		return fmt.Sprintf("%d nodes, control planes one at a time, workers %d at a time", len(due), rollout.MaxUnavailable)
	}
	return fmt.Sprintf("%d nodes, one at a time", len(due))
}

// imageRows has a row for each image, and names the nodes only where they differ.
func (r *rollout) imageRows(unread map[string]error) []report.Row {
	var texts []string
	on := map[string][]cluster.Node{}
	for _, t := range r.due {
		text := fmt.Sprintf("%s (%s)", t.image.Short(), describe(t.image.ChangeOn(t.Machine), unread[t.image.Schematic.ID]))
		if on[text] == nil {
			texts = append(texts, text)
		}
		on[text] = append(on[text], t.Node)
	}
	var rows []report.Row
	for _, text := range texts {
		row := report.Row{Label: "image", Text: text}
		if len(texts) > 1 {
			row.Text += "\non " + list(on[text])
		}
		rows = append(rows, row)
	}
	return rows
}

func describe(change installer.Change, unread error) string {
	var parts []string
	switch {
	case change.Same:
		return "same schematic"
	case unread != nil:
		return "its extensions could not be looked up: " + unread.Error()
	case change.Unknown:
		return "its extensions are not known"
	}
	if len(change.Gained) > 0 {
		parts = append(parts, "gains "+strings.Join(change.Gained, ", "))
	}
	if len(change.Lost) > 0 {
		parts = append(parts, "loses "+strings.Join(change.Lost, ", "))
	}
	return cmp.Or(strings.Join(parts, "; "), "same extensions")
}

func (r *rollout) orderRows(s *session.Observation) []report.Row {
	workers := slices.DeleteFunc(nodes(r.due), func(n cluster.Node) bool { return n.ControlPlane })
	var order []string
	var unpinned, undrained, withArgs []cluster.Node
	for _, t := range r.due {
		entry := t.Name
		switch _, midStep := t.installedNotBooted(s); {
		case midStep:
			entry += " (installed, not booted)"
		case t.Name == s.Cluster.Etcd.Leader() && len(s.Cluster.Etcd.Members) > 1:
			entry += " (etcd leader)"
		case len(workers) > 1 && s.Policy.Rollout.CanaryGoesAlone() && t.Name == workers[0].Name:
			entry += " (canary)"
		}
		order = append(order, entry)
		if config, err := machineconfig.Parse(t.Config); err == nil && len(pins(t.Node, config)) > 0 {
			unpinned = append(unpinned, t.Node)
		}
		if len(nodeops.KernelArgs(t.Node)) > 0 {
			withArgs = append(withArgs, t.Node)
		}
		if s.DrainMode(t.Node) == policy.DrainNone {
			undrained = append(undrained, t.Node)
		}
	}
	leftOut := slices.DeleteFunc(slices.Clone(s.Cluster.Nodes), s.Policy.Rollout.Covers)

	var rows []report.Row
	add := func(label, format, subjects string) {
		if subjects != "" {
			rows = append(rows, report.Row{Label: label, Text: fmt.Sprintf(format, subjects)})
		}
	}
	add("pin", "Kubernetes images on %s, so that the new Talos does not move them", list(unpinned))
	add("kernel", "machine.install.extraKernelArgs are kept on %s, and compared after the boot", list(withArgs))
	add("order", "%s", strings.Join(order, ", "))
	add("drain", "none on %s: pods stop with the reboot", list(undrained))
	add("done", "%s", list(nodes(r.done)))
	add("skip", "%s (rollout.only and rollout.skip)", list(leftOut))
	add("skip", "%s (not Talos)", strings.Join(cluster.Names(s.Cluster.Foreign), ", "))
	return rows
}

func list(nodes []cluster.Node) string { return strings.Join(cluster.Names(nodes), ", ") }
