package chart

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Removal is the objects that a change to a release would delete.
type Removal struct {
	// Objects are as the manifest has them.
	Objects diff.Objects
	// Spared reports whether the one who deletes would leave a live object alone.
	Spared func(live *unstructured.Unstructured) bool
	// Added are the objects that the same change brings.
	Added diff.Objects
}

// Missing gives the objects of one manifest that another lacks.
func Missing(of, in diff.Objects) diff.Objects {
	missing := maps.Clone(of)
	maps.DeleteFunc(missing, func(id diff.ID, _ *unstructured.Unstructured) bool { return in[id] != nil })
	return missing
}

// KeptByHelm goes by the live object, as Helm does. The annotation in a manifest alone keeps nothing.
func KeptByHelm(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()["helm.sh/resource-policy"] == "keep"
}

// Losses says what data would go with each deleted object. dataKinds is the catalog's.
func (h *Helm) Losses(ctx context.Context, removal Removal, dataKinds map[string]string) (losses []cluster.Loss, err error) {
	claims := h.newClaims(ctx)
	for _, id := range removal.Objects.IDs() {
		live, err := h.get(ctx, removal.Objects[id])
		if err != nil {
			return nil, fmt.Errorf("reading %s, which would be deleted: %w", id, err)
		} else if live == nil || removal.Spared != nil && removal.Spared(live) {
			continue
		}
		data, err := h.dataOf(ctx, live, removal, claims)
		if err != nil {
			return nil, fmt.Errorf("reading what would be deleted with %s: %w", id, err)
		}
		data = slices.DeleteFunc(append(data, dataKinds[id.Kind+"."+id.Group]), func(text string) bool { return text == "" })
		if len(data) > 0 {
			losses = append(losses, cluster.Loss{Object: id.String(), What: "delete it, and with it " + strings.Join(data, ", and ")})
		} else if left, err := claims.leftBehind(live, removal.Added); err != nil {
			return nil, err
		} else if left != "" {
			losses = append(losses, cluster.Loss{Object: id.String(), What: "replace it by one that starts with empty volumes, and leave behind " + left})
		}
	}
	return losses, nil
}

// get reads an object in whichever version is served. It is nil when there is none.
func (h *Helm) get(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	mapping, err := h.kube.Mapper.RESTMapping(object.GroupVersionKind().GroupKind())
	if meta.IsNoMatchError(err) || object.GetName() == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	namespace := object.GetNamespace()
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	live, err := h.kube.Dynamic.Resource(mapping.Resource).Namespace(namespace).Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (h *Helm) dataOf(ctx context.Context, live *unstructured.Unstructured, removal Removal, claims *claims) ([]string, error) {
	var (
		held string
		err  error
	)
	switch id := diff.Of(live); {
	case id.IsCRD():
		var objects []unstructured.Unstructured
		objects, err = h.kube.Named(ctx, id.Name, "")
		held = describeObjects(objects, removal.Objects)
	case id.IsSecret():
		held = foreignKeys(live, removal.Objects[id])
	case id.Group == "" && id.Kind == "Namespace":
		var objects []unstructured.Unstructured
		objects, err = h.contents(ctx, id.Name)
		held = describeObjects(objects, removal.Objects)
	case id.Group == "" && id.Kind == "PersistentVolume":
		policy, _, _ := unstructured.NestedString(live.Object, "spec", "persistentVolumeReclaimPolicy")
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		if size, _, _ := unstructured.NestedString(live.Object, "spec", "capacity", "storage"); policy != "Retain" && phase != string(corev1.VolumeAvailable) {
			held = "a volume of " + size
		}
	}
	if err != nil {
		return nil, err
	}
	volumes, err := claims.deletedWith(live)
	return []string{held, volumes}, err
}

// describeObjects counts objects, but for those that the chart itself removes, which are judged on their own.
func describeObjects(objects []unstructured.Unstructured, removed diff.Objects) string {
	var names []string
	for i := range objects {
		if id := diff.Of(&objects[i]); removed[id] == nil {
			names = append(names, id.String())
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s)", english.Plural(len(names), "object", ""), spelling.Some(names, 3, ", "))
}

// foreignKeys names what a program has stored in a Secret. The rest can be had again from the release's history.
func foreignKeys(live, declared *unstructured.Unstructured) string {
	data, _ := live.Object["data"].(map[string]any)
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool {
		return slices.ContainsFunc([]string{"data", "stringData"}, func(field string) bool {
			_, there, _ := unstructured.NestedFieldNoCopy(declared.Object, field, key)
			// Kubernetes and cert-manager issue these again.
			return there || slices.Contains([]string{"token", "namespace", "ca.crt", "tls.crt", "tls.key"}, key)
		})
	})
	if len(keys) == 0 {
		return ""
	}
	return fmt.Sprintf("%s that the chart did not write (%s)", english.Plural(len(keys), "key", ""), spelling.Some(keys, 3, ", "))
}

// contents lists a namespace's objects, but for those that Kubernetes or an owner would make again.
func (h *Helm) contents(ctx context.Context, namespace string) (all []unstructured.Unstructured, err error) {
	lists, err := h.kube.Discovery.ServerPreferredNamespacedResources()
	// An aggregated API that is down, such as that of metrics, stores nothing here.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	for _, resource := range slices.SortedFunc(maps.Keys(resources), func(a, b schema.GroupVersionResource) int { return strings.Compare(a.String(), b.String()) }) {
		if slices.Contains([]string{"events", "endpoints", "leases", "serviceaccounts"}, resource.Resource) {
			continue
		}
		objects, err := h.kube.Objects(ctx, resource, namespace, "")
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(objects, func(object unstructured.Unstructured) bool {
			return object.GetName() == "kube-root-ca.crt" || len(object.GetOwnerReferences()) > 0 && object.GetKind() != claimKind
		})...)
	}
	return all, nil
}
