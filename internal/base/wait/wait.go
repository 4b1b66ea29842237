// Package wait runs an assertion until it holds, so that one function serves before a step and after it.
//
// It decides from state, not from a stream: every connection to a cluster breaks at some point in a hop.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// Quick changes are seen at once, and a long wait does not load the cluster: the pause grows with the time waited.
	shortestPause = 50 * time.Millisecond
	longestPause  = 2 * time.Second
	pauseShare    = 25
	// repeatReason brings a lasting reason back after a wait beside this one has had its say.
	repeatReason = 5 * time.Second
)

// Timeout says what was still wrong when the time ran out.
type Timeout struct {
	After time.Duration
	Last  error
}

func (t *Timeout) Error() string { return fmt.Sprintf("after %s: %v", t.After, t.Last) }
func (t *Timeout) Unwrap() error { return t.Last }

type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Final marks an assertion's error as one that waiting will not fix.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return final{err}
}

// Over reports whether ctx has ended, or is about to: gRPC and sockets go by the clock, and so can fail
// for a deadline a moment before ctx.Err says so.
func Over(ctx context.Context) bool {
	deadline, bounded := ctx.Deadline()
	return ctx.Err() != nil || bounded && !time.Now().Before(deadline)
}

// For calls assert until it returns nil, and tells awaited (which may be nil) why not: when the reason changes,
// and now and then while it stays.
// It fails with a *Timeout, with a Final error, or with the reason why ctx ended.
//
// A wait that the process has slept through starts again, since what it saw last may no longer be true.
func For(ctx context.Context, timeout time.Duration, awaited func(reason string), assert func(context.Context) error) error {
	for {
		stop := watchForSuspension()
		err := poll(ctx, timeout, awaited, assert)
		if suspended := stop(); !suspended || !errors.As(err, new(*Timeout)) || errors.As(err, new(final)) {
			return err
		}
	}
}

func poll(ctx context.Context, timeout time.Duration, awaited func(reason string), assert func(context.Context) error) error {
	start := time.Now()
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var (
		last     error
		reported time.Time
	)
	for bounded.Err() == nil || last == nil {
		err := assert(bounded)
		if err == nil {
			return nil
		}
		if errors.As(err, new(final)) {
			return err
		}
		// A call cut short by the deadline says less than the answer before it.
		if Over(bounded) && last != nil {
			break
		}
		if awaited != nil && ctx.Err() == nil && (last == nil || last.Error() != err.Error() || time.Since(reported) > repeatReason) {
			awaited(err.Error())
			reported = time.Now()
		}
		last = err

		select {
		case <-bounded.Done():
		case <-time.After(min(max(time.Since(start)/pauseShare, shortestPause), longestPause)):
		}
	}
	if Over(ctx) {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	return &Timeout{After: timeout, Last: last}
}

// Steady is For, until the assertion has held for some time without a break.
func Steady(ctx context.Context, timeout, steady time.Duration, awaited func(reason string), assert func(context.Context) error) error {
	var since time.Time
	return For(ctx, timeout, awaited, func(ctx context.Context) error {
		if err := assert(ctx); err != nil {
			since = time.Time{}
			return err
		}
		if since = cmp.Or(since, time.Now()); time.Since(since) < steady {
			return fmt.Errorf("it must stay healthy for %s", steady)
		}
		return nil
	})
}

// WhileAdvancing is For, with a timeout that starts again each time that assert counts more done than ever before.
// It suits work that takes as long as the cluster is large.
func WhileAdvancing(ctx context.Context, timeout time.Duration, awaited func(reason string), assert func(context.Context) (done int, err error)) error {
	for most, finished := 0, false; !finished; {
		err := For(ctx, timeout, awaited, func(ctx context.Context) error {
			done, err := assert(ctx)
			if finished = err == nil; done <= most {
				return err
			}
			most = done
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
