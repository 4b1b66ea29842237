package fake

import (
	"cmp"
	"context"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Chart is the one add-on. The catalog does not know it.
const Chart cluster.Component = "addon"

const (
	ownerTime     = 2 * time.Second
	slowOwnerTime = 5 * time.Minute
)

type release struct {
	version version.Version
	ready   bool
	// told is the version that the owner has in Git, and good the one that ChartFails spares.
	told, good version.Version
}

func (c *Cluster) chartIsUp() bool {
	return c.chart.ready && (!c.has(ChartFails) || c.chart.version == c.chart.good)
}

func (c *Cluster) applyChart(to version.Version) {
	if c.chart.version != to {
		c.chart.version, c.chart.ready = to, false
		c.after(restartTime, func() { c.chart.ready = true })
	}
}

// tellOwner is a commit to Git.
func (c *Cluster) tellOwner(to version.Version) {
	if c.has(DeafOwner) || c.chart.told == to {
		return
	}
	takes := ownerTime
	if c.chart.told = to; c.has(SlowOwner) {
		takes = slowOwnerTime
	}
	c.after(takes, func() { c.applyChart(c.chart.told) })
}

// chartHop has the steps of the real chart hop, without Helm.
type chartHop struct {
	*Run
	target version.Version
}

func (chartHop) Subject(*catalog.Catalog) cluster.Subject { return cluster.Subject{Component: Chart} }

func (h chartHop) release(ctx context.Context) (release, error) {
	return read(ctx, h.Run, func(c *Cluster) (release, error) {
		now := c.chart
		now.ready = c.chartIsUp()
		return now, nil
	})
}

func (h chartHop) Status(ctx context.Context, _ *session.Observation) (plan.Status, error) {
	now, err := h.release(ctx)
	status := plan.Status{Current: now.version}
	if now.version != h.target {
		status.Pending = []string{"the release is at " + now.version.String()}
	}
	return status, err
}

func (h chartHop) Plan(ctx context.Context, s *session.Observation) (*plan.Plan, error) {
	before, err := h.release(ctx)
	if err != nil {
		return nil, err
	}
	step := plan.Step{Name: "release addon", Disruption: plan.Restart, AllChecks: true}
	step.Verify = func(ctx context.Context, env plan.Env) error { return h.await(ctx, env, h.target) }
	if h.cluster.shape.Escorted {
		step.Repairs, step.Watches, step.Begun, step.Apply = true, true, before.told == h.target, h.awaitGit
	} else {
		step.Repairs, step.Begun = s.Last.Unfinished(), s.Resumes(h.target.String()) && before.version == h.target
		step.Apply = func(ctx context.Context, _ plan.Env) error { return h.apply(ctx, Change, h.target) }
		if fallback, _ := version.Parse(cmp.Or(s.Last.Notes["fallback"], before.version.String())); fallback != h.target {
			step.Undo = func(ctx context.Context, env plan.Env) (string, error) {
				if err := h.apply(ctx, Undo, fallback); err != nil {
					return "", err
				}
				return "it runs what it did before", h.await(ctx, env, fallback)
			}
		}
	}
	p := &plan.Plan{From: before.version.String(), To: h.target.String(), Steps: []plan.Step{step}}
	if !s.Last.Unfinished() {
		p.Notes = map[string]string{"fallback": p.From}
	}
	p.Findings, err = versions.Findings(ctx, s, map[string]version.Version{"": before.version}, h.target)
	return p, err
}

func (h chartHop) apply(ctx context.Context, kind Kind, to version.Version) error {
	c := h.cluster
	return h.write(ctx, func(e *Event) (func() error, error) {
		e.Kind, e.From, e.To, e.Fails = kind, c.chart.version, to, c.has(ChartFails) && to != c.chart.good
		return func() error {
			c.applyChart(to)
			return nil
		}, nil
	})
}

func (h chartHop) awaitGit(ctx context.Context, env plan.Env) error {
	return h.poll(ctx, env, env.Policy.Rollout.Timeouts.Gate, "Git has not set the version", func(now release) bool { return now.told == h.target })
}

func (h chartHop) await(ctx context.Context, env plan.Env, v version.Version) error {
	return h.poll(ctx, env, env.Policy.Rollout.Timeouts.Node, "the release is not ready", func(now release) bool { return now.version == v && now.ready })
}

func (h chartHop) poll(ctx context.Context, env plan.Env, timeout time.Duration, unmet string, holds func(release) bool) error {
	return wait.For(ctx, timeout, env.Awaiting, func(ctx context.Context) error {
		_ = sleep(ctx, restartTime)
		now, err := h.release(ctx)
		return cmp.Or(err, failsIf(!holds(now), unmet)())
	})
}
