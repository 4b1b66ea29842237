package provider

import (
	"maps"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi-go-provider/middleware/schema"
	pschema "github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/hop-cluster/hop/internal/spec"
)

// resource is one kind of resource, on the shared lifecycle.
type resource[I spec.Inputs] struct {
	cluster  *connection
	imported importer
}

func (resource[I]) token() tokens.Type { return tokenFor(reflect.TypeFor[I]().Name()) }

func (r resource[I]) GetToken() (tokens.Type, error) { return r.token(), nil }

// GetSchema describes the inputs, and as outputs the same again with what was observed.
func (resource[I]) GetSchema(register schema.RegisterDerivativeType) (pschema.ResourceSpec, error) {
	described, err := describe[I](register)
	if err != nil {
		return described, err
	}
	seen, err := describe[Observed](register)
	if err != nil {
		return described, err
	}
	maps.Copy(described.Properties, seen.Properties)
	described.Required = append(described.Required, seen.Required...)
	if _, hasTrials := described.InputProperties[trialKey]; !hasTrials {
		delete(described.Properties, emulatedKey)
	}
	if _, versioned := described.InputProperties[targetKey]; !versioned {
		delete(described.Properties, currentKey)
		described.Required = slices.DeleteFunc(described.Required, func(name string) bool { return name == currentKey })
	}
	return described, nil
}

// describe turns a struct's tags and annotations into schema. Config is the one part of infer that asks for no lifecycle.
func describe[T any](register schema.RegisterDerivativeType) (pschema.ResourceSpec, error) {
	var zero T
	return infer.Config(zero).GetSchema(register)
}
