package drain

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// cordonMark is written together with a cordon, so that any later run can tell it from an operator's.
const cordonMark = "hop/cordoned"

// Cordoned reports whether hop has cordoned the node, and not yet undone that.
func Cordoned(node cluster.Node) bool {
	return metav1.HasAnnotation(node.Object.ObjectMeta, cordonMark)
}

// cordon leaves a cordon that is there already as it is, marked or not.
func (d *Drainer) cordon(ctx context.Context, name string) error {
	return kube.Retry(ctx, func(ctx context.Context) error {
		node, err := d.Kube.Core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil || node.Spec.Unschedulable {
			return err
		}
		return d.patchCordon(ctx, node.ObjectMeta, "true", `"true"`)
	})
}

// Uncordon lifts a cordon that hop made, and no other.
func (d *Drainer) Uncordon(ctx context.Context, name string) error {
	_, err := d.Lift(ctx, name)
	return err
}

// Lift is Uncordon, and reports whether there was such a cordon.
func (d *Drainer) Lift(ctx context.Context, name string) (lifted bool, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		node, err := d.Kube.Core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil || !metav1.HasAnnotation(node.ObjectMeta, cordonMark) {
			return err
		}
		lifted = true
		return d.patchCordon(ctx, node.ObjectMeta, "null", "null")
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("%s is still cordoned, until the next update or `kubectl uncordon %[1]s`: %w", name, err)
	}
	return lifted, nil
}

// patchCordon takes JSON values, and fails with a conflict if the node has changed since it was read.
func (d *Drainer) patchCordon(ctx context.Context, node metav1.ObjectMeta, unschedulable, mark string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}},"spec":{"unschedulable":%s}}`,
		node.ResourceVersion, cordonMark, mark, unschedulable)
	_, err := d.Kube.Core.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
