package compat

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Detect reads the versions of Talos, Kubernetes and each add-on that the catalog can find.
// Of several copies of an add-on, the oldest counts.
func Detect(cat *catalog.Catalog, c *cluster.Cluster, workloads *cluster.Workloads) State {
	state := State{cluster.Kubernetes: c.KubernetesVersion()}
	if c.RunsTalos() {
		state[cluster.Talos] = c.TalosVersion()
	}
	for _, found := range sightings(cat, workloads) {
		state[found.component] = version.Lowest(state[found.component], found.version)
	}
	return state
}

// WithPlanned lays the versions that earlier resources are about to reach over the live ones.
// A chart's version says nothing about an add-on that is numbered apart from it, so there the live one stays.
func WithPlanned(cat *catalog.Catalog, live, planned State) State {
	state := maps.Clone(live)
	for name, v := range planned {
		if component := cat.OfChart(string(name)); !v.IsZero() && !cat.Components[component].ChartNumberedApart {
			state[component] = v
		}
	}
	return state
}

// Owners names the GitOps controller, "Flux" or "Argo CD", of each add-on that has one.
func Owners(cat *catalog.Catalog, workloads *cluster.Workloads, ownersOf func(diff.Objects) []cluster.Claim) map[cluster.Component]string {
	owners := map[cluster.Component]string{}
	for _, found := range sightings(cat, workloads) {
		marked := &unstructured.Unstructured{}
		marked.SetLabels(found.meta.Labels)
		marked.SetAnnotations(found.meta.Annotations)
		id := diff.ID{Group: "apps", Kind: found.kind, Namespace: found.meta.Namespace, Name: found.meta.Name}
		if claims := ownersOf(diff.Objects{id: marked}); len(claims) > 0 {
			owners[found.component] = claims[0].Manager.Controller()
		}
	}
	return owners
}

// sighting is a workload that runs an add-on.
type sighting struct {
	component cluster.Component
	version   version.Version
	meta      metav1.ObjectMeta
	kind      string
}

func sightings(cat *catalog.Catalog, workloads *cluster.Workloads) []sighting {
	var all []sighting
	search := func(kind string, meta metav1.ObjectMeta, template corev1.PodTemplateSpec) {
		for _, container := range template.Spec.Containers {
			if found, ok := identify(cat, meta, container.Image); ok {
				found.kind = kind
				all = append(all, found)
			}
		}
	}
	for _, deployment := range workloads.Deployments {
		search("Deployment", deployment.ObjectMeta, deployment.Spec.Template)
	}
	for _, set := range workloads.StatefulSets {
		search("StatefulSet", set.ObjectMeta, set.Spec.Template)
	}
	for _, set := range workloads.DaemonSets {
		search("DaemonSet", set.ObjectMeta, set.Spec.Template)
	}
	return all
}

func identify(cat *catalog.Catalog, meta metav1.ObjectMeta, image string) (sighting, bool) {
	ref, err := imageref.Parse(image)
	if err != nil {
		return sighting{}, false
	}
	for component, entry := range cat.Components {
		if entry.Detect.Image == "" || !strings.HasSuffix("/"+ref.Repository, "/"+entry.Detect.Image) ||
			!strings.HasSuffix(meta.Name, entry.Detect.Workload) {
			continue
		}
		text := ref.Tag
		if entry.Detect.VersionLabel != "" {
			text = meta.Labels[entry.Detect.VersionLabel]
		}
		v, _ := version.Parse(text)
		// In an add-on's tag, a suffix is mostly a flavour or a hotfix of that release (-ubi9, -hotfix-1).
		v.Pre = ""
		return sighting{component: component, version: v, meta: meta}, true
	}
	return sighting{}, false
}
