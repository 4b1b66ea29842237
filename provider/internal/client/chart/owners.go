package chart

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/provider/internal/client/kube"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/rules/diff"
)

var managerResources = map[cluster.Manager]string{
	cluster.FluxRelease:       "helmreleases.helm.toolkit.fluxcd.io",
	cluster.FluxKustomization: "kustomizations.kustomize.toolkit.fluxcd.io",
	cluster.ArgoApplication:   "applications.argoproj.io",
}

// Owners finds the Flux and Argo CD objects that manage any of the live objects. Their marks outlive a handover, so a
// mark counts only while the object that it names exists.
func Owners(ctx context.Context, client *kube.Client, live diff.Objects) ([]cluster.Claim, error) {
	var claims, owners []cluster.Claim
	for id, object := range live {
		if !shared(id) {
			claims = append(claims, cluster.ClaimsOn(object)...)
		}
	}
	for _, manager := range []cluster.Manager{cluster.FluxRelease, cluster.FluxKustomization, cluster.ArgoApplication} {
		candidates, err := List(ctx, client, managerResources[manager], "")
		if err != nil {
			return nil, err
		}
		for _, candidate := range candidates {
			owner := cluster.Claim{Manager: manager, Namespace: candidate.GetNamespace(), Name: candidate.GetName()}
			if slices.Contains(claims, owner) || slices.Contains(claims, cluster.Claim{Manager: manager, Name: owner.Name}) || tracks(candidate, live) {
				owners = append(owners, owner)
			}
		}
	}
	return owners, nil
}

// shared objects are often kept in git beside a release that is not.
func shared(id diff.ID) bool { return id.Kind == "Namespace" || id.IsCRD() }

// tracks reads an Application's own list, since Argo CD's older mark is a label that charts set too.
func tracks(application unstructured.Unstructured, live diff.Objects) bool {
	resources, _, _ := unstructured.NestedSlice(application.Object, "status", "resources")
	return slices.ContainsFunc(resources, func(resource any) bool {
		fields, _ := resource.(map[string]any)
		text := func(key string) string { value, _ := fields[key].(string); return value }
		id := diff.ID{Group: text("group"), Kind: text("kind"), Namespace: text("namespace"), Name: text("name")}
		return live[id] != nil && !shared(id)
	})
}

// List reads all objects of a resource such as "applications.argoproj.io", or the one with the given name, in whichever
// version the cluster prefers. A resource that it does not serve has none.
func List(ctx context.Context, client *kube.Client, resource, name string) ([]unstructured.Unstructured, error) {
	served, err := client.Mapper.ResourceFor(schema.ParseGroupResource(resource).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", resource, err)
	}
	var options metav1.ListOptions
	if name != "" {
		options.FieldSelector = "metadata.name=" + name
	}
	objects, err := kube.List[unstructured.Unstructured](ctx, client.Dynamic.Resource(served).List, options)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing %s: %w", resource, err)
	}
	return objects, nil
}
