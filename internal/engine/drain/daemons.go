package drain

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// ReplaceEndedDaemons deletes the DaemonSet pods that a node's shutdown has ended, so that new ones start at once.
//
// Their controller does that too, but waits twice as long each time, up to 15 minutes, and one shutdown can end several
// in a row. A node that reboots a few times in an hour would be without kube-proxy or its CNI for that long.
func (d *Drainer) ReplaceEndedDaemons(ctx context.Context, node string) error {
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	list, err := d.Kube.Core.CoreV1().Pods(metav1.NamespaceAll).List(ctx, onNode)
	if err != nil {
		return err
	}
	for _, pod := range list.Items {
		if !cluster.PodFinished(&pod) || cluster.OwnerOf(&pod).Kind != cluster.DaemonSet {
			continue
		}
		if err := d.remove(ctx, &pod, true); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
