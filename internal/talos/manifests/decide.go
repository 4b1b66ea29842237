package manifests

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// wanted is an object as a manifest has it.
type wanted struct {
	manifest string
	object   *unstructured.Unstructured
}

// firstKinds go before all others, since those may live in them or mount them.
var firstKinds = []string{"Namespace", "CustomResourceDefinition", "ServiceAccount", "ConfigMap", "Secret"}

func (s Syncer) wanted() []wanted {
	var all []wanted
	seen := map[Ref]bool{}
	for _, manifest := range s.Rendered[0] {
		for i := range manifest.Objects {
			// Like a node, take the first of two manifests that have the same object.
			if object := &manifest.Objects[i]; !seen[refOf(object)] {
				seen[refOf(object)] = true
				all = append(all, wanted{manifest.Name, object.DeepCopy()})
			}
		}
	}
	rank := func(w wanted) int {
		if i := slices.Index(firstKinds, w.object.GetKind()); i >= 0 {
			return i
		}
		return len(firstKinds)
	}
	slices.SortStableFunc(all, func(a, b wanted) int { return rank(a) - rank(b) })
	return all
}

// get reads an object. It gives the action Leave when the object's API cannot be used.
func (s Syncer) get(ctx context.Context, ref Ref, versions ...string) (Change, error) {
	change := Change{Ref: ref}
	mapping, err := s.Kube.Mapper.RESTMapping(ref.GroupKind, versions...)
	if meta.IsNoMatchError(err) {
		return change.leave("the cluster does not serve its API"), nil
	} else if err != nil {
		return change, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		change.Namespace = ""
	} else if change.Namespace == "" {
		change.Namespace = metav1.NamespaceDefault
	}
	if s.Deprecated(mapping.GroupVersionKind) {
		return change.leave(fmt.Sprintf("its API, %s, is deprecated", mapping.GroupVersionKind.GroupVersion())), nil
	}
	change.client = s.Kube.Dynamic.Resource(mapping.Resource).Namespace(change.Namespace)
	if change.Live, err = change.client.Get(ctx, ref.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		change.Live = nil
		return change, nil
	} else if err != nil {
		return change, err
	}
	if manager := Manager(change.Live); manager != "" {
		change.managed = true
		return change.leave(manager + " manages it"), nil
	}
	return change, nil
}

func (s Syncer) decide(ctx context.Context, w wanted, listed *inventory) (Change, error) {
	change, err := s.get(ctx, refOf(w.object), w.object.GroupVersionKind().Version)
	if change.manifest = w.manifest; err != nil || change.Action == Leave {
		return change, err
	}
	w.object.SetNamespace(change.Namespace)
	foldStringData(w.object)
	listed.mark(w.object)

	switch {
	case change.Live != nil:
		change, err = change.decideUpdate(ctx, w.object)
	case listed.has(change.Ref):
		return change.leave("someone deleted it after Talos had created it"), nil
	default:
		change.Action, change.write = Create, write{object: w.object}
		// What is not found is its namespace, which the same sync creates.
		if _, err = change.write.send(ctx, change.client, metav1.DryRunAll); apierrors.IsNotFound(err) {
			err = nil
		}
	}
	if rejected(err) {
		return change.leave("the API server rejects its manifest: " + withoutValues(err).Error()), nil
	}
	return change, err
}

func (c Change) decideUpdate(ctx context.Context, object *unstructured.Unstructured) (Change, error) {
	keepProxyImage(object, c.Live)
	history := historyOf(c.Live)
	c.write = write{object: object, replace: history.onlyUpdatedByTalos()}
	if c.write.replace {
		// Controllers keep notes here that no manifest has.
		annotations := map[string]string{}
		maps.Copy(annotations, c.Live.GetAnnotations())
		maps.Copy(annotations, object.GetAnnotations())
		object.SetAnnotations(annotations)
		object.SetFinalizers(c.Live.GetFinalizers())
	}

	result, err := c.write.send(ctx, c.client, metav1.DryRunAll)
	if conflicts := conflictsIn(err); len(conflicts) > 0 {
		edits := slices.DeleteFunc(conflicts, func(c conflict) bool { return isTalos(c.manager) })
		if len(edits) == 1 && edits[0].field == ".spec.replicas" {
			// Scaling CoreDNS is common, and no reason to leave it at an old version.
			replicas, _, _ := unstructured.NestedFieldNoCopy(c.Live.Object, "spec", "replicas")
			err = unstructured.SetNestedField(object.Object, replicas, "spec", "replicas")
		} else if err = nil; len(edits) > 0 {
			return c.leave(fmt.Sprintf("%s changed %s", edits[0].manager, strings.TrimPrefix(edits[0].field, "."))), nil
		}
		if c.write.force = true; err == nil {
			result, err = c.write.send(ctx, c.client, metav1.DryRunAll)
		}
	}
	if err != nil {
		return c, err
	}

	differences := differences(c.Live, result)
	switch {
	case len(differences) == 0:
		c.Action = keep
	case len(history.others) > 0 && !history.applied && !history.updated:
		c = c.leave(history.others[0] + " created it")
	default:
		c.Action, c.Detail = Update, spelling.Some(differences, listed, ", ")
		object.SetResourceVersion(c.Live.GetResourceVersion())
	}
	return c, nil
}

// foldStringData writes a Secret as it is stored. The API server would otherwise see no conflict with an edited key.
func foldStringData(object *unstructured.Unstructured) {
	plain, found, _ := unstructured.NestedStringMap(object.Object, "stringData")
	if object.GetAPIVersion() != "v1" || object.GetKind() != "Secret" || !found {
		return
	}
	data, _ := object.Object["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	object.Object["data"] = data
	delete(object.Object, "stringData")
}

var kubeProxy = Ref{schema.GroupKind{Group: "apps", Kind: "DaemonSet"}, metav1.NamespaceSystem, string(cluster.Proxy)}

// keepProxyImage leaves kube-proxy's version to the hop, which moves it in its turn and may have to put it back.
func keepProxyImage(object, live *unstructured.Unstructured) {
	if refOf(live) != kubeProxy {
		return
	}
	container := func(of *unstructured.Unstructured) map[string]any {
		containers, _, _ := unstructured.NestedFieldNoCopy(of.Object, "spec", "template", "spec", "containers")
		return byName(containers)[kubeProxy.Name]
	}
	if ours, theirs := container(object), container(live); ours != nil && theirs != nil {
		ours["image"] = theirs["image"]
	}
}
