package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
)

// checker previews hops that no config asks for yet.
type checker struct {
	*runner.Runner
	// config is empty without a project.
	config     *spec.Cluster
	secrets    []string
	follows    func(context.Context, cluster.Component, version.Version) []guard.Finding
	cache      session.Cache
	repository string
	result     checkResult
}

// asked is a hop to judge, with what the command has found against it.
type asked struct {
	hop      plan.Hop
	target   version.Version
	findings []guard.Finding
}

// evaluateAll goes in the order of one update, so that each hop is judged with those before it made.
func (c *checker) evaluateAll(ctx context.Context, wanted compat.State, files *gitops.Files) error {
	proposed, err := c.proposed(ctx, files, wanted)
	if err != nil {
		return err
	}
	if c.NoMachines {
		c.result.note("Not read: %s.", c.Unread)
	}
	var hops []asked
	for _, name := range route.InOrder(wanted) {
		hop, err := c.hopOf(ctx, name, wanted[name])
		if err != nil {
			return err
		}
		if name == cluster.Kubernetes {
			hops, proposed = append(hops, proposed...), nil
		}
		hops = append(hops, asked{hop: hop, target: wanted[name]})
	}
	planned := compat.State{}
	for _, one := range append(hops, proposed...) {
		c.result.Hops = append(c.result.Hops, c.evaluate(ctx, one, planned))
		if component := one.hop.Subject(c.Catalog).Component; component != cluster.MachineConfig {
			planned[component] = one.target
		}
	}
	return context.Cause(ctx)
}

func (c *checker) hopOf(ctx context.Context, name cluster.Component, target version.Version) (plan.Hop, error) {
	switch name {
	case cluster.Talos:
		return c.asConfigured(taloshop.Hop{Target: target}, target), nil
	case cluster.Kubernetes:
		return c.asConfigured(kubehop.Hop{Target: target}, target), nil
	}
	if c.Unread != "" && !c.NoMachines {
		return charthop.Hop{Chart: cmp.Or(c.Catalog.Components[name].Chart, string(name)), Target: target}, nil
	}
	seen, err := c.cache.Observe(ctx, c.Session)
	if err != nil {
		return nil, err
	}
	hop, err := charthop.Locate(ctx, seen, cmp.Or(c.Catalog.Components[name].Chart, string(name)))
	if hop.Target = target; !hop.ByOwner {
		hop = c.asConfigured(hop, target).(charthop.Hop)
	}
	hop.Repository = cmp.Or(c.repository, hop.Repository)
	return hop, err
}

// asConfigured gives a hop the project's other inputs, such as its schematic or its values, if the project has its subject.
func (c *checker) asConfigured(hop plan.Hop, target version.Version) plan.Hop {
	subject := hop.Subject(c.Catalog)
	for _, resource := range c.config.Resources {
		own := resource.HopTo(target)
		if its := own.Subject(c.Catalog); its.Component == subject.Component && its.Release == subject.Release && cmp.Or(its.Namespace, subject.Namespace) == subject.Namespace {
			return own
		}
	}
	return hop
}

// proposed lists the hops that files ask for. A version in wanted that is for one of their charts moves over to it.
func (c *checker) proposed(ctx context.Context, files *gitops.Files, wanted compat.State) (hops []asked, err error) {
	if files == nil {
		return nil, nil
	}
	request, err := files.Request(ctx, c.Kube)
	if err != nil {
		return nil, err
	} else if len(request.Proposals)+len(request.Gaps)+len(request.Pins)+len(request.MachineFiles)+len(request.RenderedCilium) == 0 {
		c.result.note("The files decide no Helm release in this cluster.")
	}
	c.secrets = append(c.secrets, slices.DeleteFunc(request.Secrets, secret.Common)...)
	for _, gap := range request.Gaps {
		c.unjudged(gap)
	}
	configs, err := c.machineConfigs(ctx, files, request)
	if err == nil {
		err = c.pin(request.Pins, wanted)
	}
	if err != nil {
		return nil, err
	}
	if len(request.RenderedCilium) > 0 {
		hops = append(hops, asked{hop: charthop.Rendered{Objects: request.RenderedCilium}})
	}
	var unchanged []string
	for _, d := range request.Proposals {
		if d.Live == nil {
			c.result.note("%s is new to this cluster. hop judges upgrades, and not installs.", d.Owner)
			continue
		}
		hop := charthop.Proposed(d)
		for _, name := range []cluster.Component{c.Catalog.OfChart(hop.Chart), cluster.Component(hop.Chart), cluster.Component(hop.ReleaseName)} {
			hop.Target = cmp.Or(wanted[name], hop.Target)
			delete(wanted, name)
		}
		same, values, err := d.Unchanged(ctx)
		if err != nil {
			return nil, err
		} else if len(values.Missing) > 0 {
			c.unjudged(gitops.Gap{Chart: hop.Chart, Why: fmt.Sprintf(
				"%s: %s is neither in the cluster nor in the files. Name the folder that makes it with --file.", d.Owner, strings.Join(values.Missing, ", "))})
		}
		if same && hop.Target == d.Exact() {
			if unchanged = append(unchanged, d.Owner.Name); len(values.Unseen) > 0 {
				c.result.note("Of %s, hop cannot see %s.", d.Owner, strings.Join(values.Unseen, "; "))
			}
			continue
		}
		hop.Repository = c.repository
		one := asked{hop: hop, target: hop.Target}
		if hop.Target.IsZero() && d.Version != d.Live.Version {
			one.findings = []guard.Finding{guard.InexactVersion(d.VersionAt, d.Version, hop.Chart)}
		}
		hops = append(hops, one)
	}
	if len(unchanged) > 0 {
		c.result.note("As in the cluster already: %s.", spelling.Some(unchanged, 10, ", "))
	}
	return append(hops, configs...), nil
}

// pin adds the files' versions of Talos and Kubernetes to those that flags have named.
func (c *checker) pin(pins []gitops.Pin, wanted compat.State) error {
	flagged, first := maps.Clone(wanted), map[cluster.Component]string{}
	for _, pin := range pins {
		target, err := version.Parse(pin.Version)
		switch _, overruled := flagged[pin.Component]; {
		case overruled:
		case c.forAnother(pin):
			c.result.note("Not judged: %s in %s, which is for the cluster %s.", pin.Component.Title(), pin.At, pin.Cluster)
		case err != nil:
			return fmt.Errorf("%s: %q is no version of %s; name the one that it comes to with --%s", pin.At, pin.Version, pin.Component.Title(), pin.Component)
		case first[pin.Component] != "" && wanted[pin.Component] != target:
			return fmt.Errorf("%s and %s ask for different versions of %s; make them agree, or name one with --%s", first[pin.Component], pin.At, pin.Component.Title(), pin.Component)
		default:
			wanted[pin.Component], first[pin.Component] = target, pin.At
		}
	}
	return nil
}

func (c *checker) forAnother(pin gitops.Pin) bool {
	return pin.Cluster != "" && !strings.Contains(pin.Cluster, "$") && pin.Cluster != c.result.Name
}

// unjudged fails the check for a chart that the catalog or the project knows, and notes any other.
func (c *checker) unjudged(gap gitops.Gap) {
	component := c.Catalog.OfChart(gap.Chart)
	_, guarded := c.Catalog.Components[component]
	for _, resource := range c.config.Resources {
		guarded = guarded || resource.HopTo(version.Version{}).Subject(c.Catalog).Component == component
	}
	if guarded {
		c.result.Hops = append(c.result.Hops, newCheckedHop(component, runner.Outcome{}, errors.New(gap.Why)))
	} else {
		c.result.note("Not judged: %s", gap.Why)
	}
}

// evaluate previews a hop as that of a project in which somebody has just set its version.
func (c *checker) evaluate(ctx context.Context, one asked, planned compat.State) checkedHop {
	component := one.hop.Subject(c.Catalog).Component
	if c.Unread != "" && !c.NoMachines {
		return newCheckedHop(component, runner.Outcome{}, errors.New("the credentials cannot read "+c.Unread))
	}
	outcome, err := c.Preview(ctx, runner.Request{
		Hop: one.hop, Policy: c.config.Policy(c.config.Dir), Edit: session.Edit{Made: true}, Planned: planned, Findings: one.findings,
		Follows: c.follows, Mask: secret.NewMask(c.secrets), Log: silence{}, Cache: &c.cache,
	})
	checked := newCheckedHop(component, outcome, err)
	if component == cluster.MachineConfig && outcome.Shown == nil && err == nil {
		checked.Headline = component.Title() + ": nothing to change in the cluster"
	}
	return checked
}

// silence is the log of a preview whose outcome holds all that it says.
type silence struct{}

func (silence) Info(string)   {}
func (silence) Warn(string)   {}
func (silence) Status(string) {}
