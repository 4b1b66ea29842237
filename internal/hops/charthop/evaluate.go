package charthop

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// versionFindings judges by the add-on's own version, where the chart is numbered apart from it.
func (p *rollout) versionFindings(ctx context.Context, s *session.Observation) ([]guard.Finding, error) {
	component := s.Catalog.Components[s.Component]
	release := p.release.String()
	running, target := map[string]version.Version{release: p.base.Version}, p.Target
	if component.ChartNumberedApart {
		unreadable := p.chart == nil || p.chart.AppVersion.IsZero() || p.base.AppVersion.IsZero()
		if p.chart == nil || unreadable && p.base.Version == p.Target {
			return nil, nil
		} else if unreadable {
			return []guard.Finding{guard.UnreadableVersion(release, s.Catalog.Title(s.Component))}, nil
		}
		running[release], target = p.base.AppVersion, p.chart.AppVersion
	} else if from, err := version.Parse(s.Last.From); err == nil && s.Last.Unfinished() && from != p.base.Version && !p.isCilium() {
		running["the pods of its unfinished hop"] = from
	}
	maps.Copy(running, p.outdatedAgents)
	failed, err := p.failedButRuns(ctx, s)
	if err != nil {
		return nil, err
	}
	if p.forwards = !failed.IsZero(); p.forwards {
		running[fmt.Sprint("revision ", p.release.Last().Number)] = failed
	}

	findings, err := versions.Findings(ctx, s, running, target)
	if component.ChartNumberedApart && s.Last.UndoneBy(p.Target.String()) {
		// The record holds chart versions, in which the guard cannot find an add-on's own.
		findings = slices.DeleteFunc(findings, func(f guard.Finding) bool { return f.Guard == guard.UnexpectedDowngrade })
	}
	return findings, err
}

// failedButRuns is the version of a revision that Helm did not finish, if the add-on has started at it and cannot return.
func (p *rollout) failedButRuns(ctx context.Context, s *session.Observation) (version.Version, error) {
	component := s.Catalog.Components[s.Component]
	failed := ownVersion(component, p.release.Last())
	if !component.OneWay(ownVersion(component, p.base), failed) {
		return version.Version{}, nil
	}
	detected, err := versions.AtStart(ctx, s)
	if runs := detected[s.Component]; !runs.IsZero() && runs.Less(failed) {
		return version.Version{}, err
	}
	return failed, err
}

func ownVersion(component catalog.Component, revision chart.Revision) version.Version {
	if component.ChartNumberedApart {
		return revision.AppVersion
	}
	return revision.Version
}

// irreversible reports whether the add-on could not return from the target to a revision.
func (p *rollout) irreversible(s *session.Observation, to chart.Revision) bool {
	component := s.Catalog.Components[s.Component]
	return component.OneWay(ownVersion(component, to), ownVersion(component, chart.Revision{Version: p.Target, AppVersion: p.chart.AppVersion}))
}

// ownership judges who would apply the release, and who else might.
func (p *rollout) ownership(ctx context.Context, s *session.Observation) ([]guard.Finding, error) {
	if p.ByOwner {
		return p.escortFindings(s), nil
	}
	claims, err := p.claims(ctx, s, p.trial.Live)
	findings := guard.ReleaseOwners(p.release.String(), claims)
	if last := p.release.Last(); last.Busy() && !last.ByHop {
		findings = append(findings, guard.ReleaseBusy(p.release.Name, p.release.Namespace, last.Number, last.Status.String(), last.Since))
	}
	return findings, err
}

func (p *rollout) missingCharts(ctx context.Context, s *session.Observation) ([]guard.Finding, error) {
	needed := guard.NeededCharts(p.known, p.base.Version, p.Target)
	if len(needed) == 0 {
		return nil, nil
	}
	all, err := installed(ctx, s)
	return slices.DeleteFunc(needed, func(f guard.Finding) bool {
		return slices.ContainsFunc(all, func(h Hop) bool { return h.Chart == f.Subject })
	}), err
}

func (p *rollout) evaluate(ctx context.Context, s *session.Observation) ([]guard.Finding, error) {
	findings, err := p.ownership(ctx, s)
	if err != nil || !p.upgrades() && !p.undoesInterrupted() {
		return findings, err
	}
	missing, err := p.missingCharts(ctx, s)
	if err != nil {
		return nil, err
	}

	lost, err := p.lossFindings(ctx, s)
	if err != nil {
		return nil, err
	}
	kindsMayCome := slices.ContainsFunc(slices.Collect(maps.Keys(s.Planned)), func(c cluster.Component) bool {
		return !slices.Contains([]cluster.Component{cluster.Talos, cluster.Kubernetes, cluster.Cilium, s.Component}, c)
	})
	values := guard.ValuesHop{
		Chart: p.chartName(), Release: p.release.Name, Namespace: p.release.Namespace, From: p.base.Version, To: p.Target,
		Live: p.base.Values, Wanted: p.values, OldDefaults: p.base.Defaults(), NewDefaults: p.chart.Defaults, Unread: p.unread(),
		InGit: p.ByOwner,
	}
	findings = slices.Concat(findings, guard.Rejections(slices.Concat(p.crds.Rejections, p.trial.Rejections), kindsMayCome),
		guard.DroppedValues(p.known, values), guard.ValuePlaceholders(values), guard.RemovedValues(p.known, values), missing, lost,
		guard.Bundles(p.crds.Live, p.crds.Apply), guard.Bundles(p.trial.Live, p.trial.Result), guard.Majors(p.known, p.trial.Live, p.trial.Result))
	if p.isCilium() {
		more, err := p.evaluateCilium(ctx, s)
		if err != nil {
			return nil, err
		}
		findings = append(findings, more...)
	} else {
		findings = append(findings, guard.ImagesLeftBehind(p.pinnedImages(), p.base.AppVersion, p.chart.AppVersion)...)
	}
	if p.returns(s) {
		guard.Soften(findings, guard.ValuesDropped, guard.ValuesRemoved, guard.DatapathChange, guard.CiliumTalos, guard.CiliumPolicy, guard.VersionSkew, guard.UnexpectedDowngrade)
	}
	return findings, nil
}

// returns reports whether the hop goes back to exactly what ran before the last one. New values are judged in full.
func (p *rollout) returns(s *session.Observation) bool {
	if before, ok := p.release.Revision(p.notes(s).Fallback); ok && p.isTarget(before) {
		return true
	}
	if p.ByOwner && p.owner.unrecorded {
		return p.rollback
	}
	for _, revision := range slices.Backward(p.release.History) {
		if revision.Version == p.Target && revision.Number < p.base.Number {
			return p.rollback && p.isTarget(revision)
		}
	}
	return false
}

// unread lists the values that the old chart knew, and that the new one neither has nor names. Charts also pass whole
// tables on, so a value counts only if it makes no difference to the rendering.
func (p *rollout) unread() []cluster.ValueKey {
	if p.base.Version == p.Target {
		return nil
	}
	var suspects []cluster.ValueKey
	for _, key := range slices.Concat(p.values.Leaves(), p.base.Values.Leaves()) {
		_, had := p.base.Defaults().At(key)
		known := slices.ContainsFunc(suspects, func(other cluster.ValueKey) bool { return slices.Equal(key, other) })
		if !known && !p.hasPlaceFor(key) && (had || p.base.Mentions(key)) && !p.chart.Mentions(key) {
			suspects = append(suspects, key)
		}
	}
	if p.ignores(suspects...) {
		return suspects
	}
	return slices.DeleteFunc(suspects, func(key cluster.ValueKey) bool { return !p.ignores(key) })
}

// hasPlaceFor reports whether the new chart's values have the key, or an empty table that is there to take any.
func (p *rollout) hasPlaceFor(key cluster.ValueKey) bool {
	for n := range key {
		value, there := p.chart.Defaults.At(key[:n+1])
		if table, _ := value.(map[string]any); !there || len(table) == 0 {
			return there
		}
	}
	return true
}

// ignores renders with each key the other way round: left out if it is set, and as the release has it if it is not.
func (p *rollout) ignores(keys ...cluster.ValueKey) bool {
	if len(keys) == 0 {
		return true
	}
	values := p.values
	for _, key := range keys {
		live, _ := p.base.Values.At(key)
		if _, set := p.values.At(key); set {
			values = values.Without(key)
		} else {
			values = values.With(key, live)
		}
	}
	rendering, err := p.render(values)
	return err == nil && len(diff.Compare(p.rendering.Objects, rendering.Objects).Without(p.generated)) == 0
}
