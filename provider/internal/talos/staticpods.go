package talos

import (
	"context"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/provider/internal/cluster"
)

// StaticPodAnnotations reads the annotations that Talos gives its control plane pods. They count the versions of
// each pod's config, so a pod that has the same ones was started with the current config.
func (c *Client) StaticPodAnnotations(ctx context.Context, node string) (annotations map[cluster.Process]map[string]string, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		list, err := safe.StateListAll[*k8s.StaticPod](ctx, api.COSI)
		if err != nil {
			return err
		}
		annotations = map[cluster.Process]map[string]string{}
		for found := range list.All() {
			process := cluster.Process(found.Metadata().ID())
			if !slices.Contains(cluster.Processes(), process) {
				continue
			}
			var pod metav1.PartialObjectMetadata
			if retype(found.TypedSpec().Pod, &pod) != nil {
				return fmt.Errorf("static pod %s does not decode as a pod", process)
			}
			annotations[process] = pod.Annotations
		}
		return nil
	})
	return annotations, err
}
