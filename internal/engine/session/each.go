package session

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// Pull has all nodes pull at once, and names each that failed.
func (s *Observation) Pull(ctx context.Context, awaiting func(string), nodes []cluster.Node, pull func(context.Context, cluster.Node) error) error {
	awaiting("images on " + report.Count(len(nodes), "node"))
	timeout := s.Policy.Rollout.Timeouts.Pull
	return Each(ctx, nodes, func(ctx context.Context, node cluster.Node) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := pull(ctx, node); errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
			return fmt.Errorf("%s did not finish its pull within %s (rollout.timeouts.pull)", node.Name, timeout)
		} else if err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
		return nil
	})
}

// Each works on the nodes side by side, and lets one that has begun come to its end.
func Each[T any](ctx context.Context, targets []T, work func(context.Context, T) error) error {
	failures := make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(ParallelNodes)
	for i, t := range targets {
		group.Go(func() error {
			failures[i] = work(ctx, t)
			return nil
		})
	}
	return errors.Join(append(failures, group.Wait())...)
}
