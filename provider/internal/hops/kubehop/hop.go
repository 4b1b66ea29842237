// Package kubehop moves Kubernetes: API servers, controller managers, schedulers, kube-proxy, then kubelets.
//
// The unit of work is one component on one node, and the only thing that changes in a machine config is its image
// tag. Each component is compared with the target by itself, so a hop that was cut short, or a worker that joined
// late, is just a shorter plan.
package kubehop

import (
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/rules/diff"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// Hop is a Kubernetes version to reach.
type Hop struct {
	Target version.Version
	// SkipManifests leaves Talos's bootstrap manifests as they are. kube-proxy's image moves all the same.
	SkipManifests bool
}

var _ upgrade.Hop = Hop{}

// Component is Kubernetes.
func (Hop) Component() cluster.Component { return cluster.Kubernetes }

// Status compares each component on each node with the target.
func (h Hop) Status(ctx context.Context, s *upgrade.Situation) (upgrade.Status, error) {
	seen, err := observe(ctx, s, h.Target)
	if err != nil {
		return upgrade.Status{}, err
	}
	return seen.status(), nil
}

// Plan orders the components that are not at the target, and judges the way there.
func (h Hop) Plan(ctx context.Context, s *upgrade.Situation) (*upgrade.Plan, error) {
	seen, err := observe(ctx, s, h.Target)
	if err != nil {
		return nil, err
	}
	order, err := s.Order(ctx, s.Cluster.Nodes)
	if err != nil {
		return nil, err
	}
	r := &rollout{
		survey:   seen,
		steps:    seen.steps(order, s.Last.Unfinished()),
		sync:     !h.SkipManifests && len(seen.leftBehind()) == 0,
		newMinor: seen.apiServerLine().Less(h.Target.Line()) || (s.Last.Unfinished() && s.Last.Notes[restartNote] == h.Target.Line().String()),
	}
	if r.from = seen.origin(); s.Last.Unfinished() && s.Last.To == h.Target.Tag() {
		r.from, _ = version.Parse(s.Last.From)
	}
	plan := &upgrade.Plan{
		From: r.from.Tag(), To: h.Target.Tag(), Summary: r.summary(), Rows: r.rows(),
		Prepare: r.pull, Execute: r.execute,
		// A component that an earlier run left down is seen up or put back, which no gate would do.
		MendsFirst: s.Last.Unfinished() && len(r.steps) > 0 && !r.steps[0].components[0].running.Ready,
	}
	if s.Policy.Rollout.DrainKubelets {
		for _, kubelet := range r.moves(cluster.Kubelet) {
			plan.Drains = append(plan.Drains, kubelet.node)
		}
	}
	for _, add := range []func(context.Context, *upgrade.Situation, *upgrade.Plan) error{r.planManifests, r.planRestart, r.judge} {
		if err := add(ctx, s, plan); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// rollout is one planned hop.
type rollout struct {
	*survey
	// from is where the hop began, in this run or in one that was cut short.
	from  version.Version
	steps []step
	// sync says that the bootstrap manifests follow the components.
	sync bool
	// newMinor says that the API servers reach a new minor in this hop, in this run or in one that was cut short.
	newMinor bool
	// rendered holds each control plane's bootstrap manifests, as they were at planning.
	rendered [][]cluster.Manifest
	restarts []diff.ID
}

// moves lists the planned moves of the given components, in order.
func (r *rollout) moves(processes ...cluster.Process) []component {
	var moves []component
	for _, step := range r.steps {
		if slices.Contains(processes, step.process) {
			moves = append(moves, step.components...)
		}
	}
	return moves
}

func (r *rollout) execute(ctx context.Context, run *upgrade.Run) error {
	for _, begin := range []func(context.Context, *upgrade.Run) error{r.noteStagedConfigs, r.oweRestart, r.callOwedHooks} {
		if err := begin(ctx, run); err != nil {
			return err
		}
	}
	for i, step := range r.steps {
		if err := run.At(ctx, fmt.Sprintf("%s (step %d of %d)", step, i+1, len(r.steps))); err != nil {
			return err
		}
		if err := r.mover(run).take(ctx, step, r.proxy); err != nil {
			return err
		}
		if err := run.Gates(ctx); err != nil {
			return err
		}
	}
	if err := r.finishClusterWide(ctx, run); err != nil {
		return err
	}
	return r.restartArgoCD(ctx, run)
}
