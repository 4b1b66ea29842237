package provider

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi-go-provider/middleware/schema"
	pschema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// inputs is all that one kind of resource has to supply. Its type's name is the resource's.
type inputs[I any] interface {
	shared() Shared
	// id names what the resource adopts.
	id() string
	hop(edit edit[I]) plan.Hop
	// imported gives the inputs that describe what runs now.
	imported(ctx context.Context, conn *session.Session, id string) (map[string]property.Value, error)
}

// edit is what a hop may need to know beyond the inputs themselves.
type edit[I any] struct {
	// previous holds the inputs of the last update that succeeded. It is nil at adoption.
	previous *I
	// secretValues are the leaves of `values` that are secret.
	secretValues []string
	// secrets are those of all inputs, now and before.
	secrets []string
}

// The methods below are for the kinds of resource that need them.
type (
	// validator finds what is wrong with the inputs, without a cluster.
	validator interface{ validate() error }
	// fileReader names the files whose content is as much an input as their paths are.
	fileReader interface{ files() []string }
	// documentHolder has inputs that are YAML documents. It gives the values in those that are among the secrets.
	documentHolder interface {
		secretsInside(secrets []string) []string
	}
	// recorder has an input that is recorded once. It gives the outputs that hold it, and the findings against a change.
	recorder interface {
		recorded(state property.Map) (property.Map, []guard.Finding)
	}
)

// resource is one kind of resource, on the shared lifecycle.
type resource[I inputs[I]] struct{ cluster *connection }

func newResource[I inputs[I]](cluster *connection) resource[I] { return resource[I]{cluster} }

func (resource[I]) token() tokens.Type { return tokenFor(reflect.TypeFor[I]().Name()) }

func (r resource[I]) GetToken() (tokens.Type, error) { return r.token(), nil }

// GetSchema describes the inputs, and as outputs the same again with what was observed.
func (resource[I]) GetSchema(register schema.RegisterDerivativeType) (pschema.ResourceSpec, error) {
	spec, err := describe[I](register)
	if err != nil {
		return spec, err
	}
	seen, err := describe[Observed](register)
	if err != nil {
		return spec, err
	}
	maps.Copy(spec.Properties, seen.Properties)
	spec.Required = append(spec.Required, seen.Required...)
	if _, hasTrials := spec.InputProperties[trialKey]; !hasTrials {
		delete(spec.Properties, emulatedKey)
	}
	if _, versioned := spec.InputProperties[targetKey]; !versioned {
		delete(spec.Properties, currentKey)
		spec.Required = slices.DeleteFunc(spec.Required, func(name string) bool { return name == currentKey })
	}
	return spec, nil
}

// describe turns a struct's tags and annotations into schema. Config is the one part of infer that asks for no lifecycle.
func describe[T any](register schema.RegisterDerivativeType) (pschema.ResourceSpec, error) {
	var zero T
	return infer.Config(zero).GetSchema(register)
}
