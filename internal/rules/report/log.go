// Package report turns plans and results into text for a tired operator.
package report

// Log is where a hop speaks. It is safe for concurrent use, and takes finished text.
type Log interface {
	// Info is kept in the run's output.
	Info(text string)
	// Warn is kept, and stands out.
	Warn(text string)
	// Status says what is happening now, and gives way to the next one.
	Status(text string)
}

// Row is a labelled line of a plan, such as "order" or "image". Text may run over several lines.
type Row struct{ Label, Text string }
