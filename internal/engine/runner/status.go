package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/drain"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func (r *Runner) observe(ctx context.Context, request Request) (*session.Observation, error) {
	if findings := guard.SameCluster(r.ClusterID, request.ClusterID, ""); len(findings) > 0 {
		return nil, findings[0]
	}
	if hop, ok := request.Hop.(plan.Particular); ok {
		if err := r.Require(hop.Distribution()); err != nil {
			return nil, err
		}
	}
	seen, err := request.Cache.Observe(ctx, r.Session)
	if err != nil {
		return nil, err
	}
	subject := request.Hop.Subject(r.Catalog)
	_, last := seen.Cluster.Progress.RecordOf(subject)
	if request.Edit.Stateless && last.State() == cluster.Completed {
		request.Edit.From, _ = version.Parse(last.To)
		request.Edit.Made = true
	}
	seen.Policy, seen.Last, seen.Component, seen.Edit, seen.Requester = request.Policy, last, subject.Component, request.Edit, request.Requester
	return seen, nil
}

func (r *Runner) readStatus(ctx context.Context, request Request) (*session.Observation, Outcome, error) {
	seen, err := r.observe(ctx, request)
	if err != nil {
		return nil, Outcome{}, err
	}
	outcome, err := statusOf(ctx, seen, request.Hop)
	return seen, outcome, err
}

func statusOf(ctx context.Context, seen *session.Observation, hop plan.Hop) (Outcome, error) {
	status, err := hop.Status(ctx, seen)
	if err != nil {
		return Outcome{}, err
	}
	if last := seen.Last; last.Unfinished() {
		status.Pending = append(status.Pending, fmt.Sprintf("the hop from %s to %s did not finish", last.From, last.To))
	}
	return Outcome{Status: status, abandoned: len(status.Pending) == 0 && isAbandoned(seen, status), Component: seen.Component, Cluster: seen.Cluster.Name, ClusterID: seen.ClusterID, Last: seen.Last, Leftovers: leftovers(seen)}, nil
}

// leftovers names what outlives a hop whose resource has left the stack, and that no run would otherwise mention.
func leftovers(seen *session.Observation) (notes []string) {
	for _, node := range seen.Cluster.Nodes {
		if drain.Cordoned(node) && node.Object.Spec.Unschedulable {
			notes = append(notes, fmt.Sprintf("%s is still cordoned by a hop. Finish that hop or, once the node is healthy, run `kubectl uncordon %[1]s`.", node.Name))
		}
		notes = append(notes, seen.Machines.Leftovers(seen.Cluster.Progress, node)...)
	}
	return notes
}

// readStatusAfterReboots waits until no recorded node is on its way down or up. One that never settles is left for the
// guards to name.
func (r *Runner) readStatusAfterReboots(ctx context.Context, request Request, live *progress.Tracker) (*session.Observation, Outcome, error) {
	if err := r.AwaitIdle(ctx, live.Awaiting); err != nil {
		return nil, Outcome{}, err
	}
	seen, outcome, err := r.readStatus(ctx, request)
	if err != nil || rebooting(seen) == nil {
		return seen, outcome, err
	}
	err = wait.For(ctx, request.Policy.Rollout.Timeouts.Node, live.Awaiting, func(ctx context.Context) error {
		now, err := r.observe(ctx, request)
		if err != nil {
			return err
		}
		return rebooting(now)
	})
	if err != nil && !errors.As(err, new(*wait.Timeout)) {
		return nil, outcome, err
	}
	return r.readStatus(ctx, request)
}

func rebooting(seen *session.Observation) error {
	for address, step := range seen.Last.Steps {
		node, known := seen.Cluster.Node(address)
		switch {
		case !known || !seen.Policy.Rollout.Covers(node):
		case node.Unreachable != "":
			return fmt.Errorf("%s, which the last run left at its %s, does not answer", node.Name, step.Action)
		// A node that the last run saw fail may never get past booting, and must not hold up the way back.
		case !node.Running() && (!node.Booting() || !slices.Contains([]cluster.HopState{cluster.Failed, cluster.Interrupted}, seen.Last.State()) || node.OS.Version.Tag() != seen.Last.To):
			return fmt.Errorf("%s, which the last run left at its %s: %s", node.Name, step.Action, node.Unready)
		}
	}
	return nil
}
