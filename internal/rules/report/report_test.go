package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func TestAPlanLeadsWithItsVerdictAndEndsWithItsDiff(t *testing.T) {
	verdict := guard.Evaluate(guard.Hop{Component: cluster.Talos, Target: "v1.14.1"}, []guard.Finding{
		{Guard: guard.TalosWindow, Level: guard.Refuse, Seen: "Too old.", Next: "Raise it."},
		{Guard: guard.DrainBlocked, Level: guard.Block, Subject: "db/pg", Seen: "It is alone.", Next: "Add one."},
		{Guard: guard.KnownBad, Level: guard.Block, Seen: "It loops.", Next: "Avoid it."},
		{Guard: guard.Outage, Level: guard.Warn, Subject: "cp-1", Seen: "It is \x1b[2Jdown."},
	}, []policy.Waiver{
		{Guard: "known-bad", Component: cluster.Talos, Target: "1.14.1", Reason: "no routes here"},
		{Guard: "headroom", Component: cluster.Talos, Target: "1.13.0", Reason: "old"},
	})
	plan := report.Plan{Headline: "Talos v1.13.11 -> v1.14.1: 1 node", Rows: []report.Row{{Label: "image", Text: "one\ntwo"}}, Verdict: verdict, Detail: "Objects: 1 changed"}
	assert.Equal(t, `Talos v1.13.11 -> v1.14.1: 1 node
  verdict stopped by [drain-blocked] [talos-window]
  image   one
          two
  warn    The waiver of headroom for 1.13.0 is not used by this hop.
  waived  [known-bad] It loops.
          Reason: no routes here
  warn    [outage] cp-1: It is �[2Jdown.
  block   [drain-blocked] db/pg: It is alone.
          Add one.
          To go ahead all the same, add this to waivers, with your reason:
          - {guard: drain-blocked, component: talos, target: "v1.14.1", subject: "db/pg", reason: ""}
  refuse  [talos-window] Too old.
          Raise it.
  Objects: 1 changed`, plan.String())
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	assert.Equal(t, "`````text\n````\n# out\n`````\n", report.Fence("text", "````\n# out"))
	assert.Equal(t, `\@all \<img\> \[x\](https\://x) \# y`, report.Escape("@all <img> [x](https://x)\n# y"))
}
