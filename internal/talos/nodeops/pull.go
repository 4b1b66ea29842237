// Package nodeops holds what several kinds of hop do to nodes: pull images, edit configs, and watch control planes.
package nodeops

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Pull has all nodes pull at once, and names each that failed.
func Pull(ctx context.Context, env plan.Env, nodes []cluster.Node, pull func(context.Context, cluster.Node) error) error {
	env.Awaiting("images on " + report.Count(len(nodes), "node"))
	timeout := env.Policy.Rollout.Timeouts.Pull
	failures := make([]error, len(nodes))
	var pulls errgroup.Group
	pulls.SetLimit(session.ParallelNodes)
	for i, node := range nodes {
		pulls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if err := pull(ctx, node); errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
				failures[i] = fmt.Errorf("%s did not finish its pull within %s (rollout.timeouts.pull)", node.Name, timeout)
			} else if err != nil {
				failures[i] = fmt.Errorf("%s: %w", node.Name, err)
			}
			return nil
		})
	}
	return errors.Join(append(failures, pulls.Wait())...)
}
