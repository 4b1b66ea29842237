package gitops

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Managers are the Flux and Argo CD objects of a cluster.
type Managers []manager

type manager struct {
	cluster.Claim
	object unstructured.Unstructured
}

// ReadManagers lists them.
func ReadManagers(ctx context.Context, client *kube.Client) (managers Managers, err error) {
	for _, kind := range []struct {
		cluster.Manager
		resource string
	}{
		{cluster.FluxRelease, helmReleases.resource}, {cluster.FluxKustomization, kustomizations.resource},
		{cluster.ArgoApplication, applications.resource},
	} {
		objects, err := client.Named(ctx, kind.resource, "")
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			managers = append(managers, manager{cluster.Claim{Manager: kind.Manager, Namespace: object.GetNamespace(), Name: object.GetName()}, object})
		}
	}
	return managers, nil
}

// Of finds those that manage any of the live objects. Their marks outlive a handover, so a mark counts only while the
// object that it names exists.
func (m Managers) Of(live diff.Objects) (owners []cluster.Claim) {
	var claims []cluster.Claim
	for id, object := range live {
		if !shared(id) {
			claims = append(claims, cluster.ClaimsOn(object)...)
		}
	}
	for _, one := range m {
		if slices.Contains(claims, one.Claim) || slices.Contains(claims, cluster.Claim{Manager: one.Manager, Name: one.Name}) || tracks(one.object, live) {
			owners = append(owners, one.Claim)
		}
	}
	return owners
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
