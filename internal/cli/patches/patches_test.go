package patches_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/patches"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/spec"
)

// The embedded catalog has Talos 1.13.14. The feed brought 1.13.15 ten days ago, and 1.13.16 today.
const overlay = `
upstream:
  read: 2030-01-11
  newest: {talos: [1.13.16]}
  known: {talos: [{version: 1.13.15, since: 2030-01-01T00:00:00Z}, {version: 1.13.16, since: 2030-01-11T00:00:00Z}]}
`

func TestChoose(t *testing.T) {
	now := time.Date(2030, 1, 11, 2, 0, 0, 0, time.UTC)
	hop := func(phase cluster.Phase, from, to string) cluster.Record {
		return cluster.Record{Phase: phase, From: from, To: to}
	}
	rollback := func(phase cluster.Phase) cluster.Record {
		return cluster.Record{Phase: phase, From: "v1.13.15", To: "v1.13.14", IsRollback: true}
	}
	ran := func(v string, days int) *guard.Leader {
		done := cluster.Account{Runs: []cluster.Run{{Started: now.AddDate(0, 0, -days)}}}
		return &guard.Leader{Name: "dev", For: 48 * time.Hour, History: cluster.History{{Component: cluster.Talos, To: v, Result: "completed", Account: done}}}
	}
	for name, c := range map[string]struct {
		config, lowest, highest, more string
		last                          cluster.Record
		leader                        *guard.Leader
		waived                        bool
		// want is the edit, or part of the error.
		want     string
		finishes bool
	}{
		"the newest patch that is old enough": {config: "1.13.5", want: "v1.13.15"},
		"none is":                             {config: "1.13.15"},
		"one that was withdrawn":              {config: "1.13.5", more: "  withdrawn: {talos: [1.13.15]}", want: "v1.13.14"},
		"the operator's own limit":            {config: "1.13.5", more: "components: {talos: {releases: {1.13: {newest: 1.13.9}}}}", want: "v1.13.9"},
		"a minor that a person has asked for": {config: "1.13.5", lowest: "1.12.12"},
		"what the leader has run for long":    {config: "1.13.5", leader: ran("v1.13.14", 3), want: "v1.13.14"},
		"and not what it has just reached":    {config: "1.13.14", leader: ran("v1.13.15", 1)},
		"a killed hop comes first":            {config: "1.13.9", lowest: "1.13.5", highest: "1.13.9", last: hop(cluster.PhaseRunning, "v1.13.5", "v1.13.9"), finishes: true},
		"also with its edit lost":             {config: "1.13.5", last: hop(cluster.PhaseRunning, "v1.13.5", "v1.13.9"), want: "v1.13.9", finishes: true},
		"a completed hop with its edit lost":  {config: "1.13.14", lowest: "1.13.15", last: hop(cluster.PhaseCompleted, "v1.13.14", "v1.13.15"), want: "v1.13.15"},
		"a rollback that has its waiver":      {config: "1.13.14", lowest: "1.13.15", last: hop(cluster.PhaseCompleted, "v1.13.14", "v1.13.15"), waived: true, finishes: true},
		"a patch that was rolled back":        {config: "1.13.14", last: rollback(cluster.PhaseCompleted)},
		"a failed hop that was given up":      {config: "1.13.14", last: hop(cluster.PhaseFailed, "v1.13.14", "v1.13.15")},
		"a failed hop, and the old version":   {config: "1.13.5", highest: "1.13.9", last: hop(cluster.PhaseFailed, "v1.13.5", "v1.13.9"), want: "has failed"},
		"an unfinished rollback":              {config: "1.13.15", lowest: "1.13.14", highest: "1.13.15", last: rollback(cluster.PhaseRunning), want: "the rollback to Talos v1.13.14 is unfinished"},
		"a config that is a minor behind":     {config: "1.12.12", lowest: "1.13.5", want: "the cluster has gone on to Talos v1.13.5"},
		"a node that the rollout skips": {config: "1.13.9", lowest: "1.13.5", highest: "1.13.9", want: "v1.13.15",
			last: cluster.Record{Phase: cluster.PhaseCompleted, From: "v1.13.5", To: "v1.13.9", LeftOut: []string{"nas"}}},
	} {
		t.Run(name, func(t *testing.T) {
			cat, err := catalog.Load([]byte(overlay + c.more))
			require.NoError(t, err)
			state := func(v ...string) compat.State {
				return compat.State{cluster.Talos: version.MustParse(cmp.Or(v...)), cluster.Kubernetes: version.MustParse("1.35.12")}
			}
			progress := cluster.Progress{cluster.Talos: c.last}
			night := patches.Night{
				Catalog: cat, Policy: policy.Default(), Leader: c.leader, MinAge: 7 * 24 * time.Hour, Now: now, History: cluster.History{}.With(progress),
				Running: versions.Running{Lowest: state(c.lowest, c.config), Highest: state(c.highest, c.lowest, c.config), Progress: progress},
			}
			if c.waived {
				night.Policy.Waivers = []policy.Waiver{{Guard: "unexpected-downgrade", Component: cluster.Talos, Target: c.config}}
			}
			choice, err := night.Choose(map[cluster.Component][]spec.Version{cluster.Talos: {{Path: "talosVersion", Value: version.MustParse(c.config)}}})
			if _, notAVersion := version.Parse(c.want); c.want != "" && notAVersion != nil {
				require.ErrorContains(t, err, c.want)
				return
			}
			require.NoError(t, err)
			got := ""
			for _, edit := range choice.Edits {
				got += edit.To.Tag()
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.finishes, choice.Finishes)
		})
	}
}
