package charthop

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const keepByHelm = "To have Helm leave an object that it would delete, annotate it with helm.sh/resource-policy=keep."

// lossFindings judges all that would be deleted or replaced on the way to the target.
func (p *rollout) lossFindings(ctx context.Context, s *session.Observation) (findings []guard.Finding, err error) {
	evaluate := func(removal chart.Removal, actor, keep string) {
		var losses []cluster.Loss
		if err == nil {
			losses, err = p.helm.Losses(ctx, removal, s.Catalog.DataKinds)
		}
		findings = append(findings, guard.Losses(losses, actor, keep)...)
	}
	actor, keep := "Helm", keepByHelm
	upgrade := chart.Removal{Objects: chart.Missing(p.stored, p.rendering.Objects), Added: chart.Missing(p.rendering.Objects, p.stored), Spared: chart.KeptByHelm}
	if p.ByOwner && p.owner.unrecorded {
		actor, keep = "A sync by "+p.owner.String(), "To keep an object that would be pruned, turn pruning off for it with its owner's annotation."
		upgrade.Objects, upgrade.Spared = chart.Missing(upgrade.Objects, p.rendering.CRDs), keptFromPruning
	}
	evaluate(upgrade, actor, keep)
	evaluate(chart.Removal{Objects: p.rendering.Recreated}, "It is a hook of the chart, so "+actor, "No annotation keeps a hook.")
	if p.undoesInterrupted() {
		undo, undoErr := p.rollbackOf(p.release.Last(), p.base)
		err = cmp.Or(err, undoErr)
		evaluate(undo, fmt.Sprintf("To undo the interrupted revision %d, Helm", p.release.Last().Number), keepByHelm)
	}
	if p.ByOwner && p.owner.declared != nil && cmp.Or(p.Proposal, p.owner.declared).Uninstalls {
		evaluate(chart.Removal{Objects: p.stored, Spared: p.keptAtUninstall}, "If the upgrade fails, Flux uninstalls the release. That", "Or set spec.upgrade.remediation.strategy to rollback.")
	}
	if err != nil {
		return nil, err
	}
	changed, err := p.lossesInPlace(ctx)
	return append(findings, guard.Losses(changed, actor, "")...), err
}

// keptFromPruning knows the annotations of Argo CD and of a Flux Kustomization.
func keptFromPruning(live *unstructured.Unstructured) bool {
	const flux = "kustomize.toolkit.fluxcd.io/prune"
	marks := live.GetAnnotations()
	return strings.Contains(marks["argocd.argoproj.io/sync-options"], "Prune=false") || cmp.Or(marks[flux], live.GetLabels()[flux]) == "disabled"
}

// keptAtUninstall goes by the manifest, since Helm does so there.
func (p *rollout) keptAtUninstall(live *unstructured.Unstructured) bool {
	declared := p.stored[diff.Of(live)]
	return declared != nil && chart.KeptByHelm(declared)
}

// rollbackOf is what Helm deletes as it goes from one revision back to another.
func (p *rollout) rollbackOf(from, to chart.Revision) (chart.Removal, error) {
	has, fromErr := p.helm.Objects(from.Manifest())
	had, toErr := p.helm.Objects(to.Manifest())
	return chart.Removal{Objects: chart.Missing(has, had), Spared: chart.KeptByHelm}, cmp.Or(fromErr, toErr)
}

// lostInRollback says why a failed revision must not be rolled back unasked, or is empty.
func (p *rollout) lostInRollback(ctx context.Context, s *session.Observation, to chart.Revision) string {
	removal, err := p.rollbackOf(p.release.Last(), to)
	var losses []cluster.Loss
	if err == nil {
		// The failed revision may have brought kinds that discovery has not seen.
		s.Kube.Mapper.Reset()
		losses, err = p.helm.Losses(ctx, removal, s.Catalog.DataKinds)
	}
	if err != nil {
		return "hop cannot tell what a rollback would delete: " + p.mask.Text(err.Error())
	} else if len(losses) == 0 {
		return ""
	}
	return p.mask.Text(fmt.Sprintf("revision %d has no %s, so Helm would %s", to.Number, losses[0].Object, losses[0].What))
}

// lossesInPlace lists what goes with changes to objects that stay.
func (p *rollout) lossesInPlace(ctx context.Context) ([]cluster.Loss, error) {
	losses, err := p.helm.ScaledAway(ctx, p.trial.Live, p.trial.Result)
	// On the way up, a chart's makers have retired whatever their schema drops.
	if err == nil && p.Target.Less(p.base.Version) {
		crds := maps.Clone(p.crds.Apply)
		for _, object := range p.effect {
			if object.ID.IsCRD() && object.Op == diff.Modify {
				crds[object.ID] = p.trial.Result[object.ID]
			}
		}
		var pruned []cluster.Loss
		pruned, err = p.helm.Pruned(ctx, crds)
		losses = append(losses, pruned...)
	}
	return append(losses, p.regeneratedSecrets()...), err
}

// regeneratedSecrets lists the passwords and keys that the chart makes up anew, in a release whose volumes may depend on them.
func (p *rollout) regeneratedSecrets() (losses []cluster.Loss) {
	// An owner that renders without lookups does so at every sync, so that is not this hop's doing.
	if !chart.HasVolumes(p.trial.Live) || p.ByOwner && p.owner.unrecorded {
		return nil
	}
	for _, object := range p.generated.Within(p.effect) {
		var keys []string
		for _, change := range object.Changes {
			if key := change.Path[len(change.Path)-1]; change.Path.Under("data") && secret.Name(key) {
				keys = append(keys, key)
			}
		}
		if object.ID.IsSecret() && p.trial.Live[object.ID] != nil && len(keys) > 0 {
			losses = append(losses, cluster.Loss{Object: object.ID.String(), What: fmt.Sprintf(
				"replace its %s by a new random value, which may lock the release out of the data on its volumes", spelling.Some(keys, 3, ", "))})
		}
	}
	return losses
}
