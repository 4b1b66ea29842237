package report

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

var (
	backticks = regexp.MustCompile("`+")
	// markup is all that Markdown, inline HTML or a forge's mentions and autolinks would act on.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~#@!$:]")
)

// Fence puts text in a code block that nothing in the text can end.
func Fence(language, text string) string {
	longest := 2
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + Printable(strings.TrimRight(text, "\n")) + "\n" + fence + "\n"
}

// Escape makes text one line of plain Markdown text.
func Escape(text string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(Printable(text)), " "), `\$0`)
}

// Event is one kept line of a run.
type Event struct {
	At   time.Time
	Text string
}

// Hop is one run of a hop, for the report beside its backup.
type Hop struct {
	Title          string
	Plan           Plan
	Phase          cluster.Phase
	Message        string
	Started, Ended time.Time
	Events         []Event
}

// Markdown writes the report.
func (h Hop) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n\n**%s** after %s. Started %s.\n\n", Escape(h.Title), h.Phase,
		h.Ended.Sub(h.Started).Round(time.Second), h.Started.UTC().Format(time.DateTime+" MST"))
	if h.Phase != cluster.PhaseCompleted {
		text.WriteString(Fence("text", h.Message) + "\n")
	}
	text.WriteString("## Plan and findings\n\n" + Fence("text", h.Plan.String()) + "\n## What happened\n\n")
	var timeline strings.Builder
	for _, event := range h.Events {
		timeline.WriteString(Row{event.At.UTC().Format(time.TimeOnly), event.Text}.String())
	}
	text.WriteString(Fence("text", timeline.String()))
	return text.String()
}
