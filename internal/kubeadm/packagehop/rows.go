package packagehop

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func (r *rollout) rows() []report.Row {
	byKind, security := map[string][]string{}, map[string]bool{}
	var order []string
	for _, h := range r.hosts {
		if h.hasWork() {
			order = append(order, h.Name)
		}
		for _, c := range h.changes {
			if kind := r.rules.Kind(c.name); kind != "" && !slices.Contains(byKind[kind], c.name) {
				byKind[kind] = append(byKind[kind], c.name)
			}
			if c.security {
				security[c.name] = true
			}
		}
	}
	var touches []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		touches = append(touches, kind+": "+spelling.Some(byKind[kind], 4, ", "))
	}
	reboot := "each node, after its upgrade"
	if r.OnlyIfNeeded {
		reboot = "each node that asks for one, or that gets a package under \"touches\""
	}
	return []report.Row{
		{Label: "touches", Text: cmp.Or(strings.Join(touches, "\n"), "none of these: "+strings.Join(slices.Sorted(maps.Keys(r.rules.Sensitive)), ", "))},
		{Label: "fixes", Text: "security updates: " + cmp.Or(spelling.Some(slices.Sorted(maps.Keys(security)), 10, ", "), "none")},
		{Label: "order", Text: cmp.Or(strings.Join(order, ", "), "no host has anything to install")},
		{Label: "reboot", Text: reboot},
	}
}

// detail lists the packages by node. Nodes that change alike share a list.
func (r *rollout) detail() string {
	var texts []string
	nodes := map[string][]string{}
	for _, h := range r.hosts {
		text := ""
		for _, c := range h.changes {
			if text += "\n  " + c.String(); c.security {
				text += " (security)"
			}
		}
		if nodes[text] = append(nodes[text], h.Name); len(nodes[text]) == 1 && text != "" {
			texts = append(texts, text)
		}
	}
	for i, text := range texts {
		texts[i] = "Packages on " + strings.Join(nodes[text], ", ") + text
	}
	return strings.Join(texts, "\n")
}
