// Package health decides whether a cluster is fit for a hop, and for its next step.
//
// One round reads the cluster into a snapshot, and pure functions turn that into problems. Before a hop the problems
// become findings, and their keys the baseline. During it the same round is repeated until only the baseline is red.
//
// Status outlives a reboot: the API says Ready until someone reports otherwise. So a Node counts only with the boot ID
// that its machine gives, and a pod or a volume only with news from after the boot.
package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Gates are the built-in gates, those of the catalog, and the operator's checks.
type Gates struct {
	Machines driver.Machines
	Etcd     driver.Etcd
	Kube     *kube.Client
	Catalog  *catalog.Catalog
	Policy   policy.Policy
	// Began is when the hop did, and zero before that.
	Began time.Time
	// OldAlerts is what FiringAlerts gave at that time.
	OldAlerts []string
	// SkipForbidden makes Evaluate list what the credentials may not read, where it would count that as unhealthy.
	SkipForbidden bool
	// Awaiting, if set, hears what a wait is for.
	Awaiting func(string)
}

// Verdict is the cluster's health before a hop.
type Verdict struct {
	// Gates names what will be waited for.
	Gates    []string
	Problems []cluster.Problem
	Findings []guard.Finding
	// Unhealthy holds the keys of all that is red now: the baseline.
	Unhealthy []string
	// Unread names what SkipForbidden has left out.
	Unread []string
}

// Evaluate runs every gate once. A preview leaves out the checks that run a command or a pod.
func (g Gates) Evaluate(ctx context.Context, c *cluster.Cluster, w *cluster.Workloads, preview bool) (Verdict, error) {
	s := &snapshot{nodes: c.Nodes, etcd: c.Etcd, workloads: w}
	if err := kube.Retry(ctx, func(ctx context.Context) error { return g.readObjects(ctx, s, betweenSteps) }); err != nil {
		return Verdict{}, err
	}
	if !preview && slices.ContainsFunc(w.Pods, isProbe) {
		if err := g.removeProbes(ctx); err != nil {
			return Verdict{}, err
		}
	}

	var verdict Verdict
	if g.SkipForbidden {
		verdict.Unread = s.dropForbidden()
	}
	verdict.Gates = append([]string{"etcd", "nodes", "workloads"}, s.addonsFound()...)
	if c.Etcd.Unseen {
		verdict.Gates = verdict.Gates[1:]
	}
	var run []policy.Check
	for _, check := range g.Policy.Checks {
		name := fmt.Sprintf("check %q", check.Name)
		if preview && hasEffects(check) {
			name += " (not run in preview)"
		} else {
			run = append(run, check)
		}
		verdict.Gates = append(verdict.Gates, name)
	}
	problems := append(s.problems(), g.runChecks(ctx, run, c.Nodes)...)
	for _, problem := range problems {
		verdict.Unhealthy = append(verdict.Unhealthy, problem.Keys()...)
	}
	slices.Sort(verdict.Unhealthy)
	verdict.Problems, verdict.Findings = problems, guard.Unhealthy(problems)
	return verdict, context.Cause(ctx)
}

// AfterHop is the baseline for the gates that end a hop. A check that stands in for a guard must hold by then.
func AfterHop(baseline []string, waivers []policy.Waiver) []string {
	return slices.DeleteFunc(slices.Clone(baseline), func(key string) bool {
		return slices.ContainsFunc(waivers, func(w policy.Waiver) bool {
			return strings.HasPrefix(key, checkKey(w.Check, ""))
		})
	})
}

// Wait returns once every gate and check passes, but for the baseline.
func (g Gates) Wait(ctx context.Context, baseline []string) error {
	return g.until(ctx, g.round(baseline))
}

// round looks at every gate and check. Called again, it leaves out the checks that have passed.
func (g Gates) round(baseline []string) func(context.Context) error {
	var raft raftMark
	checks := g.newChecking(baseline)
	return func(ctx context.Context) error {
		s, err := g.read(ctx)
		if err != nil {
			return err
		}
		if err := blockingProblems(s.problems(), baseline); err != nil {
			return err
		}
		// Members are asked at slightly different times, so one that seems behind gets a second look.
		if blockingProblems(raft.behind(s.etcd), baseline) != nil {
			if err := blockingProblems(raft.behind(g.Etcd.Status(ctx, s.controlPlanes())), baseline); err != nil {
				return err
			}
		}
		return checks.attempt(ctx, s.nodes)
	}
}

// WaitDrained returns once what the drain of a node set off, such as a database's switchover, is over.
func (g Gates) WaitDrained(ctx context.Context, node cluster.Node, baseline []string) error {
	return g.until(ctx, func(ctx context.Context) (err error) {
		s := &snapshot{drained: node.Name}
		if err := g.readObjects(ctx, s, afterDrain); err != nil {
			return err
		}
		if len(s.addonsFound()) > 0 {
			if s.nodes, _, err = g.Kube.Nodes(ctx, g.Machines); err != nil {
				return err
			}
			if s.workloads, err = g.Kube.Workloads(ctx); err != nil {
				return err
			}
		}
		return blockingProblems(s.addonProblems(afterDrain), baseline)
	})
}

// WaitChecks returns once the operator's checks pass, but for the baseline.
func (g Gates) WaitChecks(ctx context.Context, baseline []string) error {
	if len(g.Policy.Checks) == 0 {
		return nil
	}
	checks := g.newChecking(baseline)
	return g.until(ctx, func(ctx context.Context) error {
		nodes, _, err := g.Kube.Nodes(ctx, g.Machines)
		if err != nil {
			return err
		}
		return checks.attempt(ctx, nodes)
	})
}

// NodeChecks runs the nodeFile checks on one node, once.
func (g Gates) NodeChecks(ctx context.Context, node cluster.Node, baseline []string) error {
	checks := slices.DeleteFunc(slices.Clone(g.Policy.Checks), func(check policy.Check) bool { return check.NodeFile == nil })
	return blockingProblems(g.runChecks(ctx, checks, []cluster.Node{node}), baseline)
}

// until takes every error for a failing gate, since the API is unreachable at some point in each hop.
func (g Gates) until(ctx context.Context, round func(context.Context) error) error {
	err := wait.For(ctx, g.Policy.Rollout.Timeouts.Gate, g.Awaiting, round)
	if timeout := (*wait.Timeout)(nil); errors.As(err, &timeout) {
		return fmt.Errorf("the health gates still fail %w\nIf that only needs more time, raise rollout.timeouts.gate", err)
	}
	return err
}

// AllOn is an entry of a baseline that excuses whatever is wrong on one node.
func AllOn(node string) string { return "on/" + node }

// excused reports whether the baseline has the problem, or all that is wrong on its node.
func excused(baseline []string, problem cluster.Problem) bool {
	return problem.Within(baseline) || slices.Contains(baseline, AllOn(problem.Node))
}

// blockingProblems says what is red beyond the baseline, a subject once, with any advice.
func blockingProblems(problems []cluster.Problem, baseline []string) error {
	var subjects, lines, advice []string
	for _, problem := range problems {
		if excused(baseline, problem) || slices.Contains(subjects, problem.Subject) {
			continue
		}
		subjects = append(subjects, problem.Subject)
		if problem.Area == cluster.AreaChecks {
			problem.Subject = fmt.Sprintf("check %q", problem.Subject)
		}
		lines = append(lines, problem.String())
		if problem.Advice != "" && !slices.Contains(advice, problem.Advice) {
			advice = append(advice, problem.Advice)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(append([]string{spelling.Some(lines, 5, "; ") + "."}, advice...), " "))
}
