package provider

import (
	"context"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

// Check finds all that can be found without a cluster, and spells each input in one way.
func (r resource[I]) Check(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	inputs, problems := spec.Conform[I](req.Inputs)
	// With an input that is unknown, Pulumi checks again in the update.
	if len(problems) > 0 || len(shape.Unknown(inputs.Delete(plannedKey))) > 0 {
		return p.CheckResponse{Inputs: inputs, Failures: failures(problems)}, nil
	}
	target, err := spec.NewTarget[I](userfile.ProjectDir(), inputs, property.Map{})
	if err != nil {
		return p.CheckResponse{}, err
	}
	digest, problems := target.Validate(r.cluster.secrets)
	if digest != "" {
		inputs = inputs.Set(filesKey, property.New(digest).WithSecret(true))
	}
	return p.CheckResponse{Inputs: inputs, Failures: failures(problems)}, nil
}

// failures name no property, because Pulumi would print its whole value. Each problem starts with its path instead.
func failures(problems []string) []p.CheckFailure {
	var all []p.CheckFailure
	for _, problem := range problems {
		all = append(all, p.CheckFailure{Reason: problem})
	}
	return all
}
