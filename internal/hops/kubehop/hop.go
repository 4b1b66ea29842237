// Package kubehop moves Kubernetes: the control planes' pods, kube-proxy, then kubelets.
//
// The distribution's Driver makes the moves.
// Each component is compared with the target by itself, so a hop that was cut short, or a worker that joined
// late, is just a shorter plan.
package kubehop

import (
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Hop is a Kubernetes version to reach.
type Hop struct {
	Target version.Version
	// SkipManifests leaves the distribution's bootstrap manifests as they are. kube-proxy's image moves all the same.
	SkipManifests bool
	// Trial stops a minor hop where it can still be taken back.
	Trial bool
	// OnlyRehearse is for a plan of which only Prepare runs. A rehearsal that cannot run is then an error.
	OnlyRehearse bool
}

var _ plan.Hop = Hop{}

// Subject is Kubernetes.
func (Hop) Subject(*catalog.Catalog) cluster.Subject {
	return cluster.Subject{Component: cluster.Kubernetes}
}

// checkInputs refuses what only Talos has.
func (h Hop) checkInputs(s *session.Observation) error {
	switch {
	case s.NoMachines:
	case h.Trial:
		return s.Require(cluster.Talos.Title(), "kubeTrial")
	case h.SkipManifests:
		return s.Require(cluster.Talos.Title(), "kubeBootstrapManifests")
	}
	return nil
}

// Status compares each component on each node with the target.
func (h Hop) Status(ctx context.Context, s *session.Observation) (plan.Status, error) {
	if err := h.checkInputs(s); err != nil {
		return plan.Status{}, err
	}
	seen, err := observe(ctx, s, h.Target, h.trialOf(s.Cluster))
	if err != nil {
		return plan.Status{}, err
	}
	return seen.status(), nil
}

// Plan orders the components that are not at the target, and judges the way there.
func (h Hop) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	seen, err := observe(ctx, s, h.Target, h.trialOf(s.Cluster))
	if err != nil {
		return nil, err
	}
	order, err := s.Order(ctx, s.Cluster.Nodes)
	if err != nil {
		return nil, err
	}
	r := &rollout{
		inventory:    seen,
		onlyRehearse: h.OnlyRehearse,
		groups:       seen.order(order, s.Last.Unfinished()),
		newMinor:     seen.apiServerLine().Less(h.Target.Line()) || (s.Last.Unfinished() && s.Last.Notes[restartNote] == h.Target.Line().String()),
	}
	r.newMinor = r.newMinor && !seen.trial.stays
	if r.from = seen.origin(); s.Resumes(h.Target.Tag()) {
		r.from, _ = version.Parse(s.Last.From)
	}
	p := &plan.Plan{
		From: r.from.Tag(), To: h.Target.Tag(), Summary: r.summary(), Rows: r.rows(),
		Notes: map[string]string{}, Rollback: r.planRollback(),
	}
	r.rendered, err = driverOf(s).Plan(ctx, s, Rollout{
		Target: h.Target, Steps: r.steps(s.Last.Unfinished()), Final: !seen.trial.stays && len(seen.leftBehind()) == 0, SkipManifests: h.SkipManifests,
		Rehearse: r.rehearse,
	}, p)
	if err != nil {
		return nil, err
	}
	for _, add := range []func(context.Context, *session.Observation, *plan.Plan) error{r.planRestart, r.evaluate, r.planTrial, r.planRehearsal} {
		if err := add(ctx, s, p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// rollout is one planned hop.
type rollout struct {
	*inventory
	// from is where the hop began, in this run or in one that was cut short.
	from   version.Version
	groups []group
	// newMinor says that the API servers reach a new minor in this hop, in this run or in one that was cut short.
	newMinor     bool
	onlyRehearse bool
	// rendered are the manifests that the distribution applies.
	rendered []cluster.Manifest
	restarts []diff.ID
}

// planRollback closes when the first component stays on a newer minor.
func (r *rollout) planRollback() plan.Rollback {
	older := r.from.Line()
	if !older.Less(r.target.Line()) || r.trial.stays {
		return plan.Rollback{}
	}
	return plan.Rollback{
		Irreversible: fmt.Sprintf("There is no going back to %s once a component runs %s for good: it may have stored data that the older minor cannot read.", r.from.Tag(), r.target.Tag()),
		Possible: func(ctx context.Context, now *session.Observation) bool {
			seen, err := observe(ctx, now, r.target, r.trial)
			return err == nil && !slices.ContainsFunc(seen.components, func(c component) bool { return older.Less(c.version().Line()) })
		},
	}
}

// moves lists the planned moves of the given components, in order.
func (r *rollout) moves(processes ...cluster.Process) []component {
	return slices.DeleteFunc(slices.Concat(r.groups...), func(c component) bool { return !slices.Contains(processes, c.process) })
}
