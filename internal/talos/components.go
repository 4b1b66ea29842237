package talos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Specs reads how a node starts its kubelet and its control plane pods. A component that is switched off has none.
func (c *Client) Specs(ctx context.Context, node cluster.Node) (specs map[cluster.Process]cluster.Spec, err error) {
	err = c.read(ctx, node.Address, func(ctx context.Context, api *client.Client) error {
		kubelet, err := kubeletSpec(ctx, api.COSI)
		if err != nil {
			return err
		}
		specs = map[cluster.Process]cluster.Spec{cluster.Kubelet: kubelet}
		if !node.ControlPlane {
			return nil
		}
		return addStaticPods(ctx, api.COSI, specs)
	})
	return specs, err
}

func kubeletSpec(ctx context.Context, resources state.State) (cluster.Spec, error) {
	found, err := safe.StateGetByID[*k8s.KubeletSpec](ctx, resources, k8s.KubeletID)
	if err != nil {
		return cluster.Spec{}, err
	}
	spec := cluster.Spec{Image: found.TypedSpec().Image, Args: found.TypedSpec().Args, Settings: slices.Collect(maps.Keys(found.TypedSpec().Config))}
	return spec, retype(found.TypedSpec().Config["featureGates"], &spec.FeatureGates)
}

// KubeletHealthy reports whether the kubelet answers Talos's health check. Its Node can look Ready without that.
func (c *Client) KubeletHealthy(ctx context.Context, node string) (bool, error) {
	return c.serviceHealthy(ctx, node, k8s.KubeletID)
}

// RuntimeProblem says why a node's container runtime could start no pod. Talos counts a node as ready without it, and
// as healthy when containerd runs but its CRI plugin did not load.
func (c *Client) RuntimeProblem(ctx context.Context, node string) error {
	if healthy, err := c.serviceHealthy(ctx, node, "cri"); err != nil || !healthy {
		return cmp.Or(err, errors.New("its cri service is not healthy"))
	}
	return c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		_, err := api.Containers(ctx, constants.K8sContainerdNamespace, common.ContainerDriver_CRI)
		return err
	})
}

func (c *Client) serviceHealthy(ctx context.Context, node, name string) (healthy bool, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		service, err := safe.StateGetByID[*v1alpha1.Service](ctx, api.COSI, name)
		if state.IsNotFoundError(err) {
			// Talos removes the service while it restarts it.
			return nil
		}
		healthy = err == nil && service.TypedSpec().Running && service.TypedSpec().Healthy
		return err
	})
	return healthy, err
}

// Manifests reads a control plane's bootstrap manifests.
func (c *Client) Manifests(ctx context.Context, node string) (manifests []cluster.Manifest, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		list, err := safe.StateListAll[*k8s.Manifest](ctx, api.COSI)
		if err != nil {
			return err
		}
		manifests = nil
		for found := range list.All() {
			manifest := cluster.Manifest{Name: found.Metadata().ID()}
			for i, item := range found.TypedSpec().Items {
				var object unstructured.Unstructured
				if retype(item.Object, &object) != nil {
					// The decoder's own message would quote the object.
					return fmt.Errorf("document %d of bootstrap manifest %s is no Kubernetes object", i+1, manifest.Name)
				}
				manifest.Objects = append(manifest.Objects, object)
			}
			manifests = append(manifests, manifest)
		}
		return nil
	})
	return manifests, err
}

// retype goes through JSON, because Talos's wire format has turned every number into a float.
func retype(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
