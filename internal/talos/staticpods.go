package talos

import (
	"context"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// sources are the resources from which Talos renders the control plane's pods.
var sources = map[cluster.Process]resource.Type{
	cluster.APIServer:         k8s.APIServerConfigType,
	cluster.ControllerManager: k8s.ControllerManagerConfigType,
	cluster.Scheduler:         k8s.SchedulerConfigType,
}

// StaticPodStatuses is the kubelet's own word on the control plane's containers, which it can give while no API
// server answers. Talos asks it every 15 seconds, and forgets all when the kubelet stops.
func (c *Client) StaticPodStatuses(ctx context.Context, node cluster.Node) (statuses map[cluster.Process]corev1.ContainerStatus, err error) {
	err = c.read(ctx, node.Address, func(ctx context.Context, api *client.Client) error {
		list, err := safe.StateListAll[*k8s.StaticPodStatus](ctx, api.COSI)
		if err != nil {
			return err
		}
		statuses = map[cluster.Process]corev1.ContainerStatus{}
		for found := range list.All() {
			var status corev1.PodStatus
			if err := retype(found.TypedSpec().PodStatus, &status); err != nil {
				return err
			}
			for _, container := range status.ContainerStatuses {
				if found.Metadata().ID() == fmt.Sprintf("kube-system/%s-%s", container.Name, node.Name) {
					statuses[cluster.Process(container.Name)] = container
				}
			}
		}
		return nil
	})
	return statuses, err
}

// addStaticPods reads the pods and not their sources, whose arguments cannot be decoded across Talos 1.13.
func addStaticPods(ctx context.Context, resources state.State, specs map[cluster.Process]cluster.Spec) error {
	list, err := safe.StateListAll[*k8s.StaticPod](ctx, resources)
	if err != nil {
		return err
	}
	for found := range list.All() {
		process := cluster.Process(found.Metadata().ID())
		if sources[process] == "" {
			continue
		}
		var pod corev1.Pod
		if err := retype(found.TypedSpec().Pod, &pod); err != nil || len(pod.Spec.Containers) == 0 {
			return fmt.Errorf("static pod %s does not decode as a pod with a container", process)
		}
		current, err := sourceVersion(ctx, resources, process)
		if err != nil {
			return err
		}
		container := pod.Spec.Containers[0]
		specs[process] = cluster.Spec{
			Image: container.Image, Args: slices.Concat(container.Command, container.Args), Annotations: pod.Annotations,
			Outdated: current != "" && pod.Annotations[constants.AnnotationStaticPodConfigVersion] != current,
		}
	}
	return nil
}

func sourceVersion(ctx context.Context, resources state.State, process cluster.Process) (version string, err error) {
	list, err := resources.List(ctx, resource.NewMetadata(k8s.ControlPlaneNamespaceName, sources[process], "", resource.VersionUndefined),
		state.WithListUnmarshalOptions(state.WithSkipProtobufUnmarshal()))
	for _, found := range list.Items {
		// From 1.14 on there is a second one, with Talos's own flags merged in, and the pod is made from that.
		if about := found.Metadata(); version == "" || about.ID() == "final-"+string(process) {
			version = about.Version().String()
		}
	}
	return version, err
}
