package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
	"github.com/hop-cluster/hop/internal/spec/wiring"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
)

// Cluster is what the keys of a stack's config, or of a hop.yaml, ask for. The zero value asks for nothing.
type Cluster struct {
	Dir string
	Shared
	// Resources are in the order of one update.
	Resources []Resource
	// Repositories has that of Cilium and of each add-on, by chart. It is empty for a chart that comes from its usual one.
	Repositories map[string]string
	Warnings     []string
}

// Resource is one of a cluster's targets.
type Resource struct {
	wiring.Step
	Target
}

// kinds reads the inputs of each kind of resource.
var kinds = map[string]func(dir string, raw property.Map) (Target, []string){
	"MachineConfig": load[MachineConfig], "TalosVersion": load[TalosVersion], "CiliumChart": load[CiliumChart],
	"AddonChart": load[AddonChart], "KubernetesVersion": load[KubernetesVersion], "OsPackages": load[OsPackages],
}

func load[I Inputs](dir string, raw property.Map) (Target, []string) {
	inputs, problems := Conform[I](raw)
	if len(problems) > 0 {
		return Target{}, problems
	}
	target, err := NewTarget[I](dir, inputs, property.Map{})
	if err != nil {
		return Target{}, []string{err.Error()}
	}
	return target, nil
}

// Load checks the shape of the keys, and opens no file. Each of its joined errors begins with the path of a key.
func Load(keys wiring.Config, dir string) (*Cluster, error) {
	steps, warnings, err := keys.Steps()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, Warnings: warnings, Repositories: keys.Repositories()}
	policy, problems := shape.Conform[Shared](shape.Marked(keys.Policy()))
	for _, step := range steps {
		target, own := kinds[step.Kind](dir, shape.Marked(step.Inputs))
		c.Resources, problems = append(c.Resources, Resource{step, target}), append(problems, byKey(step, own)...)
	}
	if len(problems) > 0 {
		return nil, Join(problems)
	}
	c.Shared, err = shape.Decode[Shared](policy)
	return c, err
}

// Validate finds the other mistakes that need no cluster, as the provider's Check does.
func (c *Cluster) Validate(secrets []string) error {
	var problems []string
	for _, err := range each(c.validatePolicy(c.Dir)) {
		problems = append(problems, secret.NewMask(secrets).Text(err.Error()))
	}
	for _, r := range c.Resources {
		_, own := r.Validate(secrets)
		problems = append(problems, byKey(r.Step, own)...)
	}
	return Join(problems)
}

var leadingInput = regexp.MustCompile(`^[A-Za-z]+`)

// byKey rewrites the problems of a resource's inputs, so that they begin with the key that the operator has written.
func byKey(step wiring.Step, problems []string) []string {
	for i, problem := range problems {
		problems[i] = leadingInput.ReplaceAllStringFunc(problem, func(input string) string { return cmp.Or(step.Keys[input], input) })
	}
	return problems
}

// Join makes one error of some problems, and lists each once.
func Join(problems []string) error {
	var errs []error
	for i, problem := range problems {
		if !slices.Contains(problems[:i], problem) {
			errs = append(errs, errors.New(problem))
		}
	}
	return errors.Join(errs...)
}

// Find gives the inputs of the first resource of a kind.
func Find[I Inputs](c *Cluster) (inputs I, found bool) {
	for _, r := range c.Resources {
		if inputs, found = r.Target.Inputs.(I); found {
			break
		}
	}
	return inputs, found
}

// Version is a component's version in the config.
type Version struct {
	// Path is the key, or the path in one, that holds it.
	Path  string
	Value version.Version
	// Written is the value as the config spells it.
	Written string
	// Escorted is true where the config leaves the apply to the chart's owner.
	Escorted bool
}

// Version is the resource's target. A machine config has none.
func (r Resource) Version() (v Version, versioned bool) {
	v.Path, v.Written = r.VersionKey(), fmt.Sprint(stackconfig.Reveal(r.Step.Inputs["targetVersion"]))
	v.Value, v.Escorted = VersionOf(v.Written), stackconfig.Reveal(r.Step.Inputs["appliedBy"]) == string(appliedByOwner)
	return v, v.Path != ""
}

// Versions finds those of each component that the config manages. A chart has one for each release, the lowest first.
func (c *Cluster) Versions(cat *catalog.Catalog) map[cluster.Component][]Version {
	versions := map[cluster.Component][]Version{}
	for _, r := range c.Resources {
		if v, versioned := r.Version(); versioned {
			component := cat.OfChart(r.Component)
			versions[component] = append(versions[component], v)
			slices.SortStableFunc(versions[component], func(a, b Version) int { return a.Value.Compare(b.Value) })
		}
	}
	return versions
}

// HopTo is the resource's hop, with another version.
func (r Resource) HopTo(v version.Version) plan.Hop {
	switch hop := r.hop(r.Change).(type) {
	case taloshop.Hop:
		hop.Target = v
		return hop
	case kubehop.Hop:
		hop.Target = v
		return hop
	case charthop.Hop:
		hop.Target = v
		return hop
	default:
		return hop
	}
}
