package guard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestFollowed(t *testing.T) {
	now, v := time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC), version.MustParse("1.13.9")
	hop := func(from, to string, daysAgo int) cluster.Entry {
		at := now.AddDate(0, 0, -daysAgo)
		return cluster.Entry{Component: cluster.Talos, From: from, To: to, Result: "completed", Started: at, Account: cluster.Account{Runs: []cluster.Run{{Started: at}}}}
	}
	arrived := hop("v1.13.5", "v1.13.9", 5)
	paused, partial, undone, undated := arrived, arrived, hop("v1.13.9", "v1.13.5", 1), arrived
	paused.Result, partial.LeftOut, undone.Rollback, undated.Runs = "paused", []string{"nas"}, true, nil
	for name, c := range map[string]struct {
		history    cluster.History
		runs, want string
	}{
		"long enough":               {cluster.History{arrived}, "1.13.9", ""},
		"a new schematic since":     {cluster.History{arrived, hop("v1.13.9", "v1.13.9", 1)}, "1.13.9", ""},
		"long enough, and moved on": {cluster.History{arrived, hop("v1.13.9", "v1.13.11", 1)}, "1.13.11", ""},
		"not yet":                   {cluster.History{hop("v1.13.5", "v1.13.9", 1)}, "1.13.9", "Run the update after 2030-01-11 00:00:00 UTC"},
		"moved on too soon":         {cluster.History{arrived, hop("v1.13.9", "v1.13.11", 4)}, "1.13.11", "for only 24h0m0s"},
		"never":                     {nil, "1.13.5", "It has not run Talos v1.13.9"},
		"paused":                    {cluster.History{paused}, "1.13.5", "on every node"},
		"a node left out":           {cluster.History{partial}, "1.13.5", "on every node"},
		"rolled back":               {cluster.History{arrived, undone}, "1.13.5", "It has rolled Talos v1.13.9 back"},
		"rolled back by hand":       {cluster.History{arrived}, "1.13.5", "has left it without a hop"},
		"a hop of 0.2.0":            {cluster.History{undated}, "1.13.9", "no hop there says since when"},
	} {
		leader := guard.Leader{Name: "dev", History: c.history, For: 48 * time.Hour, Runs: map[cluster.Component]version.Version{cluster.Talos: version.MustParse(c.runs)}}
		if findings := guard.Followed(leader, cluster.Talos, v, now); c.want == "" {
			assert.Empty(t, findings, name)
		} else if assert.Len(t, findings, 1, name) {
			assert.Equal(t, guard.Block, findings[0].Level, name)
			assert.Contains(t, findings[0].String(), c.want, name)
		}
	}
}
