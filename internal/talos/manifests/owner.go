package manifests

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Manager names the tool other than Talos that is in charge of an object, or is empty.
//
// The label app.kubernetes.io/managed-by proves nothing: `helm template` puts it on inline manifests too.
func Manager(object metav1.Object) string {
	if claims := cluster.ClaimsOn(object); len(claims) > 0 {
		return claims[0].String()
	}
	annotations := object.GetAnnotations()
	if release := annotations["meta.helm.sh/release-name"]; release != "" {
		return fmt.Sprintf("Helm release %s/%s", annotations["meta.helm.sh/release-namespace"], release)
	}
	if owner := annotations[inventoryAnnotation]; owner != "" && owner != inventoryName {
		return "inventory " + owner
	}
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
		return controller.Kind + " " + controller.Name
	}
	// Before 3.0, Argo CD marks its objects only with a label that most charts set as well.
	if slices.Contains(historyOf(object).others, "argocd-controller") {
		return "Argo CD"
	}
	return ""
}

// history is who has written an object, apart from its status.
type history struct {
	// applied and updated say how Talos did: by server-side apply, or as before 1.13.
	applied, updated bool
	others           []string
}

func historyOf(object metav1.Object) history {
	var h history
	for _, entry := range object.GetManagedFields() {
		switch {
		case entry.Subresource == "status":
		case !isTalos(entry.Manager):
			h.others = append(h.others, entry.Manager)
		case entry.Operation == metav1.ManagedFieldsOperationApply:
			h.applied = true
		default:
			h.updated = true
		}
	}
	return h
}

func (h history) onlyUpdatedByTalos() bool { return h.updated && !h.applied && len(h.others) == 0 }

// editor is the first manager that did more than restart the object's pods or fill in what Kubernetes fills in.
func (h history) editor() string {
	for _, manager := range h.others {
		if !slices.Contains([]string{"kubectl-rollout", "hop", "kube-controller-manager", "clusterrole-aggregation-controller"}, manager) {
			return manager
		}
	}
	return ""
}

// isTalos knows the managers that sync bootstrap manifests. Before 1.13 talosctl names none, so the API server takes
// the name of its executable, which is talosctl-linux-amd64 or talosctl.exe for some.
func isTalos(manager string) bool {
	return manager == FieldManager || manager == "omni" || strings.HasPrefix(manager, "talosctl")
}
