package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
)

// Begin writes a step down before it is taken, so that a run which dies during it can be resumed.
func (r *Run) Begin(ctx context.Context, node cluster.Node, action cluster.Action, image string) error {
	return r.note(ctx, func(record *cluster.Record) {
		if record.Steps == nil {
			record.Steps = map[string]cluster.Step{}
		}
		record.Steps[node.Address] = cluster.Step{Node: node.Name, Action: action, BootID: node.BootID, Image: image}
	})
}

// BeginReboot is Begin for a step that takes the node down. The write may have been slow, for one because another
// control plane had just died, so quorum is proved after it.
func (r *Run) BeginReboot(ctx context.Context, node cluster.Node, action cluster.Action, image string) error {
	if err := r.Begin(ctx, node, action, image); err != nil {
		return err
	}
	return r.awaitQuorum(ctx, node)
}

// Forget strikes out a step that is known to have changed nothing.
func (r *Run) Forget(ctx context.Context, node cluster.Node) error {
	return r.note(ctx, func(record *cluster.Record) { delete(record.Steps, node.Address) })
}

// endStep closes a node's step. A hook that fails leaves it open, so that the next run calls the hook again.
func (r *Run) endStep(ctx context.Context, node cluster.Node) error {
	if err := r.Hook(ctx, policy.AfterNode, node); err != nil {
		return err
	}
	return r.Forget(ctx, node)
}

// OpenStep is the recorded step that a node has not rebooted since, so that its next boot may differ from this one.
func (s *Situation) OpenStep(node cluster.Node) (cluster.Step, bool) {
	step, ok := s.Last.Steps[node.Address]
	return step, ok && step.BootID == node.BootID
}

// lookSettled looks at the cluster once no recorded node is on its way down or up. One that never settles is left
// for the guards to name.
func (s *Session) lookSettled(ctx context.Context, request Request, live *progress) (situation *Situation, outcome Outcome, err error) {
	if situation, outcome, err = s.look(ctx, request); err != nil || situation.unsettled() == nil {
		return situation, outcome, err
	}
	err = wait.For(ctx, request.Policy.Rollout.Timeouts.Node, live.awaiting, func(ctx context.Context) error {
		now, err := s.situation(ctx, request)
		if err != nil {
			return err
		}
		return now.unsettled()
	})
	if err != nil && !errors.As(err, new(*wait.Timeout)) {
		return nil, outcome, err
	}
	return s.look(ctx, request)
}

func (s *Situation) unsettled() error {
	for address, step := range s.Last.Steps {
		node, known := s.Cluster.Node(address)
		switch {
		case !known:
		case node.Unreachable != "":
			return fmt.Errorf("%s, which the last run left at its %s, does not answer", node.Name, step.Action)
		// A node that the last run saw fail may never get past booting, and must not hold up the way back.
		case node.Stage != stageRunning && (node.Stage != "booting" || s.Last.Phase != cluster.PhaseFailed || node.Talos.Tag() != s.Last.To):
			return fmt.Errorf("%s, which the last run left at its %s: %s", node.Name, step.Action, node.Unready)
		}
	}
	return nil
}

// finishSteps sees through each node that an earlier run rebooted and did not live to see again.
func (r *Run) finishSteps(ctx context.Context) error {
	var rebooted []cluster.Node
	for _, node := range r.Cluster.Nodes {
		step, recorded := r.Last.Steps[node.Address]
		again := slices.ContainsFunc(r.judged.Reboots, func(n cluster.Node) bool { return n.Address == node.Address })
		if !recorded || step.BootID == node.BootID || again || !r.Policy.Rollout.Covers(node) {
			continue
		}
		if err := r.At(ctx, node.Name); err != nil {
			return err
		}
		node.BootID = step.BootID
		if _, err := r.awaitReturn(ctx, node, nil); err != nil {
			return err
		}
		rebooted = append(rebooted, node)
	}

	// Workloads that the drain moved may need the node back before the gates can pass. A sick one gets none.
	if err := r.liftCordonsBut(ctx, func(node cluster.Node) bool { return !node.Ready() }); err != nil || len(rebooted) == 0 {
		return err
	}
	if err := r.Gates(ctx); err != nil {
		return err
	}
	for _, node := range rebooted {
		r.Say("%s came back from the reboot of an earlier run", node.Name)
		if err := r.endStep(ctx, node); err != nil {
			return err
		}
	}
	return nil
}
