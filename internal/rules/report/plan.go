package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/hop-cluster/hop/internal/rules/guard"
)

const labelWidth = 8

// NotCompared ends the warning of a resource that shows no change only because it could not look.
const NotCompared = "hop could not compare the cluster with the targets, and goes by the stack's state."

// RollbackWarning begins the warning that heads a rollback's plan.
const RollbackWarning = "This is a rollback: "

// Rollback is that warning.
func Rollback(title string) string { return RollbackWarning + title + " undoes the last hop." }

// ClusterHeading begins the line that names the cluster, above a plan or a status.
const ClusterHeading = "Cluster "

// Heading is that line, or is empty for a cluster whose name is not known.
func Heading(cluster string) string {
	if cluster == "" {
		return ""
	}
	return ClusterHeading + strings.Join(strings.Fields(cluster), " ") + "\n"
}

// The labels of the rows that a review takes out of a plan: how to roll back, and the address of the release notes.
const (
	UndoLabel  = "undo"
	NotesLabel = "changes"
)

// Plan is a hop as the preview shows it.
type Plan struct {
	Cluster  string
	Headline string
	Rows     []Row
	Verdict  guard.Verdict
	Detail   string
}

// String lays the plan out: the verdict, what will happen, what speaks against it, and last the diff, which may be long.
func (p Plan) String() string {
	var text strings.Builder
	text.WriteString(Heading(p.Cluster) + p.Headline + "\n")
	if p.Verdict.Hop.Component != "" {
		text.WriteString(Row{"verdict", verdictLine(p.Verdict)}.String())
	}
	for _, row := range p.Rows {
		text.WriteString(row.String())
	}
	for _, waiver := range p.Verdict.Unused {
		text.WriteString(Row{"warn", fmt.Sprintf("The waiver of %s for %s is not used by this hop.", waiver.Guard, waiver.Target)}.String())
	}
	for _, ruling := range p.Verdict.Rulings {
		text.WriteString(rulingRow(p.Verdict.Hop, ruling).String())
	}
	text.WriteString(indent(p.Detail, "  "))
	return Printable(strings.TrimRight(text.String(), "\n"))
}

// Stops names the guards that stop a hop, as "[one] [other]". It is empty if none does.
func Stops(verdict guard.Verdict) string {
	var guards []string
	for _, ruling := range verdict.Stopping() {
		if name := "[" + string(ruling.Guard) + "]"; !slices.Contains(guards, name) {
			guards = append(guards, name)
		}
	}
	return strings.Join(guards, " ")
}

func verdictLine(verdict guard.Verdict) string {
	if stops := Stops(verdict); stops != "" {
		return "stopped by " + stops
	}
	if findings := len(verdict.Rulings) + len(verdict.Unused); findings > 0 {
		return "ready, with " + Count(findings, "finding") + " to read"
	}
	return "ready"
}

func rulingRow(hop guard.Hop, ruling guard.Ruling) Row {
	if ruling.Waiver != nil {
		ruling.Next = "Reason: " + ruling.Waiver.Reason
		if ruling.Waiver.Check != "" {
			ruling.Next += fmt.Sprintf(" (check %q stands in)", ruling.Waiver.Check)
		}
		return Row{"waived", ruling.String()}
	}
	text := strings.TrimSpace(ruling.String() + "\n" + ruling.Lacks)
	if ruling.Level == guard.Block || ruling.SinceHopBegan {
		text += "\nTo go ahead all the same, add this to waivers, with your reason:\n" + hop.WaiverFor(ruling.Finding)
	}
	return Row{string(ruling.Level), text}
}

func (r Row) String() string {
	label := fmt.Sprintf("  %-*s ", labelWidth-1, r.Label)
	return label + strings.TrimLeft(indent(r.Text, strings.Repeat(" ", len(label))), " ") + "\n"
}

func indent(text, by string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = by + line
		}
	}
	return strings.Join(lines, "\n")
}

// Printable disarms what a terminal would obey, since much of hop's text comes from the cluster.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Count writes "1 node" or "7 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Table aligns rows of cells. An empty cell becomes a dash, and each cell one line.
func Table(rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(strings.Join(strings.Fields(cell), " "), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	return strings.TrimSuffix(text.String(), "\n")
}
