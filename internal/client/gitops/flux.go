package gitops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// The types hold the fields that hop reads of helm-controller's api/v2 and source-controller's api/v1.

type reference struct{ Kind, Name, Namespace string }

type helmChartSpec struct {
	Chart, Version string
	SourceRef      reference
	ValuesFiles    []string
}

type helmRelease struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Chart                                          struct{ Spec helmChartSpec }
		ChartRef                                       reference
		ReleaseName, TargetNamespace, StorageNamespace string
		Suspend                                        bool
		KubeConfig                                     *struct{}
		ValuesFrom                                     []valuesReference
		Values                                         json.RawMessage
		CommonMetadata                                 struct{ Labels, Annotations map[string]string }
		PostRenderers                                  []json.RawMessage
		Upgrade                                        struct {
			CRDs                                    string
			PreserveValues, DisableSchemaValidation bool
			ChartNameChangeStrategy                 string
			Strategy                                struct{ Name string }
			Remediation                             struct {
				Retries              int
				RemediateLastFailure bool
				Strategy             string
			}
		}
	}
	Status struct {
		ObservedGeneration, LastAttemptedGeneration int64
		LastAttemptedRevision                       string
		Conditions                                  []metav1.Condition
		History                                     []struct{ ChartName, ChartVersion, Status string }
	}
}

func (o objects) flux(object unstructured.Unstructured) ([]*Declaration, error) {
	var release helmRelease
	if err := decode(object, &release); err != nil || release.Spec.KubeConfig != nil {
		return nil, err
	}
	spec, namespace := release.Spec, object.GetNamespace()
	d := &Declaration{
		Owner: cluster.Claim{Manager: cluster.FluxRelease, Namespace: namespace, Name: object.GetName()},
		Name:  release.name(), Namespace: cmp.Or(spec.TargetNamespace, namespace), Storage: cmp.Or(spec.StorageNamespace, namespace),
		Labels: map[string]string{}, Annotations: spec.CommonMetadata.Annotations, Preserves: spec.Upgrade.PreserveValues,
		RollsBack: spec.Upgrade.Strategy.Name != "RetryOnFailure" && (spec.Upgrade.Remediation.Retries != 0 || spec.Upgrade.Remediation.RemediateLastFailure),
	}
	d.SkipsSchema, d.Reinstalls = spec.Upgrade.DisableSchemaValidation, spec.Upgrade.ChartNameChangeStrategy != "InPlaceUpdate"
	d.built = builtBy(object.GetLabels()).Name != ""
	d.Uninstalls = d.RollsBack && spec.Upgrade.Remediation.Strategy == "uninstall"
	maps.Copy(d.Labels, spec.CommonMetadata.Labels)
	d.Labels[helmReleases.group+"/name"], d.Labels[helmReleases.group+"/namespace"] = d.Owner.Name, namespace
	if spec.Upgrade.CRDs != "CreateReplace" {
		d.SkipsCRDs = "the HelmRelease's upgrade.crds is " + cmp.Or(spec.Upgrade.CRDs, "Skip")
	}
	hidden, err := o.fluxSource(d, release)
	if len(spec.PostRenderers) > 0 {
		hidden = append(hidden, "what spec.postRenderers patch")
		d.hide("spec.postRenderers", spec.PostRenderers)
	}
	for _, ref := range spec.ValuesFrom {
		if source := named(o.proposed, kind{name: ref.Kind}, namespace, ref.Name); source != nil {
			d.proposed = append(d.proposed, source)
		}
	}
	d.values = func(ctx context.Context) (Values, error) { return o.fluxValues(ctx, d, release, hidden) }
	d.progress = func(target version.Version) Progress { return release.progress(d, target) }
	return []*Declaration{d}, err
}

// name is shortened by a hash where Helm would refuse it.
func (r helmRelease) name() string {
	const longest, kept = 53, 40
	name := cmp.Or(r.Spec.ReleaseName, strings.TrimPrefix(r.Spec.TargetNamespace+"-"+r.Metadata.Name, "-"))
	if len(name) > longest {
		return fmt.Sprintf("%s-%.6x", name[:kept], sha256.Sum256([]byte(name)))
	}
	return name
}

// fluxSource fills in the chart, and returns what of it hop cannot see.
func (o objects) fluxSource(d *Declaration, release helmRelease) (hidden []string, err error) {
	ref, template := release.Spec.ChartRef, release.Spec.Chart.Spec
	namespace := cmp.Or(ref.Namespace, d.Owner.Namespace)
	source := fmt.Sprintf(" of %s %s/%s", ref.Kind, namespace, ref.Name)
	d.VersionAt = "spec.chart.spec.version of " + d.Owner.String()
	switch ref.Kind {
	case ociRepositories.name:
		var repository struct {
			Spec struct {
				URL string
				Ref struct{ Digest, SemVer, Tag string }
			}
		}
		err = o.get(d, ociRepositories, namespace, ref.Name, &repository)
		spec := repository.Spec
		d.Version, d.VersionAt = cmp.Or(spec.Ref.SemVer, spec.Ref.Tag), "spec.ref"+source
		if _, d.Digest, _ = strings.Cut(d.Version, "@"); spec.Ref.Digest != "" {
			d.Version, d.Digest = cmp.Or(spec.Ref.Tag, spec.Ref.Digest), spec.Ref.Digest
		}
		if strings.HasPrefix(spec.URL, "oci://") {
			d.Chart, d.Repository = path.Base(spec.URL), spec.URL
		}
		return nil, err
	case helmCharts.name:
		var object struct{ Spec helmChartSpec }
		if err = o.get(d, helmCharts, namespace, ref.Name, &object); err != nil {
			return nil, err
		}
		template, d.VersionAt = object.Spec, "spec.version"+source
	}
	if template.SourceRef.Kind != helmRepositories.name {
		// The chart is a folder in Git or in a bucket, so only Flux knows its name.
		if history := release.Status.History; len(history) > 0 {
			d.Chart = history[0].ChartName
		}
		d.VersionAt = "the chart of " + d.Owner.String()
		return nil, nil
	}
	var repository struct{ Spec struct{ URL string } }
	err = o.get(d, helmRepositories, cmp.Or(template.SourceRef.Namespace, namespace), template.SourceRef.Name, &repository)
	// Anything else would be taken for a folder on this machine.
	if d.Chart, d.Version = template.Chart, template.Version; strings.Contains(repository.Spec.URL, "://") {
		d.Repository = repository.Spec.URL
	}
	for _, file := range template.ValuesFiles {
		hidden = append(hidden, "the chart's file "+file)
		d.hide("the chart's valuesFiles", template.ValuesFiles)
	}
	return hidden, err
}

func (r helmRelease) progress(d *Declaration, target version.Version) Progress {
	status := r.Status
	is := func(text string) bool { v, _ := version.Parse(text); return v == target }
	p := Progress{HasTarget: d.Exact() == target || d.Exact().IsZero() && is(status.LastAttemptedRevision)}
	ready := ptr.Deref(meta.FindStatusCondition(status.Conditions, "Ready"), metav1.Condition{})
	// While Flux works, Ready is unknown and Released may still be that of the attempt before.
	failed := ready.Status == metav1.ConditionFalse &&
		(meta.IsStatusConditionTrue(status.Conditions, "Stalled") || meta.IsStatusConditionFalse(status.Conditions, "Released"))
	deployed := len(status.History) > 0 && is(status.History[0].ChartVersion) && status.History[0].Status == "deployed"
	// A condition's message may quote a manifest, so only its reason is shown.
	switch {
	case deployed && (r.Spec.Suspend || ready.Status == metav1.ConditionTrue && status.ObservedGeneration == r.Metadata.Generation):
	case r.Spec.Suspend:
		p.Waiting = "is suspended"
	case failed && r.retries():
		p.Waiting = fmt.Sprintf("has failed (%s), and will try again", ready.Reason)
	case failed && is(status.LastAttemptedRevision) && status.LastAttemptedGeneration == r.Metadata.Generation:
		p.Failure = fmt.Sprintf("has failed (%s); `kubectl describe helmrelease %s -n %s` says why", ready.Reason, d.Owner.Name, d.Owner.Namespace)
	case ready.Status == metav1.ConditionTrue:
		p.Waiting = "has not begun"
	default:
		p.Waiting = fmt.Sprintf("is not ready (%s)", cmp.Or(ready.Reason, "no reason given"))
	}
	return p
}

// retries reports whether Flux goes on after a failure. It marks a release as stalled once it has no retry left.
func (r helmRelease) retries() bool {
	upgrade := r.Spec.Upgrade
	return (upgrade.Strategy.Name == "RetryOnFailure" || upgrade.Remediation.Retries != 0) && !meta.IsStatusConditionTrue(r.Status.Conditions, "Stalled")
}
