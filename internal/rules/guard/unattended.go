package guard

import (
	"fmt"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/window"
)

// Window stops an update while the window is shut, unless that has a half-taken step to finish.
func Window(w *window.Window, now time.Time, preview, finishes bool) []Finding {
	closes, opens := w.At(now)
	if closes.After(now) {
		return nil
	}
	finding := Finding{
		Guard: OutsideWindow, Level: Block, Next: "Run the update then.",
		Seen: fmt.Sprintf("The window is closed. It next opens on %s.", w.Spell(opens)),
	}
	if finishes {
		finding.Level, finding.Next = Warn, "An update now finishes the step that is open, and then pauses."
	} else if preview {
		finding.Level, finding.Next = Warn, "An update before then stops, and changes nothing."
	}
	return []Finding{finding}
}

// Retried blocks the steps that have failed before. Its subject counts the attempts, so that a waiver holds for one.
func Retried(steps []string, failures int, last cluster.Record) Finding {
	finding := Finding{
		Guard: Retry, Level: Block, Subject: fmt.Sprint("attempt ", failures+1),
		Seen: fmt.Sprintf("The step for %s has failed before, and rollout.retry is manual.", strings.Join(steps, " and for ")),
		Next: "Find the cause, in the logs beside that run's backup.",
	}
	if last.State() == cluster.Failed {
		finding.Seen += " The last run said: " + last.Message
	}
	return finding
}

// WindowIgnored is the finding that a waiver of the window answers, whether that is open or not.
func WindowIgnored() Finding {
	return Finding{Guard: OutsideWindow, Level: Block, Seen: "This hop does not keep to the window."}
}
