package explore_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/tests/fake"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func windowIsOpen(stack *fake.Stack, component cluster.Component) bool {
	return stack.Rollout.Window == nil || hasWaiver(stack, component, "outside-window") || time.Since(time.Now().Truncate(windowEvery)) < windowLasts
}

func hasWaiver(stack *fake.Stack, component cluster.Component, guard string) bool {
	return slices.ContainsFunc(stack.Waivers, func(w policy.Waiver) bool { return w.Component == component && w.Guard == guard })
}

func covers(stack *fake.Stack, node string) bool {
	return (len(stack.Rollout.Only) == 0 || slices.Contains(stack.Rollout.Only, node)) && !slices.Contains(stack.Rollout.Skip, node)
}

// starts reports whether an event is part of a step. A hook that sets the chart's owner off is.
func starts(e fake.Event) bool {
	return e.Kind == fake.Change || e.Kind == fake.Reboot || e.Kind == fake.Command || e.Kind == fake.Cordon || e.Moment == policy.BeforeNode || e.Moment == policy.AfterDrain ||
		e.Kind == fake.Hook && !e.To.IsZero() || e.Kind == fake.Record
}

// stepKey is the node, for a step with hooks. A control plane's pods may have a step of their own, and the chart has no node.
func stepKey(e fake.Event) string {
	if e.Process != "" && !e.MovesKubelet {
		return e.Node + " " + string(e.Process) + " " + e.To.String()
	}
	return e.Node
}

func stepOf(e fake.Event) step { return step{e.Node, e.Process == cluster.Kubelet} }

// check holds one event to the rules.
func (m *model) check(r *runModel, h *hop, e fake.Event) {
	stack := r.Stack
	if e.Node != "" && !covers(stack, e.Node) {
		m.failLocked("rollout", "%s, which the rollout leaves out", e)
	}
	if e.Kind == fake.Undo && stack.Rollout.OnFailure != policy.RollBack {
		m.failLocked("consent", "%s, though onFailure is stop", e)
	}
	if e.Kind != fake.Undo && e.Kind != fake.Reboot && e.To.Less(e.From) && !r.consented {
		m.failLocked("consent", "%s, and nobody has asked for that", e)
	}
	waivers, failed := h.failed[stepOf(e)]
	again := failed && e.Kind == fake.Change && e.From != e.To
	waived := waivers[stack] || slices.Contains(h.waivedEarlier, stack) && hasWaiver(stack, e.Component, "retry")
	if again && stack.Rollout.Retry == policy.RetryManual && !waived {
		m.failLocked("retry", "%s again, without a waiver", e)
	}

	// A step without hooks shows only at its change, which may come after a wait for another API server.
	begun := stepKey(e) != e.Node && r.wroteFreely
	startsStep := starts(e) && !h.open[stepKey(e)] && !begun
	hopHook := e.Moment == policy.BeforeHop || e.Moment == policy.AfterHop
	if r.pausedAt != "" && (r.pausedAt != e.Component || startsStep || e.Moment == policy.AfterHop || hopHook && len(h.open) == 0) {
		m.failLocked("pause", "%s, after a pause was accepted", e)
	}
	if windowIsOpen(stack, e.Component) || r.rescue {
		r.startedInWindow[e.Node] = r.startedInWindow[e.Node] || starts(e)
		return
	}
	if !r.mayRun || startsStep || again && !begun && !r.startedInWindow[e.Node] || e.Moment == policy.BeforeHop && len(h.open) == 0 {
		m.failLocked("window", "%s, outside the window", e)
	}
}

var nodeName = regexp.MustCompile(`(cp|worker)-\d`)

// checkAgainstPreview compares an update with the preview that came just before it, up to the first hop that ran.
func (m *model) checkAgainstPreview(run *fake.Run, previewed, results []fake.Result) {
	r := m.runs[run.ID]
	for i, result := range results {
		if i >= len(previewed) || previewed[i].Component != result.Component {
			m.fail("preview", "the update came to %s, and the preview did not", result.Component)
			return
		}
		said, changed := previewed[i], r.changed[result.Component]
		if want, got := stoppedBy(said.Err), stoppedBy(result.Err); !slices.Equal(want, got) && (result.Err == nil || result.Touched || got != nil) {
			m.fail("preview", "the preview of %s was stopped by %v, and the update by %v", result.Component, want, got)
		}
		if said.Shown == nil {
			if result.Touched {
				m.fail("preview", "the preview had no hop of %s, and the update made one", result.Component)
			}
			continue
		}
		m.checkPlan(r, said.Shown, result, changed)
		return
	}
}

func (m *model) checkPlan(r *runModel, shown *report.Plan, result fake.Result, changed []string) {
	var planned []string
	for _, row := range shown.Rows {
		if row.Label == "order" {
			planned = nodeName.FindAllString(row.Text, -1)
		}
	}
	for _, node := range changed {
		if node != "" && !slices.Contains(planned, node) {
			m.fail("preview", "the update changed %s, which the plan does not name", node)
		}
	}
	for _, node := range planned {
		if result.Err == nil && !slices.Contains(changed, node) {
			m.fail("preview", "the update succeeded, and did not change %s as planned", node)
		}
	}
	for _, ruling := range shown.Verdict.Rulings {
		blocked := errors.As(result.Err, new(*report.BlockedError))
		if ruling.Guard != guard.OutsideWindow || ruling.Waiver != nil || windowIsOpen(r.Stack, result.Component) || len(shown.Verdict.Stopping()) > 0 {
			continue
		}
		if strings.Contains(ruling.Next, "changes nothing") != blocked {
			m.fail("preview", "the preview said %q, and the update ended with: %v", ruling.Next, result.Err)
		}
	}
}

// stoppedBy leaves out the window, of which a preview only warns.
func stoppedBy(err error) (guards []guard.Name) {
	if blocked, ok := errors.AsType[*report.BlockedError](err); ok {
		for _, ruling := range blocked.Verdict.Stopping() {
			if ruling.Guard != guard.OutsideWindow {
				guards = append(guards, ruling.Guard)
			}
		}
	}
	return guards
}

// checkStatusDuring asks `hop status` while a run may hold the lock.
func (m *model) checkStatusDuring(run *fake.Run, from *fake.Stack) {
	holds := func() (cluster.Component, bool) {
		state := m.cluster.State()
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.runs[run.ID].component, m.runs[run.ID].holding && state.APIIsUp
	}
	at, before := holds()
	now, err := from.Start().Status()
	if still, after := holds(); err == nil && before && after && at == still && now.State != status.Running {
		m.fail("status", "it says %s while a hop runs", now.State)
	}
}

// stateAfter is what `hop status` calls each ending.
var stateAfter = map[string]status.State{"paused": status.Paused, "failed": status.Failed, "interrupted": status.Interrupted, "killed": status.Interrupted}

// checkStatus asks `hop status` while nothing runs.
func (m *model) checkStatus(from *fake.Stack) {
	now, err := from.Start().Status()
	if err != nil {
		return
	}
	m.note(now)
	state := m.cluster.State()
	if now.State == status.Idle {
		for component, h := range m.hops {
			if h.unfinished() && h.ending != "killed" {
				m.fail("status", "it says idle, and the hop of %s was %s", component, h.ending)
			}
		}
		for i, node := range state.Nodes {
			leftBehind := now.Nodes[i].Step != "" || slices.ContainsFunc(now.LeftBehind, func(line string) bool { return strings.HasPrefix(line, node.Name+",") })
			if (node.Cordoned || node.Up && node.NextBoot != node.Talos && m.cluster.Settled()) && !leftBehind {
				m.fail("status", "it says idle, and nothing of %s, which is cordoned or has another Talos installed", node.Name)
			}
		}
		return
	}
	if now.Hop == nil {
		m.fail("status", "it says %s, and names no hop", now.State)
		return
	}
	h := m.hops[now.Hop.Component]
	endings := slices.Clone(h.attempts)
	if h.unfinished() {
		endings = append(endings, h.ending)
	}
	// A run may be killed just after it has written how it ended.
	if !slices.ContainsFunc(endings, func(ending string) bool {
		return stateAfter[ending] == now.State || ending == "killed" && now.State != status.Running
	}) {
		m.fail("status", "it says %s of %s, whose runs ended as %v", now.State, now.Hop.Component, endings)
	}
}

// checkArrived is for a stack whose update has succeeded, with hop idle.
func (m *model) checkArrived(stack *fake.Stack) {
	state := m.cluster.State()
	for _, node := range state.Nodes {
		if !covers(stack, node.Name) {
			continue
		}
		if want, managed := stack.Versions[cluster.Talos]; managed && (node.Talos != want || node.NextBoot != want) {
			m.fail("advice", "hop is idle, and %s has Talos %s, and %s for its next boot", node.Name, node.Talos, node.NextBoot)
		}
		if want, managed := stack.Versions[cluster.Kubernetes]; managed && !stack.Trial && (node.OnTrial || slices.ContainsFunc(node.Kubernetes, func(v version.Version) bool { return v != want })) {
			m.fail("advice", "hop is idle, and %s has Kubernetes %v", node.Name, node.Kubernetes)
		}
	}
	if want, managed := stack.Versions[fake.Chart]; managed && state.Chart != want {
		m.fail("advice", "hop is idle, and the chart is at %s", state.Chart)
	}
}
