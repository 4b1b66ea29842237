package status

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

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
	hop := ptr.Deref(s.Hop, cluster.Live{})
	title := fmt.Sprintf("%s %s -> %s", hop.Component.Title(), hop.From, hop.To)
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
		row("awaits", fmt.Sprintf("%s (for %s)", hop.Awaited, seconds(hop.AwaitedSeconds)))
	}
	if hop.LeftSeconds > 0 {
		row("left", fmt.Sprintf("about %s, going by the steps so far", seconds(hop.LeftSeconds)))
	}
	if s.PauseAsked {
		row("pause", "asked for, and comes after this step")
	}
	row("behind", strings.Join(s.LeftBehind, "\n"))
	if s.Trial != "" {
		row("trial", "Kubernetes is on trial, and behaves as "+s.Trial)
	}
	row("backup", s.Backup)

	text.WriteString("\n")
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NODE\tTALOS\tKUBERNETES\tSTEP\tPROBLEM")
	for _, n := range s.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", n.Name, cmp.Or(n.Talos, "-"), cmp.Or(n.Kubernetes, "-"), cmp.Or(n.Step, "-"), cmp.Or(n.Problem, "-"))
	}
	table.Flush()
	return text.String() + "\nNext: " + s.Next
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// WithoutTimers is the text without what the mere passing of time changes.
func (s Status) WithoutTimers() string {
	if s.Hop != nil {
		hop := *s.Hop
		hop.AwaitedSeconds, hop.LeftSeconds, s.Hop = 0, 0, &hop
	}
	return s.String()
}
