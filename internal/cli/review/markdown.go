package review

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const (
	// commentLimit is what GitHub takes in one comment, with room for a line or two of the workflow's own.
	commentLimit = 65000
	// openLines is the longest plan that is shown unfolded.
	openLines = 30
	// shownProperties and shownChanges keep the table of steps a summary.
	shownProperties = 6
	shownChanges    = 100
)

// Markdown writes the review. Text from the preview is either fenced or escaped, so none of it becomes markup.
// Where it would not fit into a comment, the plans are cut, and never the findings.
func (r *Review) Markdown() string {
	for lines := 1 << 12; ; lines /= 2 {
		if text := r.markdown(lines); len(text) <= commentLimit || lines == 0 {
			return text
		}
	}
}

func (r *Review) markdown(planLines int) string {
	parts := []string{"## " + strings.TrimPrefix(report.Escape(r.Cluster)+" · ", " · ") + cmp.Or(r.Title, r.verdict()) + "\n"}
	section := func(title string, items []string) {
		if len(items) > 0 {
			parts = append(parts, "### "+title+"\n", report.Fence("text", strings.Join(items, "\n\n")))
		}
	}
	section("Reinstall refused", r.Reinstalls)
	section("Rollback", r.Rollbacks)
	section("Allowed past the reinstall guard", r.Allowed)
	section("Errors", r.Errors)
	for _, hop := range r.Hops {
		parts = append(parts, hop.markdown(planLines)...)
	}
	section("Warnings", r.Warnings)
	if len(r.Changes) > 0 {
		parts = append(parts, "### Resources\n", r.table())
	}
	return strings.TrimRight(strings.Join(parts, "\n"), "\n")
}

func (r *Review) verdict() string {
	switch {
	case len(r.Reinstalls) > 0:
		return "hop: do not merge, this would reinstall a node"
	case len(r.Errors) > 0:
		return "hop: do not merge, the preview failed"
	case len(r.Rollbacks) > 0:
		return "hop: this is a rollback, and its preview passed"
	case len(r.Changes) == 0:
		return "hop: no changes"
	}
	return "hop: the preview passed"
}

func (h Hop) markdown(planLines int) []string {
	parts := []string{"### " + report.Escape(h.Headline) + "\n"}
	if len(h.Findings) > 0 {
		var rows strings.Builder
		for _, finding := range h.Findings {
			rows.WriteString(report.Row{Label: finding.Level, Text: finding.Text}.String())
		}
		parts = append(parts, report.Fence("text", rows.String()))
	}
	if h.Undo != "" {
		parts = append(parts, "**To roll back:** "+report.Escape(h.Undo)+"\n")
	}
	if h.ReleaseNotes != "" {
		parts = append(parts, "[Release notes]("+h.ReleaseNotes+")\n")
	}
	if h.Plan == "" {
		return parts
	}
	lines := strings.Split(h.Plan, "\n")
	shown := h.Plan
	if len(lines) > planLines {
		shown = strings.Join(lines[:planLines], "\n") + fmt.Sprintf("\n(%s cut to fit; a terminal shows all)", report.Count(len(lines)-planLines, "line"))
	}
	if len(lines) <= openLines {
		return append(parts, report.Fence("text", shown))
	}
	return append(parts, fmt.Sprintf("<details><summary>Plan and diff, %d lines</summary>\n\n%s\n</details>\n", len(lines), report.Fence("text", shown)))
}

func (r *Review) table() string {
	var table strings.Builder
	table.WriteString("| Step | Resource | Type | Changes |\n|---|---|---|---|\n")
	for _, change := range r.Changes[:min(len(r.Changes), shownChanges)] {
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", report.Escape(change.Op), report.Escape(change.Name), report.Escape(change.Type),
			report.Escape(spelling.Some(change.Properties, shownProperties, ", ")))
	}
	if more := len(r.Changes) - shownChanges; more > 0 {
		fmt.Fprintf(&table, "\nAnd %s.\n", report.Count(more, "more step"))
	}
	return table.String()
}
