package charthop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// owner is whatever applies a release in hop's place.
type owner struct {
	// claim is zero for a tool that leaves no mark in the cluster.
	claim cluster.Claim
	// declared is nil unless a HelmRelease or an Application names the chart.
	declared *gitops.Declaration
	// unrecorded is true where Helm has no record of the release.
	unrecorded bool
	// declaredValues are the values that it has been given, or would be by the proposal.
	declaredValues gitops.Values
}

func (o *owner) String() string {
	if o.claim.Manager == "" {
		return "its owner"
	}
	return o.claim.String()
}

// applied is the declaration that made what runs, if there is one.
func (o *owner) applied() *gitops.Declaration {
	if o.declared == nil {
		return nil
	}
	return cmp.Or(o.declared.Synced, o.declared)
}

// versionAt names the place in Git that sets the version.
func (o *owner) versionAt() string {
	if o.declared == nil {
		return "the chart that " + o.String() + " applies"
	}
	return o.declared.VersionAt
}

// readOwned finds the release as its owner knows it, with the values that it is to have.
func (st *releaseState) readOwned(ctx context.Context, s *session.Observation) (err error) {
	o := &owner{}
	if o.declared, err = st.declaration(ctx, s); err != nil {
		return err
	}
	st.owner = o
	if d := o.declared; d != nil {
		o.claim, st.ReleaseName, st.Namespace = d.Owner, d.Name, d.Namespace
		if o.declaredValues, err = cmp.Or(st.Proposal, d).Values(ctx); err != nil {
			return err
		}
	}
	if o.declared != nil && o.declared.Storage != "" {
		st.release, err = find(ctx, s.Kube, o.declared.Name, o.declared.Storage)
	} else {
		st.release, err = st.findApplied(ctx, s)
	}
	if err != nil {
		return err
	}
	st.SecretValues = slices.Concat(st.SecretValues, o.declaredValues.Secrets)
	under := chart.Layers{{Source: "the values of " + o.String(), Values: o.declaredValues.Merged}}
	if o.declared == nil || cmp.Or(st.Proposal, o.declared).Preserves {
		under = slices.Insert(under, 0, liveValues(st.release.Base()))
	}
	if base := st.release.Base(); o.declared != nil && cmp.Or(st.Proposal, o.declared).Preserves && !st.Target.IsZero() && st.Target != base.Version {
		// That is Helm's --reuse-values, which puts the old chart's defaults in the place of the new one's.
		under = slices.Insert(under, 0, chart.Layers{{Source: "the running chart's defaults, which upgrade.preserveValues keeps", Values: base.Defaults()}}...)
	}
	st.layers = slices.Concat(under, st.layers)
	return nil
}

func (h Hop) declaration(ctx context.Context, s *session.Observation) (*gitops.Declaration, error) {
	if h.Proposal != nil {
		return h.Proposal.Live, nil
	}
	all, err := gitops.Declarations(ctx, s.Kube)
	all = slices.DeleteFunc(all, func(d *gitops.Declaration) bool {
		return d.Chart != h.chartName() || d.Name != cmp.Or(h.ReleaseName, d.Name) || d.Namespace != cmp.Or(h.Namespace, d.Namespace)
	})
	switch len(all) {
	case 0:
		return nil, err
	case 1:
		return all[0], nil
	}
	return nil, fmt.Errorf("%s and %s both install chart %s: set releaseName and namespace", all[0].Owner, all[1].Owner, h.chartName())
}

// findApplied prefers what runs to Helm's record where the owner keeps none: that one is left from the first install.
func (st *releaseState) findApplied(ctx context.Context, s *session.Observation) (*chart.Release, error) {
	o := st.owner
	workloads, err := st.lookalikes(ctx, s)
	if err != nil {
		return nil, err
	}
	if o.declared == nil {
		claims, err := st.claims(ctx, s, workloads)
		if err != nil {
			return nil, err
		}
		o.claim = cmp.Or(claims...)
	}
	if o.claim.Manager != cluster.ArgoApplication && o.claim.Manager != cluster.FluxKustomization {
		if release, err := find(ctx, s.Kube, st.releaseName(), st.Namespace); !errors.Is(err, chart.ErrNoRelease) || len(workloads) == 0 {
			return release, err
		}
	}

	o.unrecorded = true
	var (
		at     version.Version
		values gitops.Values
	)
	if d := o.declared; d == nil {
		o.declaredValues = gitops.Values{Unseen: []string{"any value, as the cluster has only the rendered objects"}, Partial: true}
	} else if values, err = cmp.Or(d.Synced, d).Values(ctx); err != nil {
		return nil, err
	} else if d.Synced != nil {
		at = d.Synced.Exact()
	}
	if o.declaredValues.Partial = o.declaredValues.Partial || values.Partial; o.declaredValues.Partial {
		// The given values stand in for those that hop cannot see, before the hop as after it.
		values.Merged = slices.Concat(chart.Layers{{Values: values.Merged}}, st.layers).Merged()
	}
	for _, id := range workloads.IDs() {
		st.Namespace, at = cmp.Or(st.Namespace, id.Namespace), cmp.Or(at, st.versionOf(workloads[id]))
	}
	if at.IsZero() {
		return nil, fmt.Errorf("neither %s nor a label helm.sh/chart tells which version of chart %s runs, so hop cannot judge a hop from it", o, st.chartName())
	}
	return chart.Unrecorded(st.releaseName(), st.Namespace, st.chartName(), at, values.Merged, workloads)
}

// versionOf reads the chart's version off a workload. Cilium's chart has no label for it.
func (h Hop) versionOf(workload *unstructured.Unstructured) version.Version {
	if h.isCilium() && workload.GetName() == agentName {
		return imageVersion(chart.PodSpec(workload))
	}
	text, _, _ := strings.Cut(strings.TrimPrefix(workload.GetLabels()["helm.sh/chart"], h.chartName()+"-"), "_")
	labelled, _ := version.Parse(text)
	return labelled
}

// lookalikes are the workloads that seem to be of the release.
func (h Hop) lookalikes(ctx context.Context, s *session.Observation) (diff.Objects, error) {
	found := diff.Objects{}
	for _, resource := range []string{"daemonsets", "deployments", "statefulsets"} {
		objects, err := s.Kube.Objects(ctx, schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: resource}, h.Namespace, "")
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			labels := object.GetLabels()
			if object.GetName() == h.releaseName() || labels["app.kubernetes.io/instance"] == h.releaseName() ||
				strings.HasPrefix(labels["helm.sh/chart"], h.chartName()+"-") || h.isCilium() && object.GetName() == agentName {
				found[diff.Of(&object)] = &object
			}
		}
	}
	return found, nil
}

// claims names those, other than Helm, that manage any of the live objects.
func (h Hop) claims(ctx context.Context, s *session.Observation, live diff.Objects) ([]cluster.Claim, error) {
	managers, err := gitops.ReadManagers(ctx, s.Kube)
	claims := managers.Of(live)
	if h.isCilium() {
		claims = append(claims, inlineCilium(s)...)
	}
	return claims, err
}

// withoutRelease explains why there is no release: Argo CD and Talos apply a chart's objects without making one.
func (h Hop) withoutRelease(ctx context.Context, s *session.Observation, missing error) (*plan.Plan, error) {
	s.Kube.Mapper.Reset()
	live, err := h.lookalikes(ctx, s)
	if err != nil {
		return nil, err
	}
	claims, err := h.claims(ctx, s, live)
	if err != nil {
		return nil, err
	}
	if len(claims) > 0 && !h.ByOwner {
		return &plan.Plan{From: h.Target.String(), To: h.Target.String(), Summary: "no Helm release", Findings: guard.ReleaseOwners(h.releaseName(), claims)}, nil
	}

	all, err := chart.All(ctx, s.Kube)
	if err != nil {
		return nil, err
	}
	for _, release := range all {
		if release.Base().Chart == h.chartName() {
			return nil, fmt.Errorf("%w, but %s is of chart %s: set releaseName and namespace", missing, release, h.chartName())
		}
	}
	return nil, fmt.Errorf("%w: hop upgrades what Helm installed, and installs nothing. Install it first, or leave its version out", missing)
}
