package provider

import (
	"context"

	p "github.com/pulumi/pulumi-go-provider"
	presource "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

// Diff compares the inputs with the old ones, and then the cluster with the target. It never refuses and never
// replaces: a refresh calls it too, and an outage must not hold up the rest of a stack.
func (r resource[I]) Diff(ctx context.Context, req p.DiffRequest) (p.DiffResponse, error) {
	diff := diffInputs(req.OldInputs, req.Inputs)
	if diff.HasChanges {
		return diff, nil
	}
	c, err := r.newCall(ctx, req.Urn, req.Inputs, req.OldInputs, req.State)
	if err != nil {
		return diff, err
	}

	outcome, err := r.cluster.status(ctx, c.request)
	switch {
	case ctx.Err() != nil:
		return diff, context.Cause(ctx)
	case isWrongCluster(err) || len(outcome.Pending) > 0:
		// The update shows the plan, or the refusal.
		diff.HasChanges = true
	case err != nil:
		if _, told := toldAlready(err, c.name); !told {
			c.log.Warn(err.Error() + "\n" + report.NotCompared)
		}
	default:
		if conn, err := r.cluster.open(ctx); err == nil {
			if why := conn.CleanUpDue(ctx, outcome); why != "" {
				diff.HasChanges = true
				c.log.Warn(why)
			}
		}
		if outcome.UnknownNodes != nil {
			c.log.Warn(outcome.UnknownNodes.Error())
		}
		for _, note := range outcome.Notes {
			c.log.Warn(report.Printable(note))
		}
		r.cluster.tellLeftovers(c.log, outcome)
	}
	return diff, nil
}

// diffInputs compares whole maps, so that a new input cannot be forgotten. No kind that it gives is a replacement.
func diffInputs(olds, news property.Map) p.DiffResponse {
	kinds := map[plugin.DiffKind]p.DiffKind{plugin.DiffAdd: p.Add, plugin.DiffDelete: p.Delete, plugin.DiffUpdate: p.Update}
	olds, news = olds.Delete(plannedKey, secretsKey, declaredKey), news.Delete(plannedKey, secretsKey, declaredKey)
	// Inputs that are stored in clear get their marks too. Otherwise the diff would print them, as a change.
	olds, news = shape.MarkSecrets(olds), shape.MarkSecrets(news)
	changes := presource.ToResourcePropertyMap(olds).Diff(presource.ToResourcePropertyMap(news))
	diff := p.DiffResponse{HasChanges: changes.AnyChanges(), DetailedDiff: map[string]p.PropertyDiff{}}
	for path, change := range plugin.NewDetailedDiffFromObjectDiff(changes, true) {
		diff.DetailedDiff[path] = p.PropertyDiff{Kind: kinds[change.Kind], InputDiff: true}
	}
	return diff
}
