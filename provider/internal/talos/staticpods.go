package talos

import (
	"context"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/provider/internal/cluster"
)

// StaticPodAnnotations reads the annotations that Talos gives its control plane pods. They count the versions of
// each pod's config, so a pod that has the same ones was started with the current config.
func (c *Client) StaticPodAnnotations(ctx context.Context, node string) (annotations map[cluster.Process]map[string]string, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		pods, err := staticPods(ctx, api.COSI)
		annotations = map[cluster.Process]map[string]string{}
		for process, pod := range pods {
			annotations[process] = pod.Annotations
		}
		return err
	})
	return annotations, err
}

// StaticPodStatus is the kubelet's own word on a control plane pod, which it can give while no API server answers.
func (c *Client) StaticPodStatus(ctx context.Context, node cluster.Node, process cluster.Process) (status corev1.PodStatus, err error) {
	err = c.read(ctx, node.Address, func(ctx context.Context, api *client.Client) error {
		found, err := safe.StateGetByID[*k8s.StaticPodStatus](ctx, api.COSI, fmt.Sprintf("kube-system/%s-%s", process, node.Name))
		if err != nil {
			return err
		}
		return retype(found.TypedSpec().PodStatus, &status)
	})
	return status, err
}

// staticPods reads the control plane's pods as Talos renders them. Each has a container.
func staticPods(ctx context.Context, resources state.State) (map[cluster.Process]corev1.Pod, error) {
	list, err := safe.StateListAll[*k8s.StaticPod](ctx, resources)
	if err != nil {
		return nil, err
	}
	pods := map[cluster.Process]corev1.Pod{}
	for found := range list.All() {
		process := cluster.Process(found.Metadata().ID())
		if !slices.Contains(cluster.Processes(), process) {
			continue
		}
		var pod corev1.Pod
		if err := retype(found.TypedSpec().Pod, &pod); err != nil || len(pod.Spec.Containers) == 0 {
			return nil, fmt.Errorf("static pod %s does not decode as a pod with a container", process)
		}
		pods[process] = pod
	}
	return pods, nil
}
