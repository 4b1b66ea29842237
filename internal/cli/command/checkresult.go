package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// checkResult is what hop check prints. Its JSON is public.
type checkResult struct {
	// Name is the cluster's.
	Name   string `json:"clusterName"`
	Passed bool   `json:"passed"`
	// Cluster is there when no hop was named.
	Cluster *overview    `json:"cluster,omitempty"`
	Hops    []checkedHop `json:"hops"`
	Notes   []string     `json:"notes"`
}

type checkedHop struct {
	Component cluster.Component `json:"component"`
	Headline  string            `json:"headline"`
	// Plan holds the rows and the diff.
	Plan     string         `json:"plan"`
	Findings []checkFinding `json:"findings"`
	// Error says why the hop could not be judged.
	Error string `json:"error,omitempty"`
}

type checkFinding struct {
	Guard   guard.Name  `json:"guard"`
	Level   guard.Level `json:"level"`
	Subject string      `json:"subject,omitempty"`
	Message string      `json:"message"`
	Next    string      `json:"next,omitempty"`
}

func checkFindings(findings []guard.Finding) []checkFinding {
	all := []checkFinding{}
	for _, f := range findings {
		all = append(all, checkFinding{f.Guard, f.Level, f.Subject, f.Seen, f.Next})
	}
	return all
}

// waived is the level of a finding that one of the project's waivers answers.
const waived guard.Level = "waived"

func checkRulings(verdict guard.Verdict) []checkFinding {
	var findings []guard.Finding
	for _, ruling := range verdict.Rulings {
		if ruling.Waiver != nil {
			ruling.Level, ruling.Next = waived, "Reason: "+ruling.Waiver.Reason
		}
		findings = append(findings, ruling.Finding)
	}
	return checkFindings(findings)
}

func (f checkFinding) stops() bool { return f.Level != guard.Warn && f.Level != waived }

func (f checkFinding) row() report.Row {
	return report.Row{Label: string(f.Level), Text: guard.Finding{Guard: f.Guard, Subject: f.Subject, Seen: f.Message, Next: f.Next}.String()}
}

func newCheckedHop(component cluster.Component, outcome runner.Outcome, err error) checkedHop {
	hop := checkedHop{Component: component, Headline: component.Title(), Findings: []checkFinding{}}
	switch shown := outcome.Shown; {
	case shown != nil:
		for _, note := range outcome.Notes {
			shown.Rows = append(shown.Rows, report.Row{Label: "note", Text: note})
		}
		_, hop.Plan, _ = strings.Cut(report.Plan{Rows: shown.Rows, Detail: shown.Detail}.String(), "\n")
		hop.Headline, hop.Findings = shown.Headline, checkRulings(shown.Verdict)
	case err != nil:
		hop.Headline, hop.Error = hop.Headline+": not judged", err.Error()
	default:
		hop.Headline += " " + component.Spell(outcome.Current) + ": nothing to change in the cluster"
	}
	return hop
}

func (r *checkResult) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// conclude sets Passed, and says what speaks against it. With a lag to fail on, only that and the cluster's health count.
func (r *checkResult) conclude(lag string) error {
	var findings []checkFinding
	var causes []string
	if r.Cluster != nil {
		if findings = r.Cluster.findings(); lag != "" {
			findings = r.Cluster.Health
		}
	}
	for _, hop := range r.Hops {
		if findings = append(findings, hop.Findings...); hop.Error != "" {
			causes = append(causes, "an error for "+hop.Component.Title())
		}
	}
	for _, f := range findings {
		if name := "[" + string(f.Guard) + "]"; f.stops() && !slices.Contains(causes, name) {
			causes = append(causes, name)
		}
	}
	if r.Passed = len(causes) == 0; r.Passed && lag != "" {
		err := r.Cluster.behindBy(lag)
		r.Passed = err == nil
		return err
	} else if r.Passed {
		return nil
	} else if r.Cluster != nil {
		return errors.New("a next hop would be stopped by " + strings.Join(causes, " "))
	}
	return errors.New("the check is stopped by " + strings.Join(causes, " "))
}

func (r *checkResult) text() string {
	if r.Cluster != nil {
		return report.Heading(r.Name) + r.Cluster.String()
	}
	var parts []string
	for _, hop := range r.Hops {
		text := hop.Headline + "\n"
		for _, f := range hop.Findings {
			text += f.row().String()
		}
		if hop.Error != "" {
			text += report.Row{Label: "error", Text: hop.Error}.String()
		}
		parts = append(parts, strings.TrimRight(text+hop.Plan, "\n")+"\n")
	}
	if parts = append(parts, r.Notes...); r.Passed {
		parts = append(parts, "The check passed.")
	}
	return report.Heading(r.Name) + strings.TrimRight(strings.Join(parts, "\n"), "\n")
}

func (r *checkResult) markdown() string {
	if r.Cluster != nil {
		return "## hop: the cluster\n\n" + report.Fence("text", r.text())
	}
	comment := review.Review{Cluster: r.Name, Title: "hop: do not merge, the check failed", Warnings: r.Notes}
	if r.Passed {
		comment.Title = "hop: the check passed"
	}
	for _, hop := range r.Hops {
		shown := review.Hop{Headline: hop.Headline, Plan: hop.Plan}
		shown.ReadRows()
		for _, f := range hop.Findings {
			shown.Findings = append(shown.Findings, review.Finding{Level: string(f.Level), Text: f.row().Text})
		}
		if hop.Error != "" {
			shown.Findings = append(shown.Findings, review.Finding{Level: "error", Text: hop.Error})
		}
		comment.Hops = append(comment.Hops, shown)
	}
	return comment.Markdown()
}

// checkHeader heads a table of several clusters.
var checkHeader = []string{"CLUSTER", "PASSED", "RUNS", "BEHIND"}

func (r *checkResult) cells() []string {
	passed := map[bool]string{true: "yes", false: "no"}[r.Passed]
	if r.Cluster == nil {
		return []string{r.Name, passed, "", ""}
	}
	if len(r.Cluster.Unread) > 0 && r.Passed {
		passed = "as far as read"
	}
	var runs, behind []string
	for _, one := range r.Cluster.Components {
		if one.Component == cluster.Talos || one.Component == cluster.Kubernetes {
			runs = append(runs, one.title+" "+one.Runs)
		}
		if one.lags(lags[0]) {
			behind = append(behind, fmt.Sprintf("%s (%s)", one.title, one.Behind.Lag()))
		}
	}
	return []string{r.Name, passed, strings.Join(runs, ", "), strings.Join(behind, ", ")}
}
