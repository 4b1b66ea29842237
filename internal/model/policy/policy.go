// Package policy is how the operator wants a hop to be made: plain values, validated and with defaults filled in.
package policy

import (
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/window"
)

// Policy is what all resources share. A change to it alone touches no node.
type Policy struct {
	Rollout Rollout
	Checks  []Check
	Hooks   []Hook
	Waivers []Waiver
}

// Default is the policy of a resource that sets nothing.
func Default() Policy {
	return Policy{Rollout: Rollout{
		Order:           ControlPlanesFirst,
		MaxUnavailable:  1,
		Drain:           DrainAuto,
		Reboot:          RebootDefault,
		OnFailure:       RollBack,
		Retry:           RetryAuto,
		ConfirmRollback: true,
		Timeouts:        Timeouts{Pull: 10 * time.Minute, Drain: 10 * time.Minute, Node: 20 * time.Minute, Gate: 30 * time.Minute},
	}}
}

// Order says which nodes go first.
type Order string

// The orders.
const (
	ControlPlanesFirst Order = "controlPlanesFirst"
	WorkersFirst       Order = "workersFirst"
)

// DrainMode says how pods leave a node.
type DrainMode string

// The drain modes. Auto evicts, or does nothing where no other node is schedulable.
const (
	DrainAuto   DrainMode = "auto"
	DrainEvict  DrainMode = "evict"
	DrainDelete DrainMode = "delete"
	DrainNone   DrainMode = "none"
)

// RebootMode says how a node restarts.
type RebootMode string

// The reboot modes.
const (
	RebootDefault    RebootMode = "default"
	RebootPowerCycle RebootMode = "powerCycle"
	RebootForce      RebootMode = "force"
)

// OnFailure says what happens when the thing that hop changed fails.
type OnFailure string

// The answers to a failure.
const (
	RollBack OnFailure = "rollback"
	Stop     OnFailure = "stop"
)

// Retry says who lets a step be tried again that failed and was undone.
type Retry string

// The answers.
const (
	RetryAuto   Retry = "auto"
	RetryManual Retry = "manual"
)

// PausePoint is where a hop waits for the next update.
type PausePoint string

// The points.
const (
	AfterCanary        PausePoint = "canary"
	AfterControlPlanes PausePoint = "controlPlanes"
)

// Rollout is the pace and reach of a hop.
type Rollout struct {
	Order Order
	// MaxUnavailable counts workers. Control planes never overlap.
	MaxUnavailable int
	// Only and Skip hold node names or addresses.
	Only, Skip []string
	Drain      DrainMode
	// DeleteBehind holds patterns of budgets, as namespace/name, whose pods are deleted and not evicted.
	DeleteBehind  []string
	DrainKubelets bool
	Rebalance     bool
	Reboot        RebootMode
	OnFailure     OnFailure
	// ConfirmRollback makes undoing a completed hop need a waiver.
	ConfirmRollback bool
	Timeouts        Timeouts

	// Window and Silence are nil, and Soak is zero, unless they are asked for.
	Window     *window.Window
	Silence    *Silence
	Soak       time.Duration
	PauseAfter []PausePoint
	Retry      Retry
}

// CanaryGoesAlone reports whether the first worker takes its step before any other.
func (r Rollout) CanaryGoesAlone() bool {
	return r.MaxUnavailable == 1 || r.Soak > 0 || slices.Contains(r.PauseAfter, AfterCanary)
}

// Timeouts bound each wait.
type Timeouts struct{ Pull, Drain, Node, Gate time.Duration }

// Covers reports whether a hop may touch the node.
func (r Rollout) Covers(node cluster.Node) bool {
	return (len(r.Only) == 0 || slices.ContainsFunc(r.Only, node.Is)) && !slices.ContainsFunc(r.Skip, node.Is)
}

// Moment is a point in a hop at which hooks run.
type Moment string

// The moments, in the order in which they come.
const (
	BeforeHop    Moment = "beforeHop"
	BeforeNode   Moment = "beforeNode"
	AfterDrain   Moment = "afterDrain"
	AfterNode    Moment = "afterNode"
	AfterHop     Moment = "afterHop"
	AfterFailure Moment = "onFailure"
	Finally      Moment = "finally"
)

// Hook is a command that runs on the operator's machine, without a shell.
type Hook struct {
	At      Moment
	Command []string
	// Dir is the project's folder.
	Dir     string
	Timeout time.Duration
}

// Waiver lets one hop pass one guard's block.
type Waiver struct {
	Guard     string
	Component cluster.Component
	// Target is the one version that it holds for, or the printed digest of a change to config or values.
	Target string
	Reason string
	// Subject narrows it to one finding.
	Subject string
	// Problems narrows it to some causes of a health problem, separated by commas.
	Problems string
	// UsedBefore is true when an earlier run of the same hop had it too.
	UsedBefore bool `json:"-"`
	// Check names the check that stands in for the guard.
	Check string
}
