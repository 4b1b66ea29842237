package provider

import (
	"context"
	"errors"
	"slices"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi-go-provider/middleware/schema"
	pschema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	sdk "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

const useStackConfigKey = "useStackConfig"

// component is hop:index:Cluster. Its inputs are those of the resources, under the keys of a stack's config.
type component struct{}

// clusterOwn holds the inputs that are no resource's.
type clusterOwn struct {
	UseStackConfig bool    `pulumi:"useStackConfig,optional"`
	Addons         []Addon `pulumi:"addons,optional"`
}

// Annotate describes the component.
func (c *clusterOwn) Annotate(a infer.Annotator) {
	a.Describe(c, "Makes, orders and wires the resources of one cluster: machine config, Talos, OS packages, Cilium, add-ons and Kubernetes. "+
		"A version that is left out is a component left alone.")
	a.Describe(&c.UseStackConfig, "Take the other inputs from the project's keys in the stack config too. "+
		"A key there is then an error unless it is hop's, or `Pulumi.yaml` declares it.")
	a.Describe(&c.Addons, "An `AddonChart` for each entry. They run one at a time, as listed.")
}

// Addon is an entry of a Cluster's add-ons.
type Addon struct {
	Chart       string          `pulumi:"chart"`
	Version     string          `pulumi:"version,optional"`
	DependsOn   []string        `pulumi:"dependsOn,optional"`
	Repository  string          `pulumi:"repository,optional"`
	Values      map[string]any  `pulumi:"values,optional"`
	ValuesFiles []string        `pulumi:"valuesFiles,optional"`
	ReleaseName string          `pulumi:"releaseName,optional"`
	Namespace   string          `pulumi:"namespace,optional"`
	AppliedBy   *spec.AppliedBy `pulumi:"appliedBy,optional"`
	SkipCRDs    bool            `pulumi:"skipCrds,optional"`
}

// Annotate describes an add-on.
func (e *Addon) Annotate(a infer.Annotator) {
	a.Describe(e, "An add-on of a `Cluster`. A preview must know its `chart`, `releaseName` and `dependsOn`.")
	a.Describe(&e.Version, "The `targetVersion` of its `AddonChart`. Without one, the release is left alone.")
	a.Describe(&e.DependsOn, "The releases that go before it.")
	for _, field := range []any{&e.Chart, &e.Repository, &e.Values, &e.ValuesFiles, &e.ReleaseName, &e.Namespace, &e.AppliedBy, &e.SkipCRDs} {
		a.Describe(field, "As for `AddonChart`.")
	}
}

type clusterOutputs struct {
	ClusterID  string            `pulumi:"clusterId"`
	Talos      string            `pulumi:"talosVersion"`
	Kubernetes string            `pulumi:"kubeVersion"`
	Emulated   string            `pulumi:"kubeEmulatedVersion"`
	Cilium     string            `pulumi:"ciliumVersion"`
	Addons     map[string]string `pulumi:"addonVersions"`
}

// Annotate describes the component's outputs.
func (o *clusterOutputs) Annotate(a infer.Annotator) {
	a.Describe(&o.ClusterID, "The cluster that was adopted.")
	for _, field := range []any{&o.Talos, &o.Kubernetes, &o.Cilium} {
		a.Describe(field, "The lowest version that was seen running. Empty where it is left alone.")
	}
	a.Describe(&o.Emulated, "The minor that the control plane behaves as. Empty unless a trial is open.")
	a.Describe(&o.Addons, "Each add-on's chart version, by its release's name.")
}

func (component) token() tokens.Type { return tokenFor("Cluster") }

func (c component) GetToken() (tokens.Type, error) { return c.token(), nil }

// GetSchema takes each input's description from the resource that it feeds.
func (component) GetSchema(register schema.RegisterDerivativeType) (pschema.ResourceSpec, error) {
	described, err := describe[clusterOwn](register)
	if err != nil {
		return described, err
	}
	for kind, describeKind := range map[string]func(schema.RegisterDerivativeType) (pschema.ResourceSpec, error){
		"MachineConfig": describe[spec.MachineConfig], "TalosVersion": describe[spec.TalosVersion],
		"CiliumChart": describe[spec.CiliumChart], "KubernetesVersion": describe[spec.KubernetesVersion], "OsPackages": describe[spec.OsPackages],
	} {
		fed, err := describeKind(register)
		if err != nil {
			return described, err
		}
		for key, input := range wiring.Inputs(kind) {
			described.InputProperties[key] = fed.InputProperties[input]
		}
	}
	outputs, err := describe[clusterOutputs](register)
	described.IsComponent, described.Properties, described.Required = true, outputs.Properties, outputs.Required
	return described, err
}

// Construct leaves the checking of each input to the resource that it feeds.
func (component) Construct(ctx context.Context, req p.ConstructRequest) (p.ConstructResponse, error) {
	response, err := p.ProgramConstruct(ctx, req, func(ctx *pulumi.Context, token, name string, _ sdk.ConstructInputs, options pulumi.ResourceOption) (*sdk.ConstructResult, error) {
		config, err := clusterConfig(ctx, req)
		if err != nil {
			return nil, err
		}
		var self pulumi.ResourceState
		if err := ctx.RegisterComponentResource(token, name, &self, options); err != nil {
			return nil, err
		}
		outputs, err := config.Register(ctx, name+"-", pulumi.Parent(&self))
		if err != nil {
			return nil, err
		}
		// A preview shows an output that is missing as unknown, each time.
		empty, err := shape.Encode(clusterOutputs{Addons: map[string]string{}})
		if err != nil {
			return nil, err
		}
		for key, value := range empty.All {
			if outputs[key] == nil {
				outputs[key] = pulumi.Any(shape.Plain(value))
			}
		}
		return &sdk.ConstructResult{URN: self.URN(), State: outputs}, ctx.RegisterResourceOutputs(&self, outputs)
	})
	if err != nil {
		// The SDK has made a gRPC status of it, whose code would be spelt out before the message.
		err = errors.New(status.Convert(err).Message())
	}
	return response, err
}

func clusterConfig(ctx *pulumi.Context, req p.ConstructRequest) (wiring.Config, error) {
	config := wiring.Config{}
	switch use := req.Inputs.Get(useStackConfigKey); {
	case !use.IsNull() && !use.IsBool():
		return nil, errors.New(useStackConfigKey + " must be true or false, and known in a preview")
	case use.IsBool() && use.AsBool():
		all := map[string]string{}
		for key, value := range req.Config {
			all[key.String()] = value
		}
		var err error
		if config, err = wiring.Read(ctx, userfile.ProjectDir(), all); err != nil {
			return nil, err
		}
	}
	rule, err := config.ReinstallRule()
	if len(slices.Concat(rule.Tasks, rule.Hosts)) > 0 {
		// A component sees no resource but its own.
		err = ctx.Log.Warn("In this project only `pulumi preview --json | hop review` enforces the key reinstall; `pulumi up` does not.", nil)
	}
	for key, value := range req.Inputs.Delete(useStackConfigKey).AllStable {
		err = errors.Join(err, config.Add(key, configValue(value, false)))
	}
	return config, err
}

// configValue moves the mark of a secret down to the leaves, where a stack's config has it.
func configValue(v property.Value, secret bool) any {
	switch secret = secret || v.Secret(); {
	case v.IsComputed():
		return wiring.Unknown{}
	case v.IsMap():
		entries := map[string]any{}
		for key, entry := range v.AsMap().All {
			entries[key] = configValue(entry, secret)
		}
		return entries
	case v.IsArray():
		items := []any{}
		for _, item := range v.AsArray().All {
			items = append(items, configValue(item, secret))
		}
		return items
	case secret && !v.IsNull():
		return stackconfig.Secret{Value: shape.Plain(v)}
	}
	return shape.Plain(v)
}
