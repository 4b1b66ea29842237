package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/health"
	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Shared holds the inputs that every resource has.
type Shared struct {
	Planned map[string]BareVersion `pulumi:"planned,optional"`
	Rollout *Rollout               `pulumi:"rollout,optional"`
	Checks  []Check                `pulumi:"checks,optional"`
	Hooks   []Hook                 `pulumi:"hooks,optional"`
	Waivers []Waiver               `pulumi:"waivers,optional"`
	Follows *Follows               `pulumi:"follows,optional"`
}

// Annotate describes the shared inputs.
func (s *Shared) Annotate(a infer.Annotator) {
	a.Describe(&s.Planned, "Component (`talos`, `kubernetes`, `cilium` or an add-on's chart) to version, wired from other resources' "+
		"`targetVersion`. It orders the resources, and lets a preview judge this hop against the cluster as it will be. "+
		"An update judges live versions only. Alone, a change to it is no diff.")
	a.Describe(&s.Rollout, "The pace and reach of a hop.")
	a.Describe(&s.Checks, "Your own tests. They must pass before the hop, between its steps and after it.")
	a.Describe(&s.Hooks, "Commands to run at moments of a hop. One that fails stops the hop.")
	a.Describe(&s.Follows, "Another cluster that must have run a version first.")
	a.Describe(&s.Waivers, "Blocks that one hop may pass, each with its reason.")
}

// Common gives these inputs, of any resource.
func (s Shared) Common() Shared { return s }

// Policy is the inputs over the defaults. Commands run in dir.
func (s Shared) Policy(dir string) policy.Policy {
	result := policy.Default()
	if s.Rollout != nil {
		result.Rollout = s.Rollout.over(result.Rollout)
	}
	for _, check := range s.Checks {
		result.Checks = append(result.Checks, check.policy(dir))
	}
	for _, h := range s.Hooks {
		result.Hooks = append(result.Hooks, policy.Hook{At: policy.Moment(h.At), Command: h.Command, Dir: dir, Timeout: h.Timeout.or(0)})
	}
	for _, w := range s.Waivers {
		result.Waivers = append(result.Waivers, policy.Waiver{
			Guard: string(w.Guard), Component: cluster.Component(w.Component), Target: w.Target,
			Reason: w.Reason, Subject: w.Subject, Problems: w.Problems, Check: w.Check,
		})
	}
	return result
}

func (s Shared) validatePolicy(dir string) error {
	wanted := s.Policy(dir)
	errs := s.Rollout.validateUnattended()
	if s.Follows != nil && s.Follows.Project == "" && s.Follows.Stack == "" {
		errs = append(errs, errors.New("follows: name the other cluster, by its project or its stack"))
	}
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
	fixed := []cluster.Component{cluster.Talos, cluster.Kubernetes, cluster.Cilium, cluster.MachineConfig, cluster.OSPackages}
	if meant := spelling.Nearest(name, fixed); meant != "" && meant != name && levenshtein.ComputeDistance(strings.ToLower(name), meant) <= nearMiss {
		return fmt.Errorf("%s: %w", path, spelling.Unknown("component", name, fixed))
	}
	return nil
}
