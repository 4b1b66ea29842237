package plane

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
)

// applyTimeout bounds the wait for a kind to be served, or for a webhook to come up.
const applyTimeout = time.Minute

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Definer returns the manifest that defines the kinds of an API group, or nil if it does not know the group.
type Definer = func(group string) []byte

type applier struct {
	plane    *Plane
	mapper   *restmapper.DeferredDiscoveryRESTMapper
	definers Registry[Definer]
}

func newApplier(p *Plane) *applier {
	return &applier{plane: p, mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(p.client.Discovery()))}
}

// Define lets Apply install a group's definitions when it first meets one of its kinds.
func (p *Plane) Define(definer Definer) (remove func()) { return p.applier.definers.Add(definer) }

// Apply applies YAML documents in order, on the server's side, as the field manager "lab". A custom resource may
// follow its definition at once, and may come with its status.
func (p *Plane) Apply(ctx context.Context, manifest []byte) error {
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for n := 1; ; n++ {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("document %d: %w", n, err)
		case len(object.Object) == 0:
			continue
		case object.GetKind() == "" || object.GetAPIVersion() == "" || object.GetName() == "":
			return fmt.Errorf("document %d needs apiVersion, kind and metadata.name", n)
		}
		if err := p.applier.apply(ctx, object); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func (a *applier) apply(ctx context.Context, object *unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	mapping, err := a.mapping(ctx, object.GroupVersionKind())
	if err != nil {
		return err
	}
	var resource dynamic.ResourceInterface = a.plane.dynamic.Resource(mapping.Resource)
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		resource = a.plane.dynamic.Resource(mapping.Resource).Namespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	}

	options := metav1.ApplyOptions{FieldManager: "lab", Force: true}
	var applied *unstructured.Unstructured
	waitErr := poll(ctx, "the API server to take it", func() error {
		if applied, err = resource.Apply(ctx, object.GetName(), object, options); transient(err) {
			return err
		}
		return nil
	})
	if err := cmp.Or(waitErr, err); err != nil {
		return err
	}
	status, _, _ := unstructured.NestedMap(object.Object, "status")
	if len(status) == 0 || mapping.Resource == crds {
		return nil
	}
	// A kind without a status subresource has taken its status already.
	if _, err = resource.ApplyStatus(ctx, applied.GetName(), object, options); apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// transient picks out a webhook that is not up yet, and a namespace that still lacks its service account.
func transient(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") ||
		apierrors.IsForbidden(err) && strings.Contains(err.Error(), `serviceaccount "default" not found`)
}

func (a *applier) mapping(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	mapping, err := a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if !meta.IsNoMatchError(err) {
		return mapping, err
	}
	if !a.defined(ctx, kind) {
		for _, define := range a.definers.All() {
			if err := a.plane.Apply(ctx, define(kind.Group)); err != nil {
				return nil, err
			}
		}
		if !a.defined(ctx, kind) {
			return nil, err
		}
	}
	err = poll(ctx, "its definition", func() error {
		a.mapper.Reset()
		mapping, err = a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		return err
	})
	return mapping, err
}

func (a *applier) defined(ctx context.Context, kind schema.GroupVersionKind) bool {
	list, err := a.plane.dynamic.Resource(crds).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false
	}
	for _, crd := range list.Items {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		name, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		if group == kind.Group && name == kind.Kind {
			return true
		}
	}
	return false
}
