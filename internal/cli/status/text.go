package status

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func (s *Status) String() string {
	var text strings.Builder
	row := func(label, value string) {
		if value != "" {
			text.WriteString(report.Row{Label: label, Text: value}.String())
		}
	}
	text.WriteString(report.Heading(s.Cluster))
	hop := ptr.Deref(s.Hop, cluster.Live{})
	title := hop.Component.Hop(hop.From, hop.To)
	switch {
	case s.State == Idle && s.Hop != nil:
		text.WriteString("idle\n")
		row("last", title+" is "+s.Message)
	case s.Hop != nil:
		fmt.Fprintf(&text, "%s: %s\n", s.State, title)
		row("why", s.Message)
	default:
		text.WriteString(strings.TrimSuffix(string(s.State)+": "+s.Message, ": ") + "\n")
	}
	row("run by", s.Holder)
	row("at", hop.Place)
	if hop.Awaited != "" {
		row("awaits", fmt.Sprintf("%s (for %s)", hop.Awaited, report.Seconds(hop.AwaitedSeconds)))
	}
	if hop.LeftSeconds > 0 {
		row("left", fmt.Sprintf("about %s, going by the steps so far", report.Seconds(hop.LeftSeconds)))
	}
	if s.PauseAsked {
		row("pause", "asked for, and comes after this step")
	}
	row("behind", strings.Join(s.LeftBehind, "\n"))
	if s.Trial != "" {
		row("trial", "Kubernetes is on trial, and behaves as "+s.Trial)
	}
	row("backup", s.Backup)
	row("unread", strings.Join(s.Unread, "\n"))

	text.WriteString("\n")
	rows := [][]string{{"NODE", "TALOS", "KUBERNETES", "STEP", "PROBLEM"}}
	for _, n := range s.Nodes {
		rows = append(rows, []string{n.Name, n.Talos, n.Kubernetes, n.Step, n.Problem})
	}
	if !slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Talos != "" }) {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 1, 2)
		}
	}
	return text.String() + report.Table(rows) + "\n\nNext: " + s.Next
}

// WithoutTimers is the text without what the mere passing of time changes.
func (s Status) WithoutTimers() string {
	if s.Hop != nil {
		hop := *s.Hop
		hop.AwaitedSeconds, hop.LeftSeconds, s.Hop = 0, 0, &hop
	}
	return s.String()
}

// Header heads a table of several clusters, and Cells is a cluster's row in it.
var Header = []string{"CLUSTER", "STATE", "TALOS", "KUBERNETES", "HOP"}

// Cells gives each version that some node runs.
func (s *Status) Cells() []string {
	var talos, kubernetes []string
	for _, n := range s.Nodes {
		talos, kubernetes = append(talos, n.Talos), append(kubernetes, n.Kubernetes)
	}
	distinct := func(versions []string) string {
		return strings.Trim(strings.Join(slices.Compact(slices.Sorted(slices.Values(versions))), ", "), ", ")
	}
	hop := ""
	if s.Hop != nil && s.State != Idle {
		hop = s.Hop.Component.Hop(s.Hop.From, s.Hop.To)
	}
	return []string{s.Cluster, string(s.State), distinct(talos), distinct(kubernetes), hop}
}
