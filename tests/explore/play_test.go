package explore_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hop-cluster/hop/tests/fake"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// play is one scenario under way. Its two stacks start alike, and are edited apart.
type play struct {
	scenario
	cluster *fake.Cluster
	stacks  [2]*fake.Stack
	model   *model
	// reboots, if set, is the command that the operator runs in place of an update.
	reboots *fake.Reboots
	// before holds the version that a stack had before its last edit.
	before map[edit]version.Version
	// afterSkip matches otherHop, and is the hop to finish after the update for which a finding has had a node skipped.
	afterSkip []string
}

type edit struct {
	stack     *fake.Stack
	component cluster.Component
}

func (s scenario) play() *play {
	p := s.begin()
	p.doAll(append(slices.Clone(s.actions), action{Verb: followAdvice}))
	// What hop has left to its clean-up timers must end with the sequence.
	time.Sleep(time.Minute)
	return p
}

func (s scenario) begin() *play {
	p := &play{scenario: s, cluster: fake.New(s.shape), before: map[edit]version.Version{}}
	p.model = newModel(p.cluster)
	for i, name := range []string{"main", "other"} {
		p.stacks[i] = p.cluster.NewStack(name)
		p.stacks[i].Rollout.MaxUnavailable, p.stacks[i].Stateless = s.shape.MaxUnavailable, s.stateless[i]
		p.stacks[i].OnlyIfNeeded = s.onlyIfNeeded
		s.settings.apply(&p.stacks[i].Rollout, p.cluster.State().Nodes)
		for component, adopted := range p.stacks[i].Versions {
			p.model.had[target{p.stacks[i], component, adopted}] = !s.stateless[i]
		}
	}
	return p
}

func (p *play) doAll(actions []action) {
	for _, a := range actions {
		if p.model.broken == nil {
			p.model.note(a)
			p.do(a)
		}
	}
}

func (p *play) String() string {
	return fmt.Sprintf("%+v, stateless: %v, only if needed: %v\n%s\n%s", p.shape, p.stateless, p.onlyIfNeeded, set(p.settings), p.model.history())
}

// set prints the fields of a struct that are not zero.
func set(v any) string {
	var fields []string
	for field, value := range reflect.ValueOf(v).Fields() {
		if !value.IsZero() {
			fields = append(fields, fmt.Sprintf("%s: %v", field.Name, value))
		}
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func (s settings) String() string { return set(s) }

func (a action) String() string { return "== " + set(a) }

func waitUntil(m moment) {
	if offset, waits := map[moment]time.Duration{opening: time.Second, closing: windowLasts - 6*time.Second, closed: windowLasts + time.Minute}[m]; waits {
		time.Sleep(time.Until(time.Now().Truncate(windowEvery).Add(windowEvery + offset + 11*time.Millisecond)))
	}
}

func (p *play) do(a action) {
	if a.Heal {
		p.cluster.Heal()
	}
	waitUntil(a.WaitUntil)
	if nodes := p.cluster.State().Nodes; a.Fault != "" && !slices.Contains(fake.ClusterFaults, a.Fault) {
		p.cluster.Break(a.Fault, nodes[a.FaultOn%len(nodes)].Name)
	} else if a.Fault != "" {
		p.cluster.Break(a.Fault, string(fake.Moments[a.FaultOn%len(fake.Moments)]))
	}

	p.cluster.Publish(a.Publish...)
	stack := p.stacks[a.Stack]
	if a.Verb != waive {
		p.reboots = nil
	}
	switch a.Verb {
	case reboot:
		p.reboots = p.rebootsOf(a)
	case followAdvice:
		p.followAdvice(stack)
		return
	case upgrade:
		p.setVersion(stack, a.Component, p.next(stack, a.Component))
	case goBack:
		p.setVersion(stack, a.Component, cmp.Or(p.before[edit{stack, a.Component}], version.MustParse(releases[a.Component][0])))
	case tryMinor:
		stack.Trial = true
		p.setVersion(stack, cluster.Kubernetes, version.MustParse(releases[cluster.Kubernetes][2]))
	case endTrial:
		stack.Trial = false
	case waive:
		p.pasteWaivers(stack, p.preview(stack), true)
	case reconfigure:
		a.Settings.apply(&stack.Rollout, p.cluster.State().Nodes)
	case giveUp:
		p.setVersion(stack, a.Component, version.Version{})
	case catchUp:
		other := p.stacks[1-a.Stack]
		for component := range releases {
			p.setVersion(stack, component, other.Versions[component])
		}
		stack.Trial = other.Trial
	}
	p.update(stack, a)
}

func (p *play) next(stack *fake.Stack, component cluster.Component) version.Version {
	all := releases[component]
	return version.MustParse(all[min(slices.Index(all, stack.Versions[component].String())+1, len(all)-1)])
}

// setVersion removes the resource for a zero version. The waivers of the old target go with it.
func (p *play) setVersion(stack *fake.Stack, component cluster.Component, v version.Version) {
	if stack.Versions[component] == v {
		return
	}
	p.before[edit{stack, component}] = stack.Versions[component]
	stack.Waivers = slices.DeleteFunc(stack.Waivers, func(w policy.Waiver) bool { return w.Component == component })
	if stack.Versions[component] = v; v.IsZero() {
		delete(stack.Versions, component)
	}
}

func (p *play) start(stack *fake.Stack) *fake.Run {
	run := stack.Start()
	run.Reboots = p.reboots
	return run
}

func (p *play) preview(stack *fake.Stack) []fake.Result {
	run := p.start(stack)
	results := run.Preview()
	p.model.previewed(run)
	return results
}

// pasteWaivers reports whether there was any to paste. An impatient operator waives the window too.
func (p *play) pasteWaivers(stack *fake.Stack, previewed []fake.Result, impatient bool) (pasted bool) {
	for _, result := range previewed {
		if result.Shown == nil {
			continue
		}
		verdict := result.Shown.Verdict
		for _, ruling := range verdict.Rulings {
			if ruling.Waiver == nil && (ruling.Level == guard.Block || impatient && (ruling.SinceHopBegan || ruling.Guard == guard.OutsideWindow)) {
				waiver := policy.Waiver{Guard: string(ruling.Guard), Component: result.Component, Target: verdict.Hop.Target, Subject: ruling.Subject, Problems: ruling.Problems}
				stack.Waivers, pasted = append(stack.Waivers, waiver), true
				p.model.waived(stack, waiver)
			}
		}
	}
	return pasted
}

// update runs `pulumi up` with an action's mishap, and then asks `hop status`.
func (p *play) update(stack *fake.Stack, a action) []fake.Result {
	var (
		previewed []fake.Result
		settled   bool
	)
	if a.Preview {
		settled = p.cluster.Settled()
		previewed = p.preview(stack)
	}
	run := p.start(stack)
	var (
		beside sync.WaitGroup
		events atomic.Int32
		struck atomic.Bool
	)
	p.cluster.After = func(e fake.Event) {
		// These events are inside hop's own calls, which a mishap that takes time would hold up.
		between := (e.Kind == fake.Record || e.Kind == fake.Summary || e.Kind == fake.Lock) && a.Mishap != kill && a.Mishap != ctrlC
		if a.Mishap == "" || e.Run != run || int(events.Add(1)) <= a.AtEvent || between || a.AtHook != "" && e.Moment != a.AtHook || struck.Swap(true) {
			return
		}
		if a.Delay == 0 && a.Mishap != rival {
			p.strike(a, run)
			return
		}
		beside.Go(func() {
			time.Sleep(a.Delay)
			p.strike(a, run)
		})
	}
	results := p.model.run(run)
	beside.Wait()
	p.cluster.After = nil
	if settled && !struck.Load() {
		p.model.checkAgainstPreview(run, previewed, results)
	}
	p.model.checkStatus(stack)
	return results
}

func (p *play) strike(a action, run *fake.Run) {
	p.model.note(a.Mishap)
	switch other := p.stacks[1-a.Stack]; a.Mishap {
	case kill:
		run.Kill()
	case ctrlC:
		run.Interrupt()
	case rival:
		p.model.run(other.Start())
	case watch:
		p.model.checkStatusDuring(run, other)
	case pause:
		if id, err := other.Start().Pause(); err == nil {
			p.model.paused(id)
		}
	}
}
