package chart

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Rendering is what a chart makes of its values.
type Rendering struct {
	Objects diff.Objects
	// CRDs are those of the crds folder, which Helm installs and never upgrades.
	CRDs diff.Objects
	// Hooks names the objects that Helm creates just before and just after an upgrade.
	Hooks []string
	// Recreated are those of them that Helm deletes first, or afterwards. It does so with all but CRDs.
	Recreated diff.Objects

	capabilities *chartutil.Capabilities
}

type schemaError struct {
	error
	chart string
}

// Render renders the release's next revision as `helm upgrade --reset-values` would, lookups included.
func (h *Helm) Render(r *Release, chart *Chart, values cluster.Values) (*Rendering, error) {
	capabilities, err := h.told()
	if err != nil {
		return nil, err
	}
	loaded, err := h.load(chart)
	if err == nil {
		err = chartutil.ProcessDependenciesWithMerge(loaded, chartutil.Values(values))
	}
	if err != nil {
		return nil, err
	}
	title := chart.Name + " " + chart.Version.String()
	if needs := loaded.Metadata.KubeVersion; needs != "" && !chartutil.IsCompatibleRange(needs, capabilities.KubeVersion.String()) {
		return nil, fmt.Errorf("chart %s needs Kubernetes %s, not %s: upgrade Kubernetes first", title, needs, capabilities.KubeVersion.String())
	}

	rendering := &Rendering{Objects: diff.Objects{}, CRDs: diff.Objects{}, Recreated: diff.Objects{}, capabilities: capabilities}
	for _, crd := range loaded.CRDObjects() {
		if err := h.parse(string(crd.File.Data), rendering.CRDs); err != nil {
			return nil, fmt.Errorf("chart %s: %s: %w", title, crd.Filename, err)
		}
	}
	rendering.capabilities.APIVersions = slices.Concat(capabilities.APIVersions, servedBy(rendering.CRDs))

	options := chartutil.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: r.Last().Number + 1, IsUpgrade: true}
	renderer := engine.New(h.kube.Config)
	if h.owner().Templates {
		options.Revision, options.IsUpgrade, options.IsInstall, renderer = 1, false, true, engine.Engine{}
	}
	top, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, values, options, rendering.capabilities, true)
	if err != nil {
		return nil, fmt.Errorf("the values do not fit chart %s: %w", title, err)
	}
	coalesced, _ := top["Values"].(chartutil.Values)
	if err := chartutil.ValidateAgainstSchema(loaded, coalesced); err != nil && !h.owner().SkipsSchema {
		return nil, schemaError{err, title}
	}
	files, err := renderer.Render(loaded, top)
	if err == nil {
		err = h.collect(files, rendering)
	}
	if err != nil {
		return nil, fmt.Errorf("chart %s does not render with these values: %w", title, err)
	}
	return rendering, nil
}

func (h *Helm) collect(files map[string]string, rendering *Rendering) error {
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return err
	}
	for _, hook := range hooks {
		for _, event := range hook.Events {
			if event == release.HookPreUpgrade || event == release.HookPostUpgrade {
				rendering.Hooks = append(rendering.Hooks, fmt.Sprintf("%s %s (%s)", hook.Kind, hook.Name, event))
				if err := h.parse(hook.Manifest+"\n", rendering.Recreated); err != nil {
					return fmt.Errorf("%s: %w", hook.Path, err)
				}
			}
		}
	}
	maps.DeleteFunc(rendering.Recreated, func(id diff.ID, _ *unstructured.Unstructured) bool { return id.IsCRD() })
	for _, manifest := range manifests {
		// Helm trims each document and ends it with a line feed, which a block of text at its end takes in.
		if err := h.parse(manifest.Content+"\n", rendering.Objects); err != nil {
			return fmt.Errorf("%s: %w", manifest.Name, err)
		}
	}
	for _, object := range rendering.Objects {
		mark(object, h.owner().Labels, h.owner().Annotations)
	}
	return nil
}

// servedBy lists the APIs that CRDs bring, as a chart's capabilities spell them.
func servedBy(crds diff.Objects) []string {
	var apis []string
	for _, crd := range crds {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
		versions, _ := field.([]any)
		for _, version := range versions {
			if fields, _ := version.(map[string]any); fields["served"] == true {
				api := fmt.Sprint(group, "/", fields["name"])
				apis = append(apis, api, api+"/"+kind)
			}
		}
	}
	return apis
}

// Objects reads a manifest.
func (h *Helm) Objects(manifest string) (diff.Objects, error) {
	objects := diff.Objects{}
	return objects, h.parse(manifest, objects)
}

// parse adds a manifest's objects to a set, each in the namespace where it will land.
func (h *Helm) parse(manifest string, into diff.Objects) error {
	return eachObject(manifest, func(object *unstructured.Unstructured) {
		mapping, err := h.kube.Mapper.RESTMapping(object.GroupVersionKind().GroupKind())
		if err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot {
			object.SetNamespace("")
		} else if object.GetNamespace() == "" {
			object.SetNamespace(h.namespace)
		}
		into[diff.Of(object)] = object
	})
}

// Declares reports whether a manifest has an object of that kind and name. What it cannot read is passed over.
func Declares(manifest, kind, name string) (found bool) {
	_ = eachObject(manifest, func(object *unstructured.Unstructured) {
		found = found || object.GetKind() == kind && object.GetName() == name
	})
	return found
}

// Object finds one of the revision's objects. It is nil when there is none.
func (r Revision) Object(kind, name string) (found *unstructured.Unstructured) {
	// Helm applied this manifest, so it can be read.
	_ = eachObject(r.Manifest(), func(object *unstructured.Unstructured) {
		if object.GetKind() == kind && object.GetName() == name {
			found = object
		}
	})
	return found
}

func eachObject(manifest string, visit func(*unstructured.Unstructured)) error {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		object := &unstructured.Unstructured{}
		if err == nil {
			err = utilyaml.Unmarshal(document, &object.Object)
		}
		switch {
		case err != nil:
			return err
		case len(object.Object) == 0:
		case object.GetKind() == "" || object.GetAPIVersion() == "":
			return fmt.Errorf("object %q has no kind or no apiVersion", object.GetName())
		case strings.HasSuffix(object.GetKind(), "List") && object.IsList():
			if err := object.EachListItem(func(item runtime.Object) error {
				visit(item.(*unstructured.Unstructured))
				return nil
			}); err != nil {
				return err
			}
		default:
			visit(object)
		}
	}
}
