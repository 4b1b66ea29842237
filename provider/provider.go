// Package provider is hop's Pulumi edge: the schema, and the lifecycle that all its resources share.
//
// Package spec holds each resource's inputs, and turns them into a hop. The rest is the same for all resources, and
// lives in check.go and lifecycle.go. That lifecycle works on Pulumi's raw values, and takes only the schema from
// `infer`: infer's own lifecycle hides which inputs are secret or unknown, and replaces resources when a setting changes.
//
// The exported types are the source of the schema. Go programs import the SDK in schema/go/hop instead.
package provider

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi-go-provider/middleware"
	"github.com/pulumi/pulumi-go-provider/middleware/cancel"
	"github.com/pulumi/pulumi-go-provider/middleware/dispatch"
	"github.com/pulumi/pulumi-go-provider/middleware/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/hop-cluster/hop/internal/spec"
)

// Name is the provider's name in Pulumi.
const Name = "hop"

// Version is the provider's release. The build sets it.
var Version = "0.3.0"

// New returns the provider.
func New() p.Provider {
	cluster := &connection{}
	resources := []interface {
		schema.Resource
		middleware.CustomResource
		token() tokens.Type
	}{
		resource[spec.TalosVersion]{cluster, importTalos},
		resource[spec.KubernetesVersion]{cluster, importKubernetes},
		resource[spec.CiliumChart]{cluster, importCilium},
		resource[spec.AddonChart]{cluster, importAddon},
		resource[spec.MachineConfig]{cluster, importConfig},
		resource[spec.OsPackages]{cluster, importPackages},
	}
	functions := []interface {
		schema.Function
		middleware.Invoke
		token() tokens.Type
	}{
		newFunction("getCluster", &getCluster{cluster}, cluster),
		newFunction("planRoute", &planRoute{cluster}, cluster),
		newFunction("getDrift", &getDrift{cluster}, cluster),
	}

	routes := dispatch.Options{Customs: map[tokens.Type]middleware.CustomResource{}, Invokes: map[tokens.Type]middleware.Invoke{}}
	described := schema.Options{
		Metadata:  metadata(),
		Provider:  infer.Config(spec.Config{}),
		ModuleMap: map[tokens.ModuleName]tokens.ModuleName{"provider": module, "spec": module},
	}
	for _, r := range resources {
		routes.Customs[r.token()] = r
		described.Resources = append(described.Resources, r)
	}
	var whole component
	routes.Components = map[tokens.Type]middleware.ComponentResource{whole.token(): whole}
	described.Resources = append(described.Resources, whole)
	for _, f := range functions {
		routes.Invokes[f.token()] = f
		described.Invokes = append(described.Invokes, f)
	}

	server := dispatch.Wrap(p.Provider{CheckConfig: checkSettings, DiffConfig: diffSettings, Configure: cluster.configure}, routes)
	server.Check, server.Diff, server.Read = shield(server.Check), shield(server.Diff), shield(server.Read)
	server.Create, server.Update, server.Invoke = shield(server.Create), shield(server.Update), shield(server.Invoke)
	server.Construct = shield(server.Construct)
	return cancel.Wrap(schema.Wrap(server, described))
}

const module = "index"

func tokenFor(name string) tokens.Type { return tokens.Type(Name + ":" + module + ":" + name) }

func metadata() schema.Metadata {
	return schema.Metadata{
		DisplayName: "hop",
		Description: "Guarded upgrades of a running Talos or kubeadm cluster: Talos, Kubernetes, Cilium, add-on charts, machine config and OS packages.",
		Keywords:    []string{"talos", "kubernetes", "cilium", "upgrade", "category/infrastructure", "kind/native"},
		License:     "Apache-2.0",
		LanguageMap: map[string]any{
			"go":     map[string]any{"importBasePath": "github.com/hop-cluster/hop/schema/go/hop", "respectSchemaVersion": true},
			"nodejs": map[string]any{"packageName": "@hop-cluster/hop", "respectSchemaVersion": true},
			"python": map[string]any{"packageName": "pulumi_hop", "respectSchemaVersion": true, "pyproject": map[string]any{"enabled": true}},
		},
	}
}

// shield makes sure that Pulumi gets an answer which it takes for what it is. A crash would leave a pending
// operation in state, and a wrapped gRPC error from Talos would pass for the provider's own status.
func shield[Request, Response any](call func(context.Context, Request) (Response, error)) func(context.Context, Request) (Response, error) {
	return func(ctx context.Context, req Request) (resp Response, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				p.GetLogger(ctx).Debug(string(debug.Stack()))
				err = fmt.Errorf("hop met a fault of its own (%v); please report it, with the output of a run with --debug", cause)
			}
		}()
		if resp, err = call(ctx, req); err != nil {
			err = errors.New(err.Error())
		}
		return resp, err
	}
}
