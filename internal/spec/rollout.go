package spec

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/model/policy"
)

// Rollout is the pace and reach of a hop.
type Rollout struct {
	Order           *Order       `pulumi:"order,optional"`
	MaxUnavailable  *int         `pulumi:"maxUnavailable,optional"`
	Only            []string     `pulumi:"only,optional"`
	Skip            []string     `pulumi:"skip,optional"`
	Drain           *DrainMode   `pulumi:"drain,optional"`
	DeleteBehind    []string     `pulumi:"deleteBehind,optional"`
	DrainKubelets   bool         `pulumi:"drainKubelets,optional"`
	Rebalance       bool         `pulumi:"rebalance,optional"`
	Reboot          *RebootMode  `pulumi:"reboot,optional"`
	OnFailure       *OnFailure   `pulumi:"onFailure,optional"`
	ConfirmRollback *bool        `pulumi:"confirmRollback,optional"`
	Timeouts        *Timeouts    `pulumi:"timeouts,optional"`
	Window          *Window      `pulumi:"window,optional"`
	Soak            duration     `pulumi:"soak,optional"`
	PauseAfter      []PausePoint `pulumi:"pauseAfter,optional"`
	Retry           *Retry       `pulumi:"retry,optional"`
	Silence         *Silence     `pulumi:"silence,optional"`
}

// Annotate describes a rollout.
func (r *Rollout) Annotate(a infer.Annotator) {
	a.Describe(r, "The pace and reach of a hop. A change to it alone touches no node, unless it lets an unfinished hop go on.")
	a.Describe(&r.Order, "Which nodes go first. Default: `controlPlanesFirst`.")
	a.Describe(&r.MaxUnavailable, "How many workers may be down at once. Control planes never overlap. Default: 1.")
	a.Describe(&r.Only, "The only nodes to touch, by name or address.")
	a.Describe(&r.Skip, "Nodes to leave alone, by name or address.")
	a.Describe(&r.Drain, "How pods leave a node. Default: `auto`.")
	a.Describe(&r.DeleteBehind, "Disruption budgets, as `namespace/name` or a pattern such as `db/*`, whose pods are deleted with their normal grace period and not evicted.")
	a.Describe(&r.DrainKubelets, "Whether to drain a node before its kubelet is upgraded. Default: false, kubelets upgrade in place. On kubeadm, a new minor always drains.")
	a.Describe(&r.Rebalance, "Whether a hop ends by moving pods that its drains displaced, until no worker has more than 1.25 times its share. Default: false.")
	a.Describe(&r.Reboot, "How a node restarts. Default: `default`.")
	a.Describe(&r.OnFailure, "What happens when the node, component or release that hop changed fails. Default: `rollback`.")
	a.Describe(&r.ConfirmRollback, "Whether undoing a completed or paused hop is blocked as an `unexpected-downgrade`, until that is waived. "+
		"A failed hop and an open trial go back without a waiver. Default: true.")
	a.Describe(&r.Timeouts, "How long each wait may last.")
	a.Describe(&r.Window, "When steps may be taken. Default: at any time.")
	a.Describe(&r.Soak, "How long the gates and checks must pass without a break, after the canary and between stages.")
	a.Describe(&r.PauseAfter, "Where the hop stops, until the next update.")
	a.Describe(&r.Retry, "What becomes of a step that failed and was undone. Default: `auto`.")
	a.Describe(&r.Silence, "Silence the alerts of the current node.")
}

func (r Rollout) over(defaults policy.Rollout) policy.Rollout {
	given, usual := valueOr(r.Timeouts, Timeouts{}), defaults.Timeouts
	var points []policy.PausePoint
	for _, point := range r.PauseAfter {
		points = append(points, policy.PausePoint(point))
	}
	window, _ := r.Window.parse() // Check has passed it.
	return policy.Rollout{
		Window: window, Soak: r.Soak.or(0), PauseAfter: points, Silence: r.Silence.policy(),
		Retry:           policy.Retry(valueOr(r.Retry, Retry(defaults.Retry))),
		Order:           policy.Order(valueOr(r.Order, Order(defaults.Order))),
		MaxUnavailable:  valueOr(r.MaxUnavailable, defaults.MaxUnavailable),
		Only:            r.Only,
		Skip:            r.Skip,
		Drain:           policy.DrainMode(valueOr(r.Drain, DrainMode(defaults.Drain))),
		DeleteBehind:    r.DeleteBehind,
		DrainKubelets:   r.DrainKubelets,
		Rebalance:       r.Rebalance,
		Reboot:          policy.RebootMode(valueOr(r.Reboot, RebootMode(defaults.Reboot))),
		OnFailure:       policy.OnFailure(valueOr(r.OnFailure, OnFailure(defaults.OnFailure))),
		ConfirmRollback: valueOr(r.ConfirmRollback, defaults.ConfirmRollback),
		Timeouts: policy.Timeouts{
			Pull: given.Pull.or(usual.Pull), Drain: given.Drain.or(usual.Drain),
			Node: given.Node.or(usual.Node), Gate: given.Gate.or(usual.Gate),
		},
	}
}

func valueOr[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

func validateRollout(r policy.Rollout) error {
	var errs []error
	if r.MaxUnavailable < 1 {
		errs = append(errs, fmt.Errorf("rollout.maxUnavailable: it must be at least 1, not %d", r.MaxUnavailable))
	}
	for i, budget := range r.DeleteBehind {
		if namespace, name, _ := strings.Cut(budget, "/"); namespace == "" || name == "" || strings.Contains(name, "/") {
			errs = append(errs, fmt.Errorf("rollout.deleteBehind[%d]: write the budget %q as namespace/name", i, budget))
		} else if _, err := path.Match(budget, ""); err != nil {
			errs = append(errs, fmt.Errorf("rollout.deleteBehind[%d]: %q is no pattern such as db/*", i, budget))
		}
	}
	return errors.Join(errs...)
}

// Timeouts bound each wait of a hop.
type Timeouts struct {
	Pull  duration `pulumi:"pull,optional"`
	Drain duration `pulumi:"drain,optional"`
	Node  duration `pulumi:"node,optional"`
	Gate  duration `pulumi:"gate,optional"`
}

// Annotate describes the timeouts.
func (t *Timeouts) Annotate(a infer.Annotator) {
	usual := policy.Default().Rollout.Timeouts
	a.Describe(t, "How long each wait of a hop may last, with its unit: `90s`, `10m`, `1h30m`.")
	a.Describe(&t.Pull, fmt.Sprintf("For the images to reach the nodes. Default: `%.0fm`.", usual.Pull.Minutes()))
	a.Describe(&t.Drain, fmt.Sprintf("For the pods to leave one node. Default: `%.0fm`.", usual.Drain.Minutes()))
	a.Describe(&t.Node, fmt.Sprintf("For one node or component to come back at the target. Default: `%.0fm`.", usual.Node.Minutes()))
	a.Describe(&t.Gate, fmt.Sprintf("For the gates and checks to pass after a step. Default: `%.0fm`.", usual.Gate.Minutes()))
}

// Order says which nodes go first.
type Order string

// Values lists the orders.
func (Order) Values() []infer.EnumValue[Order] {
	return []infer.EnumValue[Order]{
		Choice(Order(policy.ControlPlanesFirst), "Control planes, with the etcd leader last, and then workers."),
		Choice(Order(policy.WorkersFirst), "Workers, and then control planes."),
	}
}

// DrainMode says how pods leave a node.
type DrainMode string

// Values lists the drain modes.
func (DrainMode) Values() []infer.EnumValue[DrainMode] {
	return []infer.EnumValue[DrainMode]{
		Choice(DrainMode(policy.DrainAuto), "Evict, or do not drain where no other node is schedulable."),
		Choice(DrainMode(policy.DrainEvict), "Evict, which respects disruption budgets."),
		Choice(DrainMode(policy.DrainDelete), "Delete pods with their normal grace period, whatever their budgets say."),
		Choice(DrainMode(policy.DrainNone), "Do not drain."),
	}
}

// RebootMode says how a node restarts.
type RebootMode string

// Values lists the reboot modes.
func (RebootMode) Values() []infer.EnumValue[RebootMode] {
	return []infer.EnumValue[RebootMode]{
		Choice(RebootMode(policy.RebootDefault), "As Talos sees fit: through kexec where it can, which skips the firmware."),
		Choice(RebootMode(policy.RebootPowerCycle), "Through the firmware, for hardware that hangs after kexec."),
		Choice(RebootMode(policy.RebootForce), "Without stopping pods or unmounting, for volumes that hang at shutdown. Needs Talos 1.12, and 1.13 in a Talos hop."),
	}
}

// OnFailure is the answer to a failure.
type OnFailure string

// Values lists the answers.
func (OnFailure) Values() []infer.EnumValue[OnFailure] {
	return []infer.EnumValue[OnFailure]{
		Choice(OnFailure(policy.RollBack), "Put back what failed, where that is safe, and stop."),
		Choice(OnFailure(policy.Stop), "Stop, and leave everything as it is."),
	}
}
