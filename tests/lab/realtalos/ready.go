package realtalos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

const (
	askTimeout = 10 * time.Second
	// vmSteadyFor outlasts the flapping of Talos's health checks while an emulated node is busy with its start.
	vmSteadyFor = 20 * time.Second
)

// ask makes a connection for each question, since gRPC waits ever longer to try again one that has failed.
func (n *Node) ask(ctx context.Context, question func(context.Context, *client.Client) error) error {
	config, err := n.cluster.secrets.Talosconfig([]string{n.Address.String()}, time.Hour, role.Admin)
	if err != nil {
		return err
	}
	api, err := client.New(ctx, client.WithConfig(config))
	if err != nil {
		return err
	}
	defer api.Close()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return question(ctx, api)
}

// await asks until the answer has been nil for some time.
func (n *Node) await(ctx context.Context, steadyFor time.Duration, question func(context.Context, *client.Client) error) error {
	var last error
	since := time.Now()
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		if err := n.ask(ctx, question); err != nil {
			if since = time.Now(); ctx.Err() == nil {
				last = err
			}
			return false, nil
		}
		return time.Since(since) >= steadyFor, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w\nIts console ends:\n%s", n.Name, errors.Join(last, err), n.ConsoleTail())
	}
	return nil
}

func (c *Cluster) bootstrap(ctx context.Context) error {
	err := c.nodes[0].await(ctx, 0, func(ctx context.Context, api *client.Client) (err error) {
		if err := api.Bootstrap(ctx, &machine.BootstrapRequest{}); err != nil && client.StatusCode(err) != codes.AlreadyExists {
			return err
		}
		c.Kubeconfig, err = api.Kubeconfig(ctx)
		return err
	})
	if err != nil {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(c.Kubeconfig)
	if err == nil {
		c.kube, err = kubernetes.NewForConfig(config)
	}
	return err
}

// WaitReady waits until Talos and Kubernetes both hold the node to be ready.
func (n *Node) WaitReady(ctx context.Context) error {
	var steadyFor time.Duration
	if n.VM {
		steadyFor = vmSteadyFor
	}
	return n.await(ctx, steadyFor, func(ctx context.Context, api *client.Client) error {
		status, err := safe.StateGetByID[*runtime.MachineStatus](ctx, api.COSI, runtime.MachineStatusID)
		if err != nil {
			return err
		}
		if spec := status.TypedSpec(); spec.Stage != runtime.MachineStageRunning || !spec.Status.Ready {
			return fmt.Errorf("it is %s, and lacks %v", spec.Stage, spec.Status.UnmetConditions)
		}
		node, err := n.cluster.kube.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !kubelet.NodeReady(node) {
			return errors.New("its Node is not Ready")
		}
		if _, labelled := node.Labels[constants.LabelNodeRoleControlPlane]; n.ControlPlane && !labelled {
			return errors.New("Talos has not labelled its Node yet") //nolint:staticcheck // a name
		}
		return n.staticPodsReady(ctx, api)
	})
}

// staticPodsReady is needed because Talos calls a control plane ready as long as it has heard of none of its pods.
func (n *Node) staticPodsReady(ctx context.Context, api *client.Client) error {
	if !n.ControlPlane {
		return nil
	}
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		name := component + "-" + n.Name
		_, unheardOf := safe.StateGetByID[*k8s.StaticPodStatus](ctx, api.COSI, metav1.NamespaceSystem+"/"+name)
		mirror, err := n.cluster.kube.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		if unheardOf != nil || err != nil || !kubelet.PodReady(mirror) {
			return fmt.Errorf("%s is not ready", name)
		}
	}
	return nil
}
