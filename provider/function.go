package provider

import (
	"context"
	"errors"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/hop-cluster/hop/provider/internal/shape"
)

// function is one of infer's, whose arguments are checked as a resource's inputs are.
type function[I any] struct {
	infer.InferredFunction
	name string
}

func newFunction[F infer.Fn[I, O], I, O any](name string, f F) function[I] {
	return function[I]{InferredFunction: infer.Function(f), name: name}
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
	return f.InferredFunction.Invoke(ctx, req)
}
