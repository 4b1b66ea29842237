// Package window says when a hop may take its steps.
package window

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Windows, and many containers, have no zones of their own.

	"github.com/robfig/cron/v3"
)

const (
	// Longest bounds a window. One that overlaps the next for longer is taken never to close.
	Longest = 7 * 24 * time.Hour
	// shift is more than any zone has moved its clocks by for the summer.
	shift = 3 * time.Hour
)

// Window opens on a schedule, by the clocks of one zone.
type Window struct {
	Duration time.Duration
	written  string
	schedule cron.Schedule
	zone     *time.Location
}

// New begins each error with the key at fault.
func New(schedule string, duration time.Duration, zone string) (*Window, error) {
	w := &Window{Duration: duration}
	var errs []error
	schedule, zone = strings.TrimSpace(schedule), strings.TrimSpace(zone)
	w.written = schedule
	if strings.Contains(schedule, "TZ=") || strings.HasPrefix(schedule, "@every") {
		errs = append(errs, errors.New("schedule: write only the five fields of cron, such as \"0 2 * * *\"; the zone goes in timeZone"))
	} else if parsed, err := cron.ParseStandard(schedule); err != nil {
		errs = append(errs, fmt.Errorf("schedule: %q is no cron schedule (%w); \"0 2 * * SAT,SUN\" opens at 02:00 on weekends", schedule, err))
	} else if w.schedule = parsed; parsed.Next(time.Now()).IsZero() {
		errs = append(errs, fmt.Errorf("schedule: %q never comes", schedule))
	}
	if duration > Longest {
		errs = append(errs, fmt.Errorf("duration: the limit is %.0fh", Longest.Hours()))
	}
	var err error
	// Two machines must agree on the window.
	if w.zone, err = time.LoadLocation(zone); err != nil || zone == "Local" {
		errs = append(errs, fmt.Errorf("timeZone: %q is no zone; write its IANA name, such as Europe/Berlin or UTC", zone))
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return w, nil
}

// String is the window as it was asked for.
func (w *Window) String() string { return fmt.Sprintf("%q for %s (%s)", w.written, w.Duration, w.zone) }

// At says when the window closes, which is now if it is shut, and when it next opens after that.
func (w *Window) At(now time.Time) (closes, opens time.Time) {
	closes = now
	for wall := w.wall(now.Add(-w.Duration - shift)); closes.Sub(now) <= Longest; {
		wall = w.schedule.Next(wall)
		switch opening := w.instant(wall); {
		case wall.IsZero(), !opens.IsZero() && opening.After(opens.Add(shift)):
			return closes, opens
		case !opening.After(closes):
			if end := opening.Add(w.Duration); end.After(closes) {
				closes = end
			}
		case opens.IsZero() || opening.Before(opens):
			opens = opening
		}
	}
	return closes, opens
}

// wall is what the zone's clocks read, as a time in which none ever changes. The library would drop an opening in the
// hour that the clocks skip, and make two of one in the hour that they repeat.
func (w *Window) wall(instant time.Time) time.Time { return instant.Add(w.offset(instant)).UTC() }

// instant is when the clocks first read so or, if they skip it, would have.
func (w *Window) instant(wall time.Time) time.Time {
	const day = 24 * time.Hour
	before, after := wall.Add(-w.offset(wall.Add(-day))), wall.Add(-w.offset(wall.Add(day)))
	if !w.wall(before).Equal(wall) && w.wall(after).Equal(wall) {
		return after
	}
	return before
}

func (w *Window) offset(instant time.Time) time.Duration {
	_, seconds := instant.In(w.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Spell writes a time by the window's clocks.
func (w *Window) Spell(t time.Time) string { return t.In(w.zone).Format("Mon 2006-01-02 15:04 MST") }
