package health

import (
	"context"
	"fmt"
	"time"
)

const (
	// soakRounds is the least number of times that a soak runs every gate and check, and soakPause the most time between two.
	soakRounds = 10
	soakPause  = 15 * time.Second
	// soakRestarts is how often a soak starts again before it gives up.
	soakRestarts = 3
)

// Soak returns once the gates have passed for some time without a break. It tells soaking when that will be.
// An error from stop ends it sooner.
func (g Gates) Soak(ctx context.Context, baseline []string, lasts time.Duration, soaking func(until time.Time), stop func() error) error {
	for ends, restarts := time.Now().Add(lasts), 0; time.Now().Before(ends); {
		soaking(ends)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(lasts/soakRounds, soakPause)):
		}
		if err := stop(); err != nil {
			return err
		}
		red := g.round(baseline)(ctx)
		if red == nil {
			continue
		}
		if restarts++; restarts > soakRestarts {
			return fmt.Errorf("the health gates did not pass for %s without a break, in %d tries: %w", lasts, restarts, red)
		}
		if err := g.Wait(ctx, baseline); err != nil {
			return err
		}
		ends = time.Now().Add(lasts)
	}
	return nil
}
