package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

const (
	// DefaultTimeout bounds one attempt of a check.
	DefaultTimeout = 30 * time.Second
	// DefaultNetworkTimeout leaves a network check room to pull its image.
	DefaultNetworkTimeout = 3 * time.Minute
	// retryPause keeps a failing check from hammering a site, or from starting pods without end.
	retryPause = time.Second
)

// hasEffects reports whether running the check could change something.
func hasEffects(check policy.Check) bool {
	return check.Network != nil || check.PodExec != nil || check.Command != nil
}

// checkKey has a node only for a nodeFile check, which one node may fail while the others pass.
func checkKey(name, node string) string { return fmt.Sprintf("check/%q/%s", name, node) }

// failsFor is the failure of a check that can name the objects or alerts which it fails for.
type failsFor struct {
	error
	names []string
}

// checking is the checks of one wait. One that has passed is not run again.
type checking struct {
	gates    Gates
	baseline []string
	pending  []policy.Check
	failure  error
	failed   time.Time
}

func (g Gates) newChecking(baseline []string) *checking {
	return &checking{gates: g, baseline: baseline, pending: slices.DeleteFunc(slices.Clone(g.Policy.Checks), func(check policy.Check) bool {
		// The other kinds tell what fails, and so can fail for something new.
		opaque := hasEffects(check) || check.HTTP != nil
		return opaque && excused(baseline, cluster.Problem{Key: checkKey(check.Name, "")})
	})}
}

func (c *checking) attempt(ctx context.Context, nodes []cluster.Node) error {
	if time.Since(c.failed) < retryPause {
		return c.failure
	}
	problems := c.gates.runChecks(ctx, c.pending, nodes)
	c.pending = slices.DeleteFunc(c.pending, func(check policy.Check) bool {
		return !slices.ContainsFunc(problems, func(p cluster.Problem) bool { return p.Subject == check.Name && !excused(c.baseline, p) })
	})
	c.failure, c.failed = blockingProblems(problems, c.baseline), time.Now()
	return c.failure
}

// runChecks makes one attempt at each check, side by side.
func (g Gates) runChecks(ctx context.Context, checks []policy.Check, nodes []cluster.Node) []cluster.Problem {
	type attempt struct {
		check policy.Check
		node  cluster.Node
		err   error
	}
	var attempts []*attempt
	for _, check := range checks {
		if check.NodeFile == nil {
			attempts = append(attempts, &attempt{check: check})
			continue
		}
		for _, node := range nodes {
			attempts = append(attempts, &attempt{check: check, node: node})
		}
	}

	var (
		group errgroup.Group
		// A network check ends by removing all probe pods.
		probing sync.Mutex
	)
	group.SetLimit(parallelCalls)
	for _, a := range attempts {
		group.Go(func() error {
			if a.check.Network != nil {
				probing.Lock()
				defer probing.Unlock()
			}
			a.err = g.runCheck(ctx, a.check, a.node)
			return nil
		})
	}
	_ = group.Wait()

	var problems []cluster.Problem
	for _, a := range attempts {
		if a.err == nil {
			continue
		}
		problem := cluster.Problem{Key: checkKey(a.check.Name, a.node.Name), Area: cluster.AreaChecks, Subject: a.check.Name, Seen: "fails: " + a.err.Error()}
		if failure, ok := errors.AsType[failsFor](a.err); ok {
			problem.Causes = failure.names
		} else if a.node.Name != "" {
			problem.Causes = []string{a.node.Name}
		}
		problems = append(problems, problem)
	}
	return problems
}

func (g Gates) runCheck(ctx context.Context, check policy.Check, node cluster.Node) (err error) {
	timeout := cmp.Or(check.Timeout, DefaultTimeout)
	switch {
	case check.Command != nil:
		return hook.Command(*check.Command).Run(ctx, timeout, nil, nil)
	case check.Network != nil:
		return g.checkNetwork(ctx, check.Network, cmp.Or(check.Timeout, DefaultNetworkTimeout+check.Network.Within))
	}

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch {
	case check.Object != nil:
		err = g.checkObjects(ctx, check.Object)
	case check.NodeFile != nil:
		err = g.checkNodeFile(ctx, check.NodeFile, node)
	case check.HTTP != nil:
		err = checkHTTP(ctx, check.HTTP)
	case check.PodExec != nil:
		err = g.checkPodExec(ctx, check.PodExec)
	case check.Alerts != nil:
		err = g.checkAlerts(ctx, check.Alerts)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", timeout)
	}
	return err
}
