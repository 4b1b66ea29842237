package provider

import (
	"context"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// declaredKey keeps, in the inputs of the state, the target that a refresh has replaced.
const declaredKey = "__declared"

// declaredTarget is the target that the stack itself last asked for.
func declaredTarget(inputs property.Map) property.Value {
	if declared, refreshed := inputs.GetOk(declaredKey); refreshed {
		return declared
	}
	return inputs.Get(targetKey)
}

// Read refreshes or imports. It never reports a resource as gone: what cannot be read is an error, which keeps state.
func (r resource[I]) Read(ctx context.Context, req p.ReadRequest) (p.ReadResponse, error) {
	conn, err := r.cluster.openFor(ctx, req.Urn.Name())
	if err != nil {
		return p.ReadResponse{}, err
	}
	inputs, importing := req.Inputs, req.Properties.Get(clusterIDKey).IsNull()
	if importing {
		running, err := r.imported(ctx, conn.Session, req.ID)
		if err != nil {
			return p.ReadResponse{}, secret.NewMask(r.cluster.secrets).Error(err)
		}
		inputs = property.NewMap(running)
	}

	c, err := r.newCall(ctx, req.Urn, inputs, inputs, req.Properties)
	if err != nil {
		return p.ReadResponse{}, err
	}
	outcome, err := r.cluster.status(ctx, c.request)
	if err != nil {
		return p.ReadResponse{}, c.log.masked(err)
	}

	component := outcome.Component
	if len(outcome.Pending) > 0 {
		c.log.Warn(report.Printable(component.Title() + " is not as the stack wants it:\n  " + strings.Join(outcome.Pending, "\n  ")))
		// An import keeps its target: Pulumi writes the program from these inputs, and a lower one would be a rollback.
		if !outcome.Current.IsZero() && !importing {
			// As for any resource, the inputs in state follow what runs. The next preview then reads as the hop it is.
			inputs = inputs.Set(declaredKey, declaredTarget(inputs)).Set(targetKey, property.WithGoValue(inputs.Get(targetKey), component.Spell(outcome.Current)))
		}
	}
	state, err := c.outputs(inputs, outcome)
	id := req.ID
	if importing {
		id = c.target.ID()
	}
	return p.ReadResponse{ID: id, Inputs: inputs, Properties: state}, err
}
