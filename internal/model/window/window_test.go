package window_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/window"
)

func TestAt(t *testing.T) {
	const berlin, newYork = "Europe/Berlin", "America/New_York"
	for _, test := range []struct {
		name, schedule, zone string
		lasts                time.Duration
		// now is in UTC. A window that is open says when it closes, and one that is shut when it opens.
		now, want string
	}{
		{"before", "0 2 * * *", "", 3 * time.Hour, "2026-06-01 01:59", "opens Mon 2026-06-01 02:00 UTC"},
		{"at its start", "0 2 * * *", "", 3 * time.Hour, "2026-06-01 02:00", "closes Mon 2026-06-01 05:00 UTC"},
		{"at its end", "0 2 * * *", "", 3 * time.Hour, "2026-06-01 05:00", "opens Tue 2026-06-02 02:00 UTC"},
		{"past midnight", "0 23 * * SUN", berlin, 4 * time.Hour, "2026-05-31 23:30", "closes Mon 2026-06-01 03:00 CEST"},
		{"windows that overlap are one", "0 1,2 * * *", "", 90 * time.Minute, "2026-06-01 01:10", "closes Mon 2026-06-01 03:30 UTC"},
		{"a leap day", "0 2 29 2 *", "", time.Hour, "2026-06-01 00:00", "opens Tue 2028-02-29 02:00 UTC"},

		{"the hour that Berlin skips", "30 2 * * *", berlin, time.Hour, "2026-03-29 00:00", "opens Sun 2026-03-29 03:30 CEST"},
		{"the hour that New York skips", "30 2 * * *", newYork, time.Hour, "2026-03-08 06:00", "opens Sun 2026-03-08 03:30 EDT"},
		{"a midnight that Santiago skips", "0 0 * * *", "America/Santiago", time.Hour, "2026-09-05 20:00", "opens Sun 2026-09-06 01:00 -03"},
		{"half an hour", "15 2 * * *", "Australia/Lord_Howe", time.Hour, "2026-10-03 12:00", "opens Sun 2026-10-04 02:45 +11"},
		{"it lasts as long in spring", "0 1 * * *", berlin, 3 * time.Hour, "2026-03-29 00:30", "closes Sun 2026-03-29 05:00 CEST"},
		{"and in autumn", "0 1 * * *", berlin, 3 * time.Hour, "2026-10-24 23:30", "closes Sun 2026-10-25 03:00 CET"},
		{"the hour that Berlin repeats", "30 2 * * *", berlin, 20 * time.Minute, "2026-10-25 00:40", "closes Sun 2026-10-25 02:50 CEST"},
		{"it opens only once", "30 2 * * *", berlin, 20 * time.Minute, "2026-10-25 01:40", "opens Mon 2026-10-26 02:30 CET"},
		{"in New York too", "30 1 * * *", newYork, 20 * time.Minute, "2026-11-01 06:40", "opens Mon 2026-11-02 01:30 EST"},
		{"later that day", "0 4 * * *", berlin, time.Hour, "2026-10-25 00:00", "opens Sun 2026-10-25 04:00 CET"},
		{"always", "* * * * *", "", time.Hour, "2026-06-01 00:00", "closes Mon 2026-06-08 00:01 UTC"},
	} {
		w, err := window.New(test.schedule, test.lasts, test.zone)
		require.NoError(t, err)
		now, err := time.Parse("2006-01-02 15:04", test.now)
		require.NoError(t, err)
		closes, opens := w.At(now)
		got := "opens " + w.Spell(opens)
		if closes.After(now) {
			got = "closes " + w.Spell(closes)
		}
		assert.Equal(t, test.want, got, test.name)
	}
}

func TestMistakes(t *testing.T) {
	for _, schedule := range []string{"", "2:00", "0 0 2 * * *", "0 25 * * *", "0 2 30 2 *", "TZ=UTC", "CRON_TZ=UTC 0 2 * * *", "@every 1h"} {
		_, err := window.New(schedule, time.Hour, "")
		assert.ErrorContains(t, err, "schedule: ", schedule)
	}
	for _, zone := range []string{"Berlin", "CEST", "Local", "+02:00"} {
		_, err := window.New("@daily", time.Hour, zone)
		assert.ErrorContains(t, err, "timeZone: ", zone)
	}
	_, err := window.New("@daily", 200*time.Hour, "")
	assert.ErrorContains(t, err, "duration: the limit is 168h")
}
