package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestAWaiverHoldsForOneFindingOfOneHop(t *testing.T) {
	hop := guard.Hop{Component: cluster.Kubernetes, Target: "v1.37.1", Digest: "0a1b2c"}
	block := guard.Finding{Guard: guard.AddonWindow, Level: guard.Block, Subject: "longhorn"}
	type edit func(*policy.Waiver, *guard.Finding)
	for name, c := range map[string]struct {
		edit
		stops, unused bool
	}{
		"as printed":           {edit: func(*policy.Waiver, *guard.Finding) {}},
		"another spelling":     {edit: func(w *policy.Waiver, _ *guard.Finding) { w.Target = " 1.37.1" }},
		"by digest":            {edit: func(w *policy.Waiver, _ *guard.Finding) { w.Target = "0a1b2c" }},
		"for every subject":    {edit: func(w *policy.Waiver, _ *guard.Finding) { w.Subject = "" }},
		"with its check":       {edit: func(w *policy.Waiver, f *guard.Finding) { f.NeedsCheck, w.Check = true, "smoke" }},
		"without its check":    {edit: func(_ *policy.Waiver, f *guard.Finding) { f.NeedsCheck = true }, stops: true},
		"against a refusal":    {edit: func(_ *policy.Waiver, f *guard.Finding) { f.Level = guard.Refuse }, stops: true},
		"of another component": {edit: func(w *policy.Waiver, _ *guard.Finding) { w.Component = cluster.Talos }, stops: true},
		"of another version":   {edit: func(w *policy.Waiver, _ *guard.Finding) { w.Target = "1.37.0" }, stops: true, unused: true},
		"of another subject":   {edit: func(w *policy.Waiver, _ *guard.Finding) { w.Subject = "cilium" }, stops: true, unused: true},
		"of another guard":     {edit: func(w *policy.Waiver, _ *guard.Finding) { w.Guard = "known-bad" }, stops: true, unused: true},
	} {
		waiver, finding := policy.Waiver{Guard: "addon-window", Component: cluster.Kubernetes, Target: "v1.37.1", Subject: "longhorn", Reason: "tested"}, block
		c.edit(&waiver, &finding)
		verdict := guard.Evaluate(hop, []guard.Finding{finding}, []policy.Waiver{waiver})
		assert.Equal(t, c.stops, len(verdict.Stopping()) == 1, name)
		assert.Equal(t, c.unused, len(verdict.Unused) == 1, name)
	}
}

func TestWaiversThatCouldNeverHold(t *testing.T) {
	assert.EqualError(t, guard.ValidateWaivers([]policy.Waiver{
		{Guard: "known-bad", Component: "talos", Target: "1.14.1", Reason: "fine", Check: "smoke"},
		{Guard: "knownbad", Component: "talos", Target: "1.14.1", Reason: "fine"},
		{Guard: "known-bad", Component: "talos", Target: "1.14.1", Reason: " "},
		{Guard: "known-bad", Component: "talos", Target: "1.14", Reason: "fine"},
		{Guard: "known-bad", Component: "talos", Target: "1.14.1", Reason: "fine", Check: "smok"},
	}, []policy.Check{{Name: "smoke"}}), `waivers[1]: unknown guard "knownbad"; did you mean "known-bad"?
waivers[2]: the waiver of known-bad has no reason: write down why this hop is safe all the same
waivers[3]: "1.14" is not a full version: write all three parts, such as 1.20.3 (YAML reads an unquoted 1.20 as 1.2)
waivers[4]: unknown check "smok"; did you mean "smoke"?`)
}
