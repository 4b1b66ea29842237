package kube

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/rules/diff"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// RetireOldPods scales a Deployment's earlier ReplicaSets to nothing. Deleting their pods would only bring them back.
func (c *Client) RetireOldPods(ctx context.Context, id diff.ID) (retired bool, err error) {
	deployment, err := c.Core.AppsV1().Deployments(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return retired, err
	}
	api := c.Core.AppsV1().ReplicaSets(id.Namespace)
	sets, err := List[appsv1.ReplicaSet](ctx, api.List, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	if err != nil {
		return retired, err
	}
	for _, set := range sets {
		old := metav1.IsControlledBy(&set, deployment) && set.Annotations[revisionAnnotation] != deployment.Annotations[revisionAnnotation]
		if old && ptr.Deref(set.Spec.Replicas, 1) > 0 {
			if _, err := api.Patch(ctx, set.Name, types.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{}); err != nil {
				return retired, err
			}
			retired = true
		}
	}
	return retired, nil
}

// RestartAnnotation is the stamp on a pod template that a restart changes.
const RestartAnnotation = "kubectl.kubernetes.io/restartedAt"

// Restart replaces a workload's pods as `kubectl rollout restart` does. Repeated with one stamp, it does nothing more.
func (c *Client) Restart(ctx context.Context, id diff.ID, stamp string) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, RestartAnnotation, stamp)
	resource := schema.GroupVersionResource{Group: id.Group, Version: "v1", Resource: strings.ToLower(id.Kind) + "s"}
	return Retry(ctx, func(ctx context.Context) error {
		_, err := c.Dynamic.Resource(resource).Namespace(id.Namespace).Patch(ctx, id.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}
