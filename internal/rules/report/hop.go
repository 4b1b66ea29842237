package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Event is one kept line of a run.
type Event struct {
	At   time.Time
	Text string
}

// Hop is a whole hop as one of its runs knows it, for the report beside its backups.
type Hop struct {
	Cluster, Title, From, To, Result string
	Started                          time.Time
	cluster.Account

	// The rest is about the latest run. Message says why it stopped.
	Plan    Plan
	Message string
	Events  []Event
}

// runHeading begins the part about one run. Nothing above the first of those has a line of the cluster's text.
const runHeading = "\n## Run "

// Took is how long the runs of a hop took together.
func Took(account cluster.Account) string {
	took := Seconds(account.Seconds)
	if account.RunCount > 1 {
		took += " in " + Count(account.RunCount, "run")
	}
	return took
}

// Seconds writes a number of seconds as "6m10s".
func Seconds(n int) string { return (time.Duration(n) * time.Second).String() }

// Markdown writes the report. It keeps the runs of an earlier report of the same hop, which may be empty.
func (h Hop) Markdown(earlier string) string {
	const format = time.DateTime + " MST"
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n\n**%s** after %s.\n\n", strings.TrimPrefix(Escape(h.Cluster)+": "+Escape(h.Title), ": "), h.Result, Took(h.Account))
	after := h.To
	if h.Result != string(cluster.PhaseCompleted) {
		after = "not reached yet; the target is " + h.To
	}
	for _, fact := range []Row{
		{"Before", Escape(h.From)}, {"After", Escape(after)}, {"Scope", Escape(h.Summary)},
		{"Started", h.Started.UTC().Format(format)}, {"Ended", h.Ended().UTC().Format(format)},
		{"Gates and checks", Escape(strings.Join(h.Gates, ", "))}, {"Waivers", Escape(cmp.Or(strings.Join(h.Waivers, "; "), "none"))},
	} {
		if fact.Text != "" {
			fmt.Fprintf(&text, "- %s: %s\n", fact.Label, fact.Text)
		}
	}
	text.WriteString("\n| Run started | Took | Result | Operator | Commit | hop | Backup |\n|---|---|---|---|---|---|---|\n")
	for _, run := range h.Runs {
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s | %s | %s |\n", run.Started.UTC().Format(format), Seconds(run.Seconds),
			Escape(cmp.Or(run.Result, "died")), Escape(run.Operator), Escape(run.Commit), Escape(run.HopVersion), Escape(run.Backup))
	}

	if _, runs, found := strings.Cut(earlier, runHeading); found {
		text.WriteString(runHeading + runs)
	}
	fmt.Fprintf(&text, "%s%d\n\n", runHeading, h.RunCount)
	if h.Message != "" {
		text.WriteString(Fence("text", h.Message) + "\n")
	}
	text.WriteString("### Plan and findings\n\n" + Fence("text", h.Plan.String()) + "\n### What happened\n\n")
	var timeline strings.Builder
	for _, event := range h.Events {
		timeline.WriteString(Row{event.At.UTC().Format(time.TimeOnly), event.Text}.String())
	}
	return text.String() + Fence("text", timeline.String())
}
