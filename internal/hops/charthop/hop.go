// Package charthop moves a Helm release to another chart version, or to other values.
//
// Every release takes the same path: render, compare, try each object on the API server, judge, apply, wait for the
// pods, and roll back if they do not come up. Cilium is an add-on with more rules, which are in the cilium files.
// Where Flux or Argo CD applies the release, hop escorts it: the same path, without the writes.
package charthop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Hop is the target of one release.
type Hop struct {
	// Chart is Cilium's by default. The catalog knows the Repository of some.
	Chart, Repository string
	// ReleaseName is the chart's by default. Without a Namespace, the release is looked for in all of them.
	ReleaseName, Namespace string
	Target                 version.Version
	// Values are laid over ValuesFiles. When both are empty, the release keeps the values that it has.
	Values      map[string]any
	ValuesFiles []string
	// Dir is where the paths of those files start.
	Dir string
	// SecretValues holds the text of each value that is, or was, marked secret.
	SecretValues []string
	SkipCRDs     bool
	// ByOwner leaves the apply to whatever owns the release. The given values are then laid over the owner's.
	ByOwner bool
	// Proposal, if set, is what a pull request would tell that owner. Without a Target, the version stays.
	Proposal *gitops.Declaration
}

var _ plan.Hop = Hop{}

// Host is what a chart hop asks of the distribution's driver.Machines.
type Host interface {
	CiliumNode(context.Context, cluster.Node) (guard.CiliumNode, error)
	// InlineManifests yields the name and the text of each manifest that a control plane's own config holds.
	InlineManifests(cluster.Node) iter.Seq2[string, string]
}

// Subject goes by the catalog's name for the chart. Any other release goes by its own, since one chart may serve several.
func (h Hop) Subject(cat *catalog.Catalog) cluster.Subject {
	subject := cluster.Subject{Component: cat.OfChart(h.chartName()), Namespace: h.Namespace, Release: h.releaseName()}
	if cat.Components[subject.Component].Chart != h.chartName() {
		subject.Component = cluster.Component(h.releaseName())
	}
	return subject
}

func (h Hop) chartName() string   { return cmp.Or(h.Chart, string(cluster.Cilium)) }
func (h Hop) releaseName() string { return cmp.Or(h.ReleaseName, h.chartName()) }
func (h Hop) isCilium() bool      { return h.chartName() == string(cluster.Cilium) }

// Release is what is installed.
type Release struct {
	Name, Namespace, Chart string
	Version                version.Version
	// Values are those that its user supplied. They may hold secrets.
	Values map[string]any
}

// Installed reads a release; the name is Cilium's by default. The error wraps chart.ErrNoRelease when there is none.
func Installed(ctx context.Context, s *session.Session, releaseName, namespace string) (Release, error) {
	r, err := find(ctx, s.Kube, Hop{ReleaseName: releaseName}.releaseName(), namespace)
	if err != nil {
		return Release{}, err
	}
	base := r.Base()
	if r.Interrupted() {
		// To name the revision before it would be to roll the hop back.
		base = r.Last()
	}
	return Release{r.Name, r.Namespace, base.Chart, base.Version, base.Values}, nil
}

func find(ctx context.Context, client *kube.Client, name, namespace string) (r *chart.Release, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		r, err = chart.Find(ctx, client, name, namespace)
		return err
	})
	return r, err
}

// releaseState is a release beside its target.
type releaseState struct {
	Hop
	release *chart.Release
	base    chart.Revision
	layers  chart.Layers
	// owner is nil where hop applies the release.
	owner *owner
	// values are those that the release is to have.
	values cluster.Values
	// unmarked is what looks secret in them.
	unmarked []string
	// agents is what Cilium's agents run, by node, and outdatedAgents are those that do not run the base revision's image.
	agents, outdatedAgents map[string]version.Version
	// noAgents is true when their DaemonSet was deleted.
	noAgents bool
	// preflight is Cilium's pre-flight release, if there is one.
	preflight *chart.Release
}

func (h Hop) readState(ctx context.Context, s *session.Observation) (*releaseState, error) {
	layers, err := chart.ReadValues(h.Dir, h.ValuesFiles, h.Values)
	if err != nil {
		return nil, err
	}
	st := &releaseState{Hop: h, layers: layers}
	if h.ByOwner {
		err = st.readOwned(ctx, s)
	} else {
		st.release, err = find(ctx, s.Kube, h.releaseName(), h.Namespace)
	}
	if err != nil {
		return nil, err
	}
	release := st.release
	st.base, st.values = release.Base(), st.layers.Merged()
	st.Target = cmp.Or(st.Target, st.base.Version)
	if st.base.Chart != h.chartName() {
		return nil, st.otherChart()
	}
	if st.base.Version.IsZero() {
		return nil, fmt.Errorf("the chart of release %s is not numbered major.minor.patch, so hop cannot judge a hop from it", release)
	}
	if len(st.values) == 0 && !h.ByOwner {
		st.values, st.layers = st.base.Values, chart.Layers{liveValues(st.base)}
	}
	st.unmarked = secret.Find("", map[string]any(st.values))
	if h.isCilium() {
		err = st.readCilium(ctx, s.Kube)
	}
	return st, err
}

func (st *releaseState) otherChart() error {
	switch from, to := st.base.Chart, st.chartName(); {
	case st.Proposal == nil:
		return fmt.Errorf("release %s is of chart %s, not %s: check chart and releaseName", st.release, from, to)
	case st.Proposal.Reinstalls:
		return fmt.Errorf("as its chart changes from %s to %s, Flux would uninstall release %s. Keep the chart, or set upgrade.chartNameChangeStrategy to InPlaceUpdate", from, to, st.release)
	default:
		return fmt.Errorf("release %s would go from chart %s to chart %s, whose versions hop cannot compare: review that by hand", st.release, from, to)
	}
}

func liveValues(base chart.Revision) chart.Layer {
	return chart.Layer{Source: "the live release's values", Values: base.Values}
}

// isTarget reports whether a revision has the wanted chart and values.
func (st *releaseState) isTarget(revision chart.Revision) bool {
	return revision.Version == st.Target && revision.Values.Equal(st.values)
}

// Status compares the release's chart version and values with the target. It fetches and renders nothing.
func (h Hop) Status(ctx context.Context, s *session.Observation) (plan.Status, error) {
	st, err := h.readState(ctx, s)
	if errors.Is(err, chart.ErrNoRelease) {
		return plan.Status{Pending: []string{err.Error()}}, nil
	} else if err != nil {
		return plan.Status{}, secret.NewMask(h.SecretValues).Error(err)
	}

	status := plan.Status{Current: st.base.Version}
	if st.base.Version != st.Target {
		status.Pending = append(status.Pending, fmt.Sprintf("release %s is at %s", st.release, st.base.Version))
	}
	if h.ByOwner {
		st.escortStatus(s, &status)
	} else if !st.base.Values.Equal(st.values) {
		status.Pending = append(status.Pending, fmt.Sprintf("release %s has other values", st.release))
	}
	switch last := st.release.Last(); {
	case st.release.Interrupted() || !st.base.Deployed():
		status.Pending = append(status.Pending, fmt.Sprintf("revision %d of release %s is %s", last.Number, st.release, last.Status))
	case !last.Deployed():
		status.Notes = append(status.Notes, fmt.Sprintf("Revision %d of release %s is %s, and hop did not write it. hop goes by revision %d, the last that was deployed.",
			last.Number, st.release, last.Status, st.base.Number))
	}
	// Helm calls a revision deployed before any of its pods has run.
	if from, err := version.Parse(s.Last.From); err == nil && s.Last.Unfinished() {
		status.Current = version.Lowest(status.Current, from)
	}
	if h.isCilium() {
		st.ciliumStatus(&status)
	}
	return status, nil
}
