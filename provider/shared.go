package provider

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/provider/internal/cluster"
	"github.com/hop-cluster/hop/provider/internal/guard"
	"github.com/hop-cluster/hop/provider/internal/health"
	"github.com/hop-cluster/hop/provider/internal/hook"
	"github.com/hop-cluster/hop/provider/internal/policy"
	"github.com/hop-cluster/hop/provider/internal/spelling"
)

// Shared holds the inputs that every resource has.
type Shared struct {
	Planned map[string]bareVersion `pulumi:"planned,optional"`
	Rollout *Rollout               `pulumi:"rollout,optional"`
	Checks  []Check                `pulumi:"checks,optional"`
	Hooks   []Hook                 `pulumi:"hooks,optional"`
	Waivers []Waiver               `pulumi:"waivers,optional"`
}

// Annotate describes the shared inputs.
func (s *Shared) Annotate(a infer.Annotator) {
	a.Describe(&s.Planned, "Component (`talos`, `kubernetes`, `cilium` or an add-on's chart) to version, wired from other resources' "+
		"`targetVersion`. It orders the resources, and lets a preview judge this hop against the cluster as it will be. "+
		"An update judges live versions only. Alone, a change to it is no diff.")
	a.Describe(&s.Rollout, "The pace and reach of a hop.")
	a.Describe(&s.Checks, "Your own tests. They must pass before the hop, between its steps and after it.")
	a.Describe(&s.Hooks, "Commands to run at moments of a hop. One that fails stops the hop.")
	a.Describe(&s.Waivers, "Blocks that one hop may pass, each with its reason.")
}

func (s Shared) shared() Shared { return s }

func (s Shared) policy() policy.Policy {
	result := policy.Default()
	if s.Rollout != nil {
		result.Rollout = s.Rollout.over(result.Rollout)
	}
	for _, check := range s.Checks {
		result.Checks = append(result.Checks, check.policy())
	}
	for _, h := range s.Hooks {
		result.Hooks = append(result.Hooks, policy.Hook{At: policy.Moment(h.At), Command: h.Command, Timeout: h.Timeout.or(0)})
	}
	for _, w := range s.Waivers {
		result.Waivers = append(result.Waivers, policy.Waiver{
			Guard: string(w.Guard), Component: cluster.Component(w.Component), Target: w.Target,
			Reason: w.Reason, Subject: w.Subject, Check: w.Check,
		})
	}
	return result
}

func (s Shared) validatePolicy() error {
	wanted := s.policy()
	var errs []error
	for i, waiver := range s.Waivers {
		errs = append(errs, misspeltComponent(fmt.Sprintf("waivers[%d].component", i), waiver.Component))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Planned)) {
		errs = append(errs, misspeltComponent(plannedKey, name))
	}
	return errors.Join(
		errors.Join(errs...),
		validateRollout(wanted.Rollout),
		health.Validate(wanted.Checks),
		hook.Validate(wanted.Hooks),
		guard.ValidateWaivers(wanted.Waivers, wanted.Checks),
	)
}

// misspeltComponent catches a near miss only, since any other name may be an add-on's.
func misspeltComponent(path, name string) error {
	const nearMiss = 2
	fixed := []cluster.Component{cluster.Talos, cluster.Kubernetes, cluster.Cilium, cluster.MachineConfig}
	if meant := spelling.Nearest(name, fixed); meant != name && levenshtein.ComputeDistance(strings.ToLower(name), meant) <= nearMiss {
		return fmt.Errorf("%s: %w", path, spelling.Unknown("component", name, fixed))
	}
	return nil
}

// Hook is a command to run during a hop.
type Hook struct {
	At      Moment   `pulumi:"at"`
	Command []string `pulumi:"command"`
	Timeout duration `pulumi:"timeout,optional"`
}

// Annotate describes a hook.
func (h *Hook) Annotate(a infer.Annotator) {
	a.Describe(h, "A command that runs on your machine at one moment of a hop. A preview never runs it. Its environment has "+
		"`HOP_EVENT`, `HOP_COMPONENT`, `HOP_FROM`, `HOP_TO`, `HOP_NODE`, `HOP_NODE_ADDRESS` and `HOP_BACKUP_DIR`.")
	a.Describe(&h.At, "When it runs.")
	a.Describe(&h.Command, "The program and its arguments. No shell reads them.")
	a.Describe(&h.Timeout, fmt.Sprintf("How long it may take. Default: `%.0fm`.", hook.DefaultTimeout.Minutes()))
}

// Moment is a point in a hop.
type Moment string

// Values lists the moments.
func (Moment) Values() []infer.EnumValue[Moment] {
	return []infer.EnumValue[Moment]{
		choice(Moment(policy.BeforeHop), "Once, before the first change."),
		choice(Moment(policy.BeforeNode), "Before each node is drained or changed."),
		choice(Moment(policy.AfterDrain), "Between a node's drain and its change."),
		choice(Moment(policy.AfterNode), "After each node is back."),
		choice(Moment(policy.AfterHop), "Once, after the last gates have passed."),
	}
}

// Waiver lets a hop pass a block.
type Waiver struct {
	Guard     Guard  `pulumi:"guard"`
	Component string `pulumi:"component"`
	Target    string `pulumi:"target"`
	Reason    string `pulumi:"reason"`
	Subject   string `pulumi:"subject,optional"`
	Check     string `pulumi:"check,optional"`
}

// Annotate describes a waiver.
func (w *Waiver) Annotate(a infer.Annotator) {
	a.Describe(w, "Leave for one hop to pass one guard's block. A blocked preview prints the entry to paste. A refusal cannot be waived.")
	a.Describe(&w.Guard, "The guard, as its finding prints it in square brackets.")
	a.Describe(&w.Component, "`talos`, `kubernetes`, `cilium`, `machine-config` or an add-on, as the printed waiver names it.")
	a.Describe(&w.Target, "The one version that it holds for, or the printed digest of a change to config or values.")
	a.Describe(&w.Reason, "Why this hop is safe all the same. The hop's report keeps it.")
	a.Describe(&w.Subject, "Narrows it to the finding about one node, object or add-on.")
	a.Describe(&w.Check, "The check that stands in for the guard. `addon-window` needs one, unless a built-in gate covers the add-on.")
}

// Guard is the name of a guard.
type Guard string

// Values lists the guards.
func (Guard) Values() []infer.EnumValue[Guard] {
	var values []infer.EnumValue[Guard]
	for _, name := range guard.Names() {
		values = append(values, choice(Guard(name), "The findings marked `["+string(name)+"]`."))
	}
	return values
}

// choice is an enum's value, under the name that SDKs give it: "minor-skip" is MinorSkip.
func choice[E ~string](value E, description string) infer.EnumValue[E] {
	var name string
	for word := range strings.SplitSeq(string(value), "-") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return infer.EnumValue[E]{Name: name, Value: value, Description: description}
}
