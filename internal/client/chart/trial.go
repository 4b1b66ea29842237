package chart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

const (
	parallelCalls = 8
	// The marks by which Helm knows an object as its own.
	managedByLabel      = "app.kubernetes.io/managed-by"
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
)

var dryRun = []string{metav1.DryRunAll}

// Trial is the API server's answer to an upgrade that was only tried.
type Trial struct {
	// Live are the objects as they are, and Result as they would be.
	Live, Result diff.Objects
	// Edits are what was changed by hand and would be undone.
	Edits      diff.Diff
	Rejections []cluster.Rejection
}

// attempt is the trial of one object.
type attempt struct {
	live, result *unstructured.Unstructured
	// pristine is the live object without the changes that were made by hand.
	pristine *unstructured.Unstructured
	refusal  *cluster.Rejection
}

// Try sends the API server, as dry runs, the very patches that Helm would send.
func (h *Helm) Try(ctx context.Context, r *Release, stored diff.Objects, next *Rendering, newGroups []string) (*Trial, error) {
	var (
		trial    = &Trial{Live: diff.Objects{}, Result: diff.Objects{}}
		pristine = diff.Objects{}
		mu       sync.Mutex
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for id, object := range next.Objects {
		group.Go(func() error {
			a, err := h.try(ctx, r, stored[id], h.owned(r, object))
			if err != nil {
				return fmt.Errorf("reading %s: %w", id, err)
			}
			mu.Lock()
			defer mu.Unlock()
			trial.Result[id] = a.result
			if a.live != nil {
				trial.Live[id] = a.live
			}
			if a.pristine != nil {
				pristine[id] = a.pristine
			}
			// The server judged it by a CRD that this very hop replaces.
			if a.refusal != nil && (a.refusal.Cause == cluster.Taken || !slices.Contains(newGroups, id.Group)) {
				a.refusal.Object = id.String()
				trial.Rejections = append(trial.Rejections, *a.refusal)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(trial.Rejections, func(a, b cluster.Rejection) int { return strings.Compare(a.Object, b.Object) })

	live := withoutRestarts(trial.Live)
	trial.Edits = diff.Compare(live, withoutRestarts(trial.Result)).Within(diff.Compare(live, withoutRestarts(pristine)))
	// An object that comes back is news only if the release had it.
	trial.Edits = slices.DeleteFunc(trial.Edits, func(o diff.Object) bool { return o.Op == diff.Add && (stored[o.ID] == nil || h.owner().Partial) })
	return trial, nil
}

// withoutRestarts leaves out the traces of a restart, hop's own too. A chart that renders an empty `annotations:` has
// Helm remove them, but they are nobody's edit.
func withoutRestarts(objects diff.Objects) diff.Objects {
	bare := maps.Clone(objects)
	for id, object := range objects {
		if !id.IsWorkload() {
			continue
		}
		bare[id] = object.DeepCopy()
		unstructured.RemoveNestedField(bare[id].Object, "metadata", "annotations", appsv1.DeprecatedTemplateGeneration)
		path := []string{"spec", "template", "metadata", "annotations"}
		unstructured.RemoveNestedField(bare[id].Object, append(path, kube.RestartAnnotation)...)
		if left, _, _ := unstructured.NestedMap(bare[id].Object, path...); len(left) == 0 {
			unstructured.RemoveNestedField(bare[id].Object, path...)
		}
	}
	return bare
}

// owned is an object with the marks that Helm adds as it applies it.
func (h *Helm) owned(r *Release, object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	if !h.owner().Templates {
		mark(object, map[string]string{managedByLabel: "Helm"}, map[string]string{nameAnnotation: r.Name, namespaceAnnotation: r.Namespace})
	}
	return object
}

func (h *Helm) api(object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	mapping, err := h.kube.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	return h.kube.Dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace()), nil
}

func (h *Helm) try(ctx context.Context, r *Release, stored, next *unstructured.Unstructured) (attempt, error) {
	a := attempt{result: next}
	api, err := h.api(next)
	if meta.IsNoMatchError(err) {
		a.refusal = &cluster.Rejection{Cause: cluster.Unserved, Detail: next.GetAPIVersion()}
		return a, nil
	} else if err != nil {
		return a, err
	}
	live, err := api.Get(ctx, next.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) && stored != nil && h.owner().Partial {
		// Values that hop does not see turn it off.
		return a, nil
	} else if apierrors.IsNotFound(err) {
		_, err := api.Create(ctx, next, metav1.CreateOptions{DryRun: dryRun, FieldManager: fieldManager})
		// What is not found is its namespace, or the role that it binds, which the chart may bring.
		if err != nil && !apierrors.IsNotFound(err) {
			a.refusal = rejection(err, diff.Of(next))
		}
		return a, nil
	} else if err != nil {
		return a, err
	}

	a.live = live
	compared := live
	switch {
	case stored == nil:
		// Flux and Argo CD take over what they find.
		if stored = next; h.Owner == nil {
			a.refusal = taken(r, live)
		}
	case h.owner().Partial:
		compared = stored
	case !h.owner().Templates:
		// Without a record, an edit by hand cannot be told from what the owner adds.
		a.pristine = withoutEdits(ctx, api, h.owned(r, stored), live)
	}
	if result, err := tryPatch(ctx, api, stored, next, compared, live); err == nil {
		a.result = result
	} else if a.refusal == nil {
		a.refusal, a.pristine = rejection(err, diff.Of(next)), nil
	}
	return a, nil
}

func taken(r *Release, live *unstructured.Unstructured) *cluster.Rejection {
	holder := live.GetAnnotations()[namespaceAnnotation] + "/" + live.GetAnnotations()[nameAnnotation]
	if holder == r.String() && live.GetLabels()[managedByLabel] == "Helm" {
		return nil
	}
	return &cluster.Rejection{Cause: cluster.Taken, Detail: strings.Trim(holder, "/")}
}

// withoutEdits lays the stored manifest over the live object again. It is nil when the server would not have that.
func withoutEdits(ctx context.Context, api dynamic.ResourceInterface, stored, live *unstructured.Unstructured) *unstructured.Unstructured {
	if diff.Of(stored).IsConfigMap() {
		// Nothing fills in defaults here, so a key that only the live one has was added by hand too.
		pristine := live.DeepCopy()
		pristine.Object["data"] = stored.Object["data"]
		return pristine
	}
	pristine, _ := tryPatch(ctx, api, &unstructured.Unstructured{Object: map[string]any{}}, stored, live, live)
	return pristine
}

// tryPatch makes Helm 3's patch: three-way for the kinds that Kubernetes has built in, and two-way for the rest.
// compared is its third side.
func tryPatch(ctx context.Context, api dynamic.ResourceInterface, stored, next, compared, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var texts [3][]byte
	for i, object := range []*unstructured.Unstructured{stored, next, compared} {
		var err error
		if texts[i], err = json.Marshal(object.Object); err != nil {
			return nil, err
		}
	}
	kind, patch, err := helmPatch(next, texts[0], texts[1], texts[2])
	if err != nil || string(patch) == "{}" {
		return live, err
	}
	return api.Patch(ctx, next.GetName(), kind, patch, metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager})
}

func helmPatch(object *unstructured.Unstructured, stored, next, live []byte) (types.PatchType, []byte, error) {
	typed, unknown := scheme.Scheme.New(object.GroupVersionKind())
	if unknown != nil {
		patch, err := jsonpatch.CreateMergePatch(stored, next)
		return types.MergePatchType, patch, err
	}
	layout, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(stored, next, live, layout, true)
	return types.StrategicMergePatchType, patch, err
}

// rejection says why in few words. The server's message quotes values, whole objects at times, and those may be secret.
func rejection(err error, id diff.ID) *cluster.Rejection {
	var status *apierrors.StatusError
	refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
	if !errors.As(err, &status) || !refused || strings.Contains(err.Error(), "does not support dry run") {
		return &cluster.Rejection{Cause: cluster.Untested, Detail: unquoted(err.Error(), id)}
	}
	var causes []string
	if details := status.Status().Details; details != nil && apierrors.IsInvalid(err) {
		for _, cause := range details.Causes {
			message := cause.Message
			if i := strings.LastIndex(message, ": "); i >= 0 && cause.Type != metav1.CauseTypeForbidden {
				message = message[i+2:]
			}
			causes = append(causes, cause.Field+": "+message)
		}
	}
	if len(causes) == 0 {
		causes = []string{unquoted(err.Error(), id)}
	}
	return &cluster.Rejection{Cause: cluster.Invalid, Detail: strings.Join(slices.Compact(causes), "; ")}
}

func unquoted(message string, id diff.ID) string {
	if id.IsSecret() {
		return "its message is withheld, as it may quote the Secret"
	}
	return message
}
