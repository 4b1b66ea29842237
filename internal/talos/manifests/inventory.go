package manifests

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	inventoryName       = "talos-bootstrap-manifests-inventory"
	inventoryAnnotation = "config.k8s.io/owning-inventory"
)

// inventory is Talos's list of the objects that it has applied, one ConfigMap key each. Nodes keep it from 1.13 on.
// Before that it is nil: nothing is pruned, and hop does not start one.
type inventory struct{ configMap *corev1.ConfigMap }

func readInventory(ctx context.Context, k *kube.Client) (*inventory, error) {
	configMap, err := k.Core.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, inventoryName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return &inventory{configMap}, err
}

// key is namespace_name_group_kind. RBAC names may hold colons, which a ConfigMap key may not.
func (r Ref) key() string {
	name := r.Name
	if r.Group == rbacv1.GroupName {
		name = strings.ReplaceAll(name, ":", "__")
	}
	return strings.Join([]string{r.Namespace, name, r.Group, r.Kind}, "_")
}

func parseKey(key string) (Ref, bool) {
	parts := strings.Split(key, "_")
	n := len(parts)
	if n < 4 {
		return Ref{}, false
	}
	name := strings.ReplaceAll(strings.Join(parts[1:n-2], "_"), "__", ":")
	return Ref{schema.GroupKind{Group: parts[n-2], Kind: parts[n-1]}, parts[0], name}, true
}

func (i *inventory) has(ref Ref) bool {
	if i == nil {
		return false
	}
	_, listed := i.configMap.Data[ref.key()]
	return listed
}

// mark gives an object the annotation that talosctl would.
func (i *inventory) mark(object *unstructured.Unstructured) {
	if i != nil {
		annotations := map[string]string{inventoryAnnotation: inventoryName}
		maps.Copy(annotations, object.GetAnnotations())
		object.SetAnnotations(annotations)
	}
}

// without lists the entries that no control plane renders any more.
func (i *inventory) without(rendered [][]cluster.Manifest) []Ref {
	if i == nil {
		return nil
	}
	// A manifest may leave out the default namespace, or give one to an object that has none.
	namespaces := map[Ref][]string{}
	for _, manifest := range slices.Concat(rendered...) {
		for j := range manifest.Objects {
			ref := refOf(&manifest.Objects[j])
			anywhere := Ref{GroupKind: ref.GroupKind, Name: ref.Name}
			namespaces[anywhere] = append(namespaces[anywhere], "", ref.Namespace)
			if ref.Namespace == "" {
				namespaces[anywhere] = append(namespaces[anywhere], metav1.NamespaceDefault)
			}
		}
	}
	var stale []Ref
	for _, key := range slices.Sorted(maps.Keys(i.configMap.Data)) {
		ref, ok := parseKey(key)
		if ok && !slices.Contains(namespaces[Ref{GroupKind: ref.GroupKind, Name: ref.Name}], ref.Namespace) {
			stale = append(stale, ref)
		}
	}
	return stale
}

// update lists what was applied, and strikes off what is gone. It also strikes off what has left the manifests and
// is another tool's by now, which a later talosctl would delete.
func (i *inventory) update(ctx context.Context, k *kube.Client, changes []Change) error {
	if i == nil {
		return nil
	}
	entries := map[string]string{}
	maps.Copy(entries, i.configMap.Data)
	for _, c := range changes {
		switch {
		case c.manifest == "" && (c.Action != Leave || c.managed):
			delete(entries, c.key())
		case c.Action == Create || c.Action == Update:
			entries[c.key()] = ""
		}
	}
	if maps.Equal(entries, i.configMap.Data) {
		return nil
	}
	updated := i.configMap.DeepCopy()
	updated.Data = entries
	_, err := k.Core.CoreV1().ConfigMaps(metav1.NamespaceSystem).Update(ctx, updated, metav1.UpdateOptions{FieldManager: FieldManager})
	return err
}
