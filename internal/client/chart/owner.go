package chart

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Owner is how Flux or Argo CD applies a chart, where that differs from `helm upgrade`.
type Owner struct {
	// Templates is true where it applies what `helm template` prints: no lookups, no marks of Helm's, and no record.
	Templates bool
	// Partial is true where hop sees only some of what goes into a rendering. Two renderings then tell what a hop
	// changes, and neither tells what runs.
	Partial bool
	// Labels and Annotations go on every object.
	Labels, Annotations map[string]string
	// Build is what it appends to the chart's version, after a plus sign.
	Build       string
	SkipsSchema bool
	// Kubernetes and APIs, if set, are what it tells the chart in the place of the cluster's.
	Kubernetes string
	APIs       []string
}

// told is what a chart learns of the cluster.
func (h *Helm) told() (*chartutil.Capabilities, error) {
	capabilities, owner := h.capabilities.Copy(), h.owner()
	if len(owner.APIs) > 0 {
		capabilities.APIVersions = slices.Concat(chartutil.DefaultVersionSet, owner.APIs)
	}
	if owner.Kubernetes != "" {
		parsed, err := chartutil.ParseKubeVersion(owner.Kubernetes)
		if err != nil {
			return nil, fmt.Errorf("kubeVersion %q: %w", owner.Kubernetes, err)
		}
		capabilities.KubeVersion = *parsed
	}
	return capabilities, nil
}

func (h *Helm) owner() Owner { return ptr.Deref(h.Owner, Owner{}) }

func mark(object *unstructured.Unstructured, labels, annotations map[string]string) {
	with := func(had, more map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, had)
		maps.Copy(all, more)
		return all
	}
	if len(labels) > 0 {
		object.SetLabels(with(object.GetLabels(), labels))
	}
	if len(annotations) > 0 {
		object.SetAnnotations(with(object.GetAnnotations(), annotations))
	}
}

// Unrecorded stands for a release of which Helm has no record. Its manifest is its workloads as they run.
func Unrecorded(name, namespace, chart string, at version.Version, values cluster.Values, workloads diff.Objects) (*Release, error) {
	var documents []string
	for _, id := range workloads.IDs() {
		text, err := yaml.Marshal(workloads[id].Object)
		if err != nil {
			return nil, err
		}
		documents = append(documents, string(text))
	}
	stored := &release.Release{Chart: &helmchart.Chart{}, Manifest: strings.Join(documents, "---\n")}
	revision := Revision{Number: 1, Chart: chart, Version: at, Status: release.StatusDeployed, Values: values, stored: stored}
	return &Release{Name: name, Namespace: namespace, History: []Revision{revision}}, nil
}

// MadeFrom is the revision with what only its chart can tell.
func (r Revision) MadeFrom(chart *Chart) Revision {
	stored := *r.stored
	stored.Chart = &helmchart.Chart{Values: chart.Defaults, Templates: chart.templates}
	r.AppVersion, r.stored = chart.AppVersion, &stored
	return r
}
