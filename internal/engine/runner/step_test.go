package runner_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/fake"
)

// oneStep is a hop of a kind that the runner has never heard of.
type oneStep struct {
	plan.Step
	on      string
	applied *bool
}

func (oneStep) Subject(*catalog.Catalog) cluster.Subject {
	return cluster.Subject{Component: "packages"}
}

func (h oneStep) Status(context.Context, *session.Observation) (status plan.Status, _ error) {
	if !*h.applied {
		status.Pending = []string{"it is not applied"}
	}
	return status, nil
}

func (h oneStep) Plan(_ context.Context, s *session.Observation) (*plan.Plan, error) {
	h.Node, _ = s.Cluster.Node(h.on)
	h.Apply = func(context.Context, plan.Env) error {
		*h.applied = true
		return nil
	}
	return &plan.Plan{From: "old", To: "new", Steps: []plan.Step{h.Step}}, nil
}

func TestAStepWithoutHooksIsDrained(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1, Workers: 2}, func(t *testing.T, r *rig) {
		require.NoError(t, r.Start().UpWith(oneStep{plan.Step{Disruption: plan.Drain}, "worker-1", new(bool)}))
		assert.Equal(t, []string{"worker-1"}, r.did(fake.Cordon))
	})
}

func TestAStepWithoutDisruptionIsVerified(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 1}, func(t *testing.T, r *rig) {
		step := plan.Step{Verify: func(context.Context, plan.Env) error { return errors.New("it is not in effect") }}
		require.ErrorContains(t, r.Start().UpWith(oneStep{step, "cp-1", new(bool)}), "it is not in effect")
	})
}

func TestAStepThatStopsEtcdNeedsAQuorumWithoutIt(t *testing.T) {
	onFakes(t, fake.Shape{ControlPlanes: 3}, func(t *testing.T, r *rig) {
		hop := oneStep{plan.Step{Disruption: plan.Restart, StopsEtcd: true, Hooks: true}, "cp-1", new(bool)}
		r.at(hookAt(policy.BeforeNode), func(fake.Event) { r.Break(fake.EtcdStops, "cp-2") })
		require.ErrorContains(t, r.Start().UpWith(hop), "[etcd-quorum]")
		assert.False(t, *hop.applied)

		r.Heal()
		require.NoError(t, r.Start().UpWith(hop))
		assert.True(t, *hop.applied)
	})
}
