package explore_test

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/tests/fake"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

// model follows what runs do to the cluster, and knows what they may do. It reads none of hop's records.
type model struct {
	cluster *fake.Cluster

	mu   sync.Mutex
	hops map[cluster.Component]*hop
	runs map[string]*runModel
	// had holds each target that a stack has begun a hop to, or has adopted.
	had map[target]bool
	// endings are those of each run's hops, as its hooks were told, or "killed".
	endings []string
	notes   []note
	upkeep
	// broken is the first rule that was broken.
	broken error
}

type target struct {
	stack     *fake.Stack
	component cluster.Component
	version   version.Version
}

// hop is the latest of one component that got as far as its first step.
type hop struct {
	to version.Version
	// from holds the versions that ran before it, or before the unfinished hops that it took over from.
	from []version.Version
	// consented is true if it may take versions down, and rescue if it undoes a hop that failed.
	consented, rescue bool
	// trial is true if it was asked for as one, also before it has put a node on trial.
	trial bool
	// ending is how its latest run that began has ended, or empty while that runs.
	ending string
	// open holds the steps that have begun and are not through, by node.
	open map[string]bool
	// failed holds the steps that have failed, with the stacks that have waived that since.
	failed map[step]map[*fake.Stack]bool
	// waivedNow and waivedEarlier hold the stacks that have waived a retry of this hop, and of an earlier one. hop counts
	// the attempts of each hop from 1, so an old waiver that was left in the config holds once more.
	waivedNow, waivedEarlier []*fake.Stack
	// attempts are the endings of runs that stopped before the first step, since the latest that did not.
	attempts []string
}

type step struct {
	node    string
	kubelet bool
}

func (h *hop) unfinished() bool { return !h.to.IsZero() && h.ending != "completed" }

func (h *hop) closeStepsWithoutHooks() {
	maps.DeleteFunc(h.open, func(key string, _ bool) bool { return key == "" || strings.Contains(key, " ") })
}

func (h *hop) stoppedUnwillingly() bool { return h.unfinished() && h.ending != "paused" }

// runModel is one process.
type runModel struct {
	*fake.Run
	// pausedAt is the resource at which it accepted a pause, if any.
	pausedAt cluster.Component
	holding  bool
	changed  map[cluster.Component][]string
	resource
}

// target stands in for the nodes of `hop reboot` with a version.
func (r *runModel) target(component cluster.Component) version.Version {
	if component == cluster.Reboots {
		return version.MustParse(fmt.Sprint("1.0.", crc32.ChecksumIEEE(fmt.Append(nil, r.Reboots.Nodes))>>1))
	}
	return r.Stack.Versions[component]
}

// resource is a process's work on one component.
type resource struct {
	component cluster.Component
	// mayRun is true if it took the lock inside its window, or with something to finish.
	mayRun            bool
	wrote, begun      bool
	consented, rescue bool
	ending            string
	failing           []step
	// startedInWindow holds the nodes whose step it has started, or started anew, while it was free to.
	startedInWindow map[string]bool
	// wroteFreely is true if it was free to start a step when it last wrote the record, as each step does first.
	wroteFreely bool
	// closing holds the nodes whose afterNode hook has passed, which counts once the run has lived to write that down.
	closing []string
	// unready holds the nodes that were not Ready when it took the lock.
	unready map[string]bool
}

type note struct {
	at   time.Time
	what any
}

func newModel(c *fake.Cluster) *model {
	m := &model{cluster: c, hops: map[cluster.Component]*hop{}, runs: map[string]*runModel{}, had: map[target]bool{}, upkeep: newUpkeep()}
	for _, component := range append([]cluster.Component{cluster.OSPackages, cluster.Reboots}, fake.Components...) {
		m.hops[component] = &hop{open: map[string]bool{}, failed: map[step]map[*fake.Stack]bool{}}
	}
	c.Watch = m.watch
	return m
}

func (m *model) note(what any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notes = append(m.notes, note{time.Now(), what})
}

func (m *model) history() string {
	var text strings.Builder
	for _, n := range m.notes {
		fmt.Fprintf(&text, "%s %s\n", n.at.UTC().Format(time.TimeOnly), strings.ReplaceAll(fmt.Sprint(n.what), "\n", "\n           "))
	}
	return text.String()
}

func (m *model) fail(rule, format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failLocked(rule, format, args...)
}

func (m *model) failLocked(rule, format string, args ...any) {
	if m.broken == nil {
		m.broken = fmt.Errorf("[%s] %s", rule, fmt.Sprintf(format, args...))
		m.notes = append(m.notes, note{time.Now(), "!! " + m.broken.Error()})
	}
}

func (m *model) lastEnding() string { return m.endings[len(m.endings)-1] }

// run follows one `pulumi up`.
func (m *model) run(run *fake.Run) []fake.Result {
	r := &runModel{Run: run, changed: map[cluster.Component][]string{}}
	m.mu.Lock()
	m.runs[run.ID] = r
	m.mu.Unlock()

	results := run.Up()

	apiIsUp := m.cluster.State().APIIsUp
	m.mu.Lock()
	defer m.mu.Unlock()
	r.holding = false
	m.end(r, apiIsUp)
	m.notes = append(m.notes, note{time.Now(), &run.Log})
	for _, result := range results {
		if result.Err != nil {
			m.notes = append(m.notes, note{time.Now(), result.Err})
		} else if result.Component == r.pausedAt && run.Reboots == nil {
			m.failLocked("pause", "the update of %s succeeded after a pause was accepted, so the resources after it go ahead", result.Component)
		} else {
			m.had[target{run.Stack, result.Component, run.Stack.Versions[result.Component]}] = true
		}
	}
	for _, objection := range m.cluster.Referee.Dismiss() {
		m.failLocked("referee", "%s", objection)
	}
	return results
}

// end closes a run's work on one resource. A run that cannot write how it has ended looks like one that died.
func (m *model) end(r *runModel, recorded bool) {
	if !r.wrote {
		return
	}
	ending, h := r.ending, m.hops[r.component]
	if ending == "" || !recorded {
		ending = "killed"
	}
	if m.endings = append(m.endings, ending); !r.begun {
		h.attempts = append(h.attempts, ending)
	} else if h.ending = ending; ending == "failed" {
		m.markFailed(r)
	}
	r.wrote = false
}

func (m *model) markFailed(r *runModel) {
	for _, s := range r.failing {
		m.hops[r.component].failed[s] = map[*fake.Stack]bool{}
	}
}

func (m *model) paused(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runs[id].pausedAt = m.runs[id].component
	m.notes = append(m.notes, note{time.Now(), "the pause is accepted"})
}

func (m *model) waived(stack *fake.Stack, waiver policy.Waiver) {
	m.note(fmt.Sprintf("%s waives %s of %s", stack.Name, waiver.Guard, waiver.Component))
	m.differ = m.differ || waiver.Guard == "package-change"
	if h := m.hops[waiver.Component]; waiver.Guard == "retry" {
		h.waivedNow = append(h.waivedNow, stack)
		for _, waivers := range h.failed {
			waivers[stack] = true
		}
	}
}

func (m *model) previewed(run *fake.Run) { m.note(&run.Log) }

func (m *model) watch(e fake.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Kind != fake.Record && e.Kind != fake.Summary {
		m.notes = append(m.notes, note{time.Now(), e})
	}
	r, h := m.runs[e.Run.ID], m.hops[e.Component]
	if r == nil {
		m.failLocked("preview", "a process that only reads %s", e)
		return
	}
	switch e.Kind {
	case fake.Lock:
		m.locked(r, h, e)
	case fake.Unlock:
		r.holding = false
		m.end(r, true)
	case fake.Summary:
		r.wrote = true
	case fake.Record:
		m.begin(r, h, e)
		r.wroteFreely = windowIsOpen(r.Stack, e.Component) && r.pausedAt == ""
		// Ctrl-C may have cut the hook short.
		maps.DeleteFunc(h.open, func(node string, _ bool) bool { return slices.Contains(r.closing, node) && !r.Interrupted() })
		if r.closing = nil; e.Node != "" {
			m.check(r, h, e)
			m.follow(r, h, e)
		}
	case fake.Uncordon, fake.Forget:
	default:
		m.checkUpkeep(r, h, e)
		m.check(r, h, e)
		m.follow(r, h, e)
	}
}

// locked starts a run's work on a resource. What a dead run left counts from now on, though its process may linger.
func (m *model) locked(r *runModel, h *hop, e fake.Event) {
	for _, other := range m.runs {
		other.holding = false
		m.end(other, true)
	}
	stack, state := r.Stack, e.State()
	to := r.target(e.Component)
	r.holding, r.resource = true, resource{component: e.Component, startedInWindow: map[string]bool{}, unready: map[string]bool{}}
	// A reboot and apt have no undo.
	r.rescue = slices.Contains(fake.Components, e.Component) && h.unfinished() && (h.to == to && h.rescue || h.to != to && h.stoppedUnwillingly() && slices.Contains(h.from, to))
	r.mayRun = windowIsOpen(stack, e.Component) || r.rescue || len(h.open) > 0

	asked := !stack.Rollout.ConfirmRollback || h.stoppedUnwillingly() || h.unfinished() && h.trial || e.Component == cluster.Kubernetes && state.OnTrial()
	r.consented = hasWaiver(stack, e.Component, "unexpected-downgrade") || h.to == to && h.consented || asked && m.had[target{stack, e.Component, h.to}]
	// A stack may take its own trial back, whichever hop has begun since.
	if e.Component == cluster.Kubernetes && state.OnTrial() {
		r.consented = r.consented || m.had[target{stack, e.Component, slices.MaxFunc(state.Versions(e.Component), version.Version.Compare)}] && slices.Contains(h.from, to)
	}

	// A node that is down for good is a circumstance once the operator has decided to go on without it.
	for _, node := range state.Nodes {
		r.unready[node.Name], m.leftOut[node.Name] = !node.Ready, m.leftOut[node.Name] || !covers(stack, node.Name)
		if !node.Up && (!covers(stack, node.Name) || hasWaiver(stack, e.Component, "node-unhealthy") || h.to != to) {
			m.cluster.Referee.Back(node.Name)
		}
	}
}

// begin is the first write of a hop's record in a run.
func (m *model) begin(r *runModel, h *hop, e fake.Event) {
	if r.begun {
		return
	}
	to := r.target(e.Component)
	if !h.unfinished() {
		h.from = nil
	}
	if h.to != to || !h.unfinished() {
		h.waivedNow, h.waivedEarlier = nil, append(h.waivedEarlier, h.waivedNow...)
	}
	if h.to != to {
		if h.unfinished() {
			h.from = append(h.from, h.to)
		}
		if clear(h.failed); e.Component == cluster.Reboots {
			clear(m.rebooted[e.Component])
		}
	}
	h.from = append(h.from, e.State().Versions(e.Component)...)
	h.to, h.consented, h.rescue, h.ending, h.attempts = to, r.consented, r.rescue, "", nil
	h.trial = e.Component == cluster.Kubernetes && r.Stack.Trial && slices.ContainsFunc(h.from, func(v version.Version) bool { return v.Line().Less(to.Line()) })
	r.begun, m.had[target{r.Stack, e.Component, to}] = true, true
}

// follow keeps track of steps.
func (m *model) follow(r *runModel, h *hop, e fake.Event) {
	switch {
	case e.Kind == fake.Hook && e.Moment == policy.Finally, e.Kind == fake.Hook && e.Moment == policy.AfterFailure:
		r.ending = e.Result
		if e.Result == "completed" || e.Result == "paused" {
			h.closeStepsWithoutHooks()
		}
	case e.Kind == fake.Hook && e.Moment == policy.AfterNode:
		if !e.Fails {
			r.closing = append(r.closing, e.Node)
		}
	case e.Kind == fake.Undo:
		if e.State().APIIsUp {
			m.markFailed(r)
		}
	case starts(e) && !h.open[stepKey(e)]:
		h.closeStepsWithoutHooks()
		h.open[stepKey(e)] = true
	}
	if e.Kind == fake.Change || e.Kind == fake.Reboot {
		r.changed[e.Component] = append(r.changed[e.Component], e.Node)
	}
	if s := stepOf(e); e.Kind == fake.Change && e.From != e.To {
		if delete(h.failed, s); e.Fails {
			r.failing = append(r.failing, s)
		}
	}
}
