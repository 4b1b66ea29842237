package provider

import (
	"context"
	"errors"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

// function is one of infer's, whose arguments are checked as a resource's inputs are.
type function[I any] struct {
	infer.InferredFunction
	name    string
	cluster *connection
}

// secretsOfCall is the key under which a function finds the secrets among its arguments, whose marks infer drops.
type secretsOfCall struct{}

func newFunction[F infer.Fn[I, O], I, O any](name string, f F, cluster *connection) function[I] {
	return function[I]{InferredFunction: infer.Function(f), name: name, cluster: cluster}
}

func (f function[I]) token() tokens.Type { return tokenFor(f.name) }

func (f function[I]) GetToken() (tokens.Type, error) { return f.token(), nil }

func (f function[I]) Invoke(ctx context.Context, req p.InvokeRequest) (p.InvokeResponse, error) {
	var problems []string
	if req.Args, problems = shape.Conform[I](req.Args); len(problems) > 0 {
		return p.InvokeResponse{}, errors.New(strings.Join(problems, "\n"))
	}
	if unknown := shape.Unknown(req.Args); len(unknown) > 0 {
		return p.InvokeResponse{}, errors.New("the value of " + strings.Join(unknown, ", ") + " is not known yet")
	}
	secrets := shape.Leaves(req.Args, shape.SecretPaths[I](req.Args))
	given, err := shape.Decode[I](req.Args)
	if err != nil {
		return p.InvokeResponse{}, err
	}
	response, err := f.InferredFunction.Invoke(context.WithValue(ctx, secretsOfCall{}, secrets), req)
	return response, spec.Mask(given, userfile.ProjectDir(), secrets, f.cluster.secrets).Error(err)
}
