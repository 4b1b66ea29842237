package review

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func named(resource, text string) string { return strings.TrimPrefix(resource+": "+text, ": ") }

// AddError notes an error of a resource, whose name may be empty.
func (r *Review) AddError(resource, text string) { r.Errors = addOnce(r.Errors, named(resource, text)) }

// AddWarning notes a warning likewise.
func (r *Review) AddWarning(resource, text string) {
	if r.messages = addOnce(r.messages, "warning: "+text); strings.HasPrefix(text, report.RollbackWarning) {
		r.Rollbacks = addOnce(r.Rollbacks, text)
	} else {
		r.Warnings = addOnce(r.Warnings, named(resource, text))
	}
}

// AddPlan takes a plan as package report has written it.
func (r *Review) AddPlan(resource, text string) {
	cluster, hop := ReadPlan(text)
	hop.Resource = resource
	r.Cluster, r.Hops, r.messages = cmp.Or(r.Cluster, cluster), append(r.Hops, hop), append(r.messages, text)
}

// findingRow is how package report begins a finding. Only the diff follows the findings.
var findingRow = regexp.MustCompile(`^  (warn   |waived |block  |refuse ) (\S.*)`)

// ReadPlan takes the text of a plan apart.
func ReadPlan(text string) (cluster string, hop Hop) {
	if heading, rest, found := strings.Cut(text, "\n"); found && strings.HasPrefix(heading, report.ClusterHeading) {
		cluster, text = strings.TrimPrefix(heading, report.ClusterHeading), rest
	}
	headline, body, _ := strings.Cut(text, "\n")
	hop = Hop{Headline: headline, Findings: []Finding{}}
	var plan []string
	inDiff := false
	for line := range strings.SplitSeq(body, "\n") {
		switch row := findingRow.FindStringSubmatch(line); {
		case row != nil && !inDiff:
			hop.Findings = append(hop.Findings, Finding{Level: strings.TrimSpace(row[1]), Text: row[2]})
		case len(hop.Findings) > 0 && !inDiff && (line == "" || strings.HasPrefix(line, "          ")):
			hop.Findings[len(hop.Findings)-1].Text += "\n" + strings.TrimPrefix(line, "          ")
		default:
			plan, inDiff = append(plan, strings.TrimPrefix(line, "  ")), len(hop.Findings) > 0
		}
	}
	hop.Plan = strings.Join(plan, "\n")
	hop.ReadRows()
	return cluster, hop
}

// The rows come before the diff, so the first match is theirs.
var (
	undoRow  = regexp.MustCompile(`(?m)^ {0,2}` + report.UndoLabel + `    (.+(\n {8}.+)*)`)
	notesRow = regexp.MustCompile(`(?m)^ {0,2}` + report.NotesLabel + ` (https://[\w./#%+-]+)$`)
)

// ReadRows fills in Undo and ReleaseNotes from the plan.
func (h *Hop) ReadRows() {
	if row := undoRow.FindStringSubmatch(h.Plan); row != nil {
		h.Undo = strings.Join(strings.Fields(row[1]), " ")
	}
	if row := notesRow.FindStringSubmatch(h.Plan); row != nil {
		h.ReleaseNotes = row[1]
	}
}

// Text is the preview for a terminal, without its errors.
func (r *Review) Text() string {
	var lines []string
	for _, message := range r.messages {
		lines = append(lines, strings.TrimPrefix(message, report.Heading(r.Cluster)))
	}
	for _, change := range r.Changes {
		if !slices.ContainsFunc(r.Hops, func(hop Hop) bool { return hop.Resource == change.Name }) && change.Type != "hop:index:Cluster" {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s %s: %s", change.Op, change.Name, spelling.Some(change.Properties, shownProperties, ", ")), ": "))
		}
	}
	if len(r.Changes) == 0 && r.Err() == nil {
		lines = append(lines, "No changes.")
	}
	return report.Heading(r.Cluster) + strings.Join(lines, "\n")
}

// Said reports whether the preview had a warning.
func (r *Review) Said(warning string) bool { return slices.Contains(r.messages, "warning: "+warning) }

// HasOtherProviders reports whether the preview changes a resource that is not hop's.
func (r *Review) HasOtherProviders() bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return !strings.HasPrefix(c.Type, "hop:") && c.Type != "pulumi:providers:hop" })
}

// Causes is Err, with all that the preview said against the change.
func (r *Review) Causes() error {
	if r.Err() == nil {
		return nil
	}
	causes := slices.Concat(r.Reinstalls, r.Errors)
	if own := slices.DeleteFunc(slices.Clone(causes), func(cause string) bool { return cause == "preview failed" }); len(own) > 0 {
		causes = own
	}
	return errors.New(strings.Join(causes, "\n"))
}
