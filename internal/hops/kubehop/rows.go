package kubehop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func (r *rollout) summary() string {
	nodes := len(nodeNames(r.moves(cluster.Processes()...)))
	if nodes == 0 {
		return "no component left to move"
	}
	text := report.Count(nodes, "node")
	switch {
	case len(r.moves(cluster.Kubelet)) == 0:
		return text
	case len(nodeNames(r.components)) > 1 && slices.ContainsFunc(r.moves(cluster.Kubelet), r.drains):
		return text + ", each drained for its kubelet"
	}
	return text + ", kubelets in place"
}

// rows shows the steps, a line for each component. Whatever moves together is joined by a plus.
func (r *rollout) rows() []report.Row {
	var lines []string
	for i, group := range r.groups {
		nodes := strings.Join(nodeNames(group), " + ")
		if group.has(cluster.Proxy) {
			nodes = "its DaemonSet"
		}
		if i > 0 && slices.Equal(r.groups[i-1].processes(), group.processes()) {
			lines[len(lines)-1] += ", " + nodes
			continue
		}
		var names []string
		for _, process := range group.processes() {
			names = append(names, string(process))
		}
		lines = append(lines, fmt.Sprintf("%s: %s", strings.Join(names, " + "), nodes))
	}
	if len(lines) == 0 {
		return nil
	}
	var images []string
	for _, c := range r.moves(cluster.Processes()...) {
		if image := c.imageAt(r.target); image != "" && !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	return []report.Row{{Label: "images", Text: strings.Join(images, "\n")}, {Label: "order", Text: strings.Join(lines, "\n")}}
}
