package explore_test

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/model/window"
	"github.com/hop-cluster/hop/tests/fake"
)

// releases are the versions that a stack may name. Talos 1.12 upgrades in one call, and 1.13 in three.
var releases = map[cluster.Component][]string{
	cluster.Talos:      {"1.12.11", "1.13.5", "1.13.9", "1.13.11"},
	cluster.Kubernetes: {"1.34.9", "1.34.12", "1.35.2", "1.35.9"},
	fake.Chart:         {"1.0.0", "1.1.0", "1.2.0", "1.3.0"},
	cluster.OSPackages: {"2027.1.0", "2027.2.0", "2027.3.0", "2027.4.0"},
}

// scenario is plain data, drawn in full before anything runs.
type scenario struct {
	shape    fake.Shape
	settings settings
	// stateless says which of the two stacks is a hop.yaml.
	stateless [2]bool
	actions   []action
	// maintenance marks one with reboots, or with package hops. Those may reboot only if needed.
	maintenance, onlyIfNeeded bool
}

// settings are a stack's rollout. The zero value is hop's default.
type settings struct {
	Window, Soak, PauseAfterCanary, PauseAfterControlPlanes bool
	ManualRetry, StopOnFailure, UnconfirmedRollback         bool
	WorkersFirst, DrainKubelets, NoDrain                    bool
	// Skip and Only pick a node by its number, from 1.
	Skip, Only int
}

// The window opens every hour, for two minutes.
const (
	windowEvery = time.Hour
	windowLasts = 2 * time.Minute
)

var hourly, _ = window.New("0 * * * *", windowLasts, "UTC")

func (s settings) apply(r *policy.Rollout, nodes []fake.NodeState) {
	timeouts, maxUnavailable := r.Timeouts, r.MaxUnavailable
	*r = policy.Default().Rollout
	r.Timeouts, r.MaxUnavailable, r.DrainKubelets, r.ConfirmRollback = timeouts, maxUnavailable, s.DrainKubelets, !s.UnconfirmedRollback
	for _, setting := range []struct {
		on  bool
		set func()
	}{
		{s.Window, func() { r.Window = hourly }},
		{s.Soak, func() { r.Soak = 5 * time.Second }},
		{s.PauseAfterCanary, func() { r.PauseAfter = append(r.PauseAfter, policy.AfterCanary) }},
		{s.PauseAfterControlPlanes, func() { r.PauseAfter = append(r.PauseAfter, policy.AfterControlPlanes) }},
		{s.ManualRetry, func() { r.Retry = policy.RetryManual }},
		{s.StopOnFailure, func() { r.OnFailure = policy.Stop }},
		{s.WorkersFirst, func() { r.Order = policy.WorkersFirst }},
		{s.NoDrain, func() { r.Drain = policy.DrainNone }},
		{s.Skip > 0, func() { r.Skip = []string{nodes[(s.Skip-1)%len(nodes)].Name} }},
		{s.Only > 0, func() { r.Only = []string{nodes[(s.Only-1)%len(nodes)].Name} }},
	} {
		if setting.on {
			setting.set()
		}
	}
}

// verb is what an action does.
type verb string

const (
	// update runs `pulumi up`, and upgrade and goBack first edit a version.
	update  verb = "update"
	upgrade verb = "upgrade"
	goBack  verb = "go back"
	// tryMinor opens a trial of the next Kubernetes minor, and endTrial sets trial to false.
	tryMinor verb = "try a minor"
	endTrial verb = "end the trial"
	// waive pastes every waiver that a preview prints.
	waive       verb = "waive"
	reconfigure verb = "reconfigure"
	// reboot runs `hop reboot` in place of the update.
	reboot verb = "reboot"
	// giveUp takes a resource out of the stack.
	giveUp verb = "give up"
	// catchUp gives a stack the versions of the other one.
	catchUp      verb = "catch up"
	followAdvice verb = "follow hop's advice"
)

// mishap is what happens in the middle of an update.
type mishap string

const (
	pause mishap = "pause"
	kill  mishap = "kill"
	ctrlC mishap = "Ctrl-C"
	rival mishap = "the other stack updates"
	watch mishap = "hop status"
)

// moment is a time of the window's cycle.
type moment string

const (
	opening moment = "the window opens"
	closing moment = "the window is about to close"
	closed  moment = "the window has closed"
)

// action is an operator's, with what goes before it and what happens during its update. Each field may be zero.
type action struct {
	WaitUntil moment
	Heal      bool
	Fault     fake.Fault
	// FaultOn picks the node or the hook.
	FaultOn int
	// Publish names the packages that get a new version upstream.
	Publish []string

	Stack     int
	Verb      verb
	Component cluster.Component
	Settings  settings
	Preview   bool
	// Nodes has a bit for each node that `hop reboot` names.
	Nodes  int
	Around fake.Around

	Mishap mishap
	// The mishap comes a delay after an event, which is counted from the start or, with a hook, is that hook.
	AtEvent int
	AtHook  policy.Moment
	Delay   time.Duration
}

// number is uniform below 256, and shrinks to 0. rapid's own integers favour the ends of their range.
var number = rapid.Custom(func(t *rapid.T) (n int) {
	for range 8 {
		if n *= 2; rapid.Bool().Draw(t, "bit") {
			n++
		}
	}
	return n
})

func oneIn(t *rapid.T, n int, label string) bool { return number.Draw(t, label)%n == n-1 }

func pick[T any](t *rapid.T, label string, from ...T) T {
	return from[number.Draw(t, label)%len(from)]
}

func drawSettings(t *rapid.T) settings {
	s := settings{
		Window: oneIn(t, 2, "window"), Soak: oneIn(t, 12, "soak"), PauseAfterCanary: oneIn(t, 6, "canary"), PauseAfterControlPlanes: oneIn(t, 6, "control planes"),
		ManualRetry: oneIn(t, 2, "manual"), StopOnFailure: oneIn(t, 5, "stop"), UnconfirmedRollback: oneIn(t, 3, "unconfirmed"),
		WorkersFirst: oneIn(t, 4, "workers first"), DrainKubelets: oneIn(t, 4, "drain kubelets"), NoDrain: oneIn(t, 8, "no drain"),
	}
	if oneIn(t, 8, "skips") {
		s.Skip = 1 + number.Draw(t, "skip")%8
	} else if oneIn(t, 16, "has only") {
		s.Only = 1 + number.Draw(t, "only")%8
	}
	return s
}

func drawAction(t *rapid.T, focus cluster.Component) action {
	a := action{
		WaitUntil: pick(t, "wait", "", "", "", opening, closing, closed), Heal: oneIn(t, 6, "heal"),
		Stack: pick(t, "stack", 0, 0, 0, 1), Component: focus, Preview: oneIn(t, 4, "preview"),
		Verb: pick(t, "verb", update, upgrade, update, upgrade, goBack, waive, update, upgrade, goBack, waive, reconfigure, tryMinor, endTrial, giveUp, catchUp, followAdvice),
	}
	if oneIn(t, 5, "other component") {
		a.Component = pick(t, "component", fake.Components...)
	}
	if a.Verb == reconfigure {
		a.Settings = drawSettings(t)
	}
	if oneIn(t, 3, "faulty") {
		a.Fault, a.FaultOn = pick(t, "fault", slices.Concat(fake.NodeFaults, fake.NodeFaults[:5], fake.ClusterFaults)...), number.Draw(t, "on")
	}
	if a.Mishap = pick(t, "mishap", "", kill, pause, "", ctrlC, kill, pause, rival, watch); a.Mishap == "" {
		return a
	}
	if a.AtEvent = number.Draw(t, "at event") % 24; oneIn(t, 4, "at a hook") {
		a.AtEvent, a.AtHook = 0, pick(t, "hook", fake.Moments...)
	}
	// An odd delay never ties with what hop does on a full second.
	a.Delay = pick[time.Duration](t, "delay", 0, 0, 0, 537, 2537, 8537, 33537) * time.Millisecond
	return a
}

func drawScenario(t *rapid.T) scenario {
	first := func(component cluster.Component) version.Version {
		return version.MustParse(pick(t, string(component), releases[component][:2]...))
	}
	// Faults are found where actions meet, so most of a sequence is about one component.
	focus := pick(t, "focus", cluster.Talos, cluster.Kubernetes, fake.Chart, cluster.Talos, cluster.Kubernetes)
	return scenario{
		shape: fake.Shape{
			ControlPlanes: pick(t, "control planes", 1, 3, 1, 3, 1, 3, 5), Workers: pick(t, "workers", 0, 1, 2, 3), MaxUnavailable: pick(t, "maxUnavailable", 1, 2),
			Talos: first(cluster.Talos), Kubernetes: first(cluster.Kubernetes), Chart: first(fake.Chart), Escorted: oneIn(t, 2, "escorted"),
		},
		settings: drawSettings(t), stateless: [2]bool{oneIn(t, 3, "main is stateless"), oneIn(t, 3, "other is stateless")},
		actions: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) action { return drawAction(t, focus) }), 2, 8).Draw(t, "actions"),
	}
}
