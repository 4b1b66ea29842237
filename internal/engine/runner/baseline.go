package runner

import (
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// setBaseline decides which problems the gates will not wait for. It returns the waivers, with the spent ones marked.
func (p *evaluatedPlan) setBaseline(s *session.Observation, mask secret.Mask, now *health.Verdict) []policy.Waiver {
	p.baseline = now.Unhealthy
	recorded := func(key string) bool { return p.resuming && slices.Contains(s.Last.Baseline, mask.Text(key)) }
	if p.resuming {
		// What is red now may be this hop's own doing. The gates wait for it before anything else changes.
		p.baseline = slices.DeleteFunc(p.baseline, func(key string) bool { return !recorded(key) })
		p.baseline = append(p.baseline, s.Last.Baseline...)
		// A node that was excused for being left out may be in the rollout by now.
		p.baseline = slices.DeleteFunc(p.baseline, func(key string) bool { return strings.HasPrefix(key, health.AllOn("")) })
		now.Findings = guard.UnhealthySince(now.Problems, p.baseline)
	}
	// The baseline notes each waiver, so that a later run does not stretch it over a problem that its writer never saw.
	waivers := slices.Clone(s.Policy.Waivers)
	for i, waiver := range waivers {
		if waiver.Component == s.Component && waiver.Problems == "" && slices.Contains(healthGuards(), guard.Name(waiver.Guard)) {
			key := strings.Join([]string{"waiver", waiver.Guard, waiver.Target, waiver.Subject}, "/")
			waivers[i].UsedBefore, p.baseline = recorded(key), append(p.baseline, key)
		}
	}
	return waivers
}

// extendBaseline lets a resumed hop go on past the problems that are waived, and a rollback past an unhealthy node that it leaves out.
func (p *evaluatedPlan) extendBaseline(s *session.Observation, now health.Verdict, verdict guard.Verdict) {
	for _, problem := range now.Problems {
		awaited := guard.HealthFinding(problem)
		if awaited.SinceHopBegan = true; problem.Area != cluster.AreaEtcd && verdict.Waives(awaited) {
			p.baseline = append(p.baseline, problem.Keys()...)
		}
		if node, known := s.Cluster.Node(problem.Node); p.rollback && known && problem.Area == cluster.AreaNodes && !s.Policy.Rollout.Covers(node) {
			p.baseline = append(p.baseline, health.AllOn(node.Name))
		}
	}
	slices.Sort(p.baseline)
	p.baseline = slices.Compact(p.baseline)
}
