// Package screen shows updates to a person: on a terminal with a live table of the nodes, and elsewhere as plain lines.
package screen

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Screen is a progress.Display. It is safe for concurrent use.
type Screen struct {
	out io.Writer
	// printable masks and disarms text.
	printable func(string) string
	// size is nil where the output is no terminal.
	size func() (width, height int)

	mu sync.Mutex
	// previewed has been shown, and is not shown again.
	previewed *review.Review
	board     *progress.Board
	// drawn is how many lines the board takes now.
	drawn int
	ends  []progress.End
}

var _ progress.Display = (*Screen)(nil)

// New draws tables only on a terminal that can move its cursor.
func New(out io.Writer, printable func(string) string) *Screen {
	s := &Screen{out: out, printable: printable, previewed: review.New(), ends: []progress.End{}}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.size = func() (int, int) {
			width, height, _ := term.GetSize(int(file.Fd()))
			return cmp.Or(width, 80), cmp.Or(height, 24)
		}
	}
	return s
}

// Say prints a line above the board.
func (s *Screen) Say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.redraw(s.printable(fmt.Sprintf(format, args...)) + "\n")
}

// Previewed keeps an update from repeating the plans and the warnings of its preview.
func (s *Screen) Previewed(r *review.Review) { s.previewed = r }

// Info shows, of a plan that was previewed, only the findings that are new.
func (s *Screen) Info(text string) {
	cluster, plan := review.ReadPlan(text)
	i := slices.IndexFunc(s.previewed.Hops, func(hop review.Hop) bool { return hop.Headline == plan.Headline })
	if i < 0 {
		if cluster == s.previewed.Cluster {
			text = strings.TrimPrefix(text, report.Heading(cluster))
		}
		s.Say("%s", text)
		return
	}
	rows := ""
	for _, finding := range plan.Findings {
		if !slices.Contains(s.previewed.Hops[i].Findings, finding) {
			rows += report.Row{Label: finding.Level, Text: finding.Text}.String()
		}
	}
	if rows != "" {
		s.Say("New findings for %s\n%s", plan.Headline, strings.TrimRight(rows, "\n"))
	}
}

// Warn shows a warning that the preview did not have.
func (s *Screen) Warn(text string) {
	if !s.previewed.Said(text) {
		s.Say("warning: %s", text)
	}
}

// Status is a line of its own, unless a board shows the same.
func (s *Screen) Status(text string) {
	s.mu.Lock()
	hasBoard := s.board != nil
	s.mu.Unlock()
	if !hasBoard {
		s.Say("%s", text)
	}
}

// Event draws a board, or notes how a hop has ended.
func (s *Screen) Event(event progress.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if event.End != nil {
		s.ends = append(s.ends, *event.End)
	}
	if s.size != nil {
		s.board = event.Board
		s.redraw("")
	}
}

// Clear takes the board away, where an update has ended without a word.
func (s *Screen) Clear() { s.Event(progress.Event{}) }

// redraw replaces the board by some text that stays, and draws the board below that.
func (s *Screen) redraw(text string) {
	if s.drawn > 0 {
		text = "\r" + ansi.CursorUp(s.drawn) + ansi.EraseScreenBelow + text
	}
	if s.drawn = 0; s.board != nil {
		width, height := s.size()
		for _, line := range table(*s.board, height-1) {
			text += ansi.Truncate(s.printable(line), width-1, "…") + "\n"
			s.drawn++
		}
	}
	_, _ = io.WriteString(s.out, text) // A hop goes on when nobody reads.
}

// Ends lists the hops that have run so far.
func (s *Screen) Ends() []progress.End {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ends)
}

// Summary prints a table of those, if there are any.
func (s *Screen) Summary() {
	rows := [][]string{{"CLUSTER", "HOP", "RESULT", "TOOK"}}
	for _, end := range s.Ends() {
		rows = append(rows, []string{end.Cluster, end.Title, string(end.Result), report.Seconds(end.Seconds)})
	}
	if len(rows) > 1 {
		s.Say("\n%s", report.Table(rows))
	}
}
