package provider

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
	"github.com/hop-cluster/hop/internal/spec"
)

type planRoute struct{ cluster *connection }

func (f *planRoute) Annotate(a infer.Annotator) {
	a.Describe(f, "Plans the legal order of hops across Talos, Kubernetes, Cilium and add-ons, with the fewest waivers. "+
		"Where there is no route, it fails and names the constraint. It changes nothing.")
}

type planRouteArgs struct {
	From map[string]spec.BareVersion `pulumi:"from,optional"`
	To   map[string]spec.BareVersion `pulumi:"to,optional"`
}

func (args *planRouteArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.From, "Component to version. With it, no cluster is needed. Default: what the cluster runs.")
	a.Describe(&args.To, "Component to version. A component without a target moves only as far as the others need. "+
		"Default: the newest known Talos, Kubernetes and Cilium.")
}

type planRouteResult struct {
	Hops []RouteHop `pulumi:"hops"`
	Text string     `pulumi:"text"`
}

func (r *planRouteResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Hops, "The hops, in order. There are none when the targets run already.")
	a.Describe(&r.Text, "The route as `hop route` prints it.")
}

// RouteHop is one hop of a route.
type RouteHop struct {
	Component string         `pulumi:"component"`
	From      string         `pulumi:"from"`
	To        string         `pulumi:"to"`
	AnyPatch  bool           `pulumi:"anyPatch"`
	Why       string         `pulumi:"why"`
	Owner     string         `pulumi:"owner"`
	Waivers   []RouteFinding `pulumi:"waivers"`
	Warnings  []RouteFinding `pulumi:"warnings"`
}

// Annotate describes a hop.
func (h *RouteHop) Annotate(a infer.Annotator) {
	a.Describe(h, "One hop of a route.")
	a.Describe(&h.Component, "`talos`, `kubernetes`, `cilium` or an add-on.")
	a.Describe(&h.From, "The version before the hop.")
	a.Describe(&h.To, "The version after it.")
	a.Describe(&h.AnyPatch, "True where the catalog knows no patch of that minor: `to` is then its first release, and a later patch will do.")
	a.Describe(&h.Why, "Why the hop stands where it does.")
	a.Describe(&h.Owner, "Who must make the hop where hop cannot, such as `Flux`. Otherwise empty.")
	a.Describe(&h.Waivers, "The blocks that it will meet. Each needs a waiver.")
	a.Describe(&h.Warnings, "What else the version guards will say.")
}

// RouteFinding is what a guard will say about a planned hop.
type RouteFinding struct {
	Guard      spec.Guard `pulumi:"guard"`
	Subject    string     `pulumi:"subject"`
	Message    string     `pulumi:"message"`
	NeedsCheck bool       `pulumi:"needsCheck"`
}

// Annotate describes a finding.
func (f *RouteFinding) Annotate(a infer.Annotator) {
	a.Describe(f, "What a guard will say about a planned hop.")
	a.Describe(&f.Guard, "The guard.")
	a.Describe(&f.Subject, "The component concerned. Empty for the hop as a whole.")
	a.Describe(&f.Message, "What the guard will see.")
	a.Describe(&f.NeedsCheck, "Whether its waiver must name a check.")
}

func (f *planRoute) Invoke(ctx context.Context, req infer.FunctionRequest[planRouteArgs]) (resp infer.FunctionResponse[planRouteResult], err error) {
	cat, err := catalog.LoadFile(f.cluster.settings.CatalogFile)
	if err != nil {
		return resp, err
	}
	from, to := spec.VersionsOf(cat, req.Input.From), spec.VersionsOf(cat, req.Input.To)
	running := versions.Running{Lowest: from, Highest: from}
	if len(from) == 0 {
		if running, err = f.live(ctx); err != nil {
			return resp, err
		}
	}
	finishing, from := running.Finish(cat, to)
	if len(to) == 0 {
		to = route.Newest(cat, from)
	}
	planned, err := route.Plan(cat, from, to)
	if err != nil {
		return resp, err
	}
	planned = slices.Concat(finishing, planned)
	planned.Assign(running.Owners)
	resp.Output = planRouteResult{Hops: []RouteHop{}, Text: planned.String()}
	for _, step := range planned {
		resp.Output.Hops = append(resp.Output.Hops, RouteHop{
			Component: string(step.Component), From: step.Component.Spell(step.From), To: step.Component.Spell(step.To),
			AnyPatch: step.AnyPatch, Why: step.Why, Owner: step.Owner,
			Waivers: routeFindings(step.Waivers), Warnings: routeFindings(step.Warnings),
		})
	}
	return resp, nil
}

func (f *planRoute) live(ctx context.Context) (versions.Running, error) {
	conn, err := f.cluster.open(ctx)
	if err != nil {
		return versions.Running{}, err
	}
	c, workloads, err := conn.ObserveAll(ctx)
	if err != nil {
		return versions.Running{}, err
	}
	return versions.Of(ctx, conn.Session, c, workloads)
}

func routeFindings(findings []guard.Finding) []RouteFinding {
	all := []RouteFinding{}
	for _, f := range findings {
		all = append(all, RouteFinding{Guard: spec.Guard(f.Guard), Subject: f.Subject, Message: f.Seen, NeedsCheck: f.NeedsCheck})
	}
	return all
}
