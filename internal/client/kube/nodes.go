package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Distribution tells its own nodes and components in the Kubernetes API.
type Distribution interface {
	// Owns reports whether a node runs this distribution, and gives the OS that its kubelet reports.
	Owns(*corev1.Node) (cluster.OS, bool)
	// ComponentSelectors are label selectors that together find the pods of the control plane and of kube-proxy.
	ComponentSelectors() []string
}

// UsualComponents are the ComponentSelectors of kubeadm, and of most who run a control plane as pods.
func UsualComponents() []string {
	return []string{"component in (kube-apiserver,kube-controller-manager,kube-scheduler)", "k8s-app in (kube-apiserver,kube-controller-manager,kube-scheduler,kube-proxy)"}
}

// Nodes is Kubernetes's view of a distribution's nodes, and the names of any others.
func (c *Client) Nodes(ctx context.Context, of Distribution) (nodes, foreign []cluster.Node, err error) {
	var objects []corev1.Node
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		objects, err = List[corev1.Node](ctx, c.Core.CoreV1().Nodes().List, metav1.ListOptions{})
		return err
	})
	selectors := of.ComponentSelectors()
	pods := make([][]corev1.Pod, len(selectors))
	for i, selector := range selectors {
		group.Go(func() (err error) {
			pods[i], err = List[corev1.Pod](ctx, c.Core.CoreV1().Pods(Namespace).List, metav1.ListOptions{LabelSelector: selector})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, fmt.Errorf("listing nodes: %w", err)
	}
	nodes, foreign = ownNodes(objects, of, &c.roles)
	for _, selected := range pods {
		addComponents(nodes, selected)
	}
	return nodes, foreign, nil
}

// KnowRole has a node's machine type overrule its label, which a config can leave out and anyone can add.
func (c *Client) KnowRole(address string, controlPlane bool) { c.roles.Store(address, controlPlane) }

var upstreamVersion = regexp.MustCompile(`^v?[\d.]+(-(alpha|beta|rc)\.\d+)?`)

// kubeletVersion drops the suffix that a distribution adds, as in v1.33.4-eks-99d6cc0 or v1.33.4+k3s1.
func kubeletVersion(node *corev1.Node) version.Version {
	v, _ := version.Parse(upstreamVersion.FindString(node.Status.NodeInfo.KubeletVersion))
	return v
}

func foreignNode(object corev1.Node) cluster.Node {
	node := cluster.Node{Name: object.Name}
	// A virtual kubelet's version says nothing about the API that it needs.
	if kubelet := kubeletVersion(&object); !kubelet.IsZero() && object.Labels["type"] != "virtual-kubelet" {
		node.Runs = map[cluster.Process]cluster.Running{cluster.Kubelet: {Version: kubelet}}
	}
	return node
}

func ownNodes(objects []corev1.Node, of Distribution, roles *sync.Map) (nodes, foreign []cluster.Node) {
	byAddress := map[string]cluster.Node{}
	for _, object := range objects {
		os, owned := of.Owns(&object)
		if !owned {
			foreign = append(foreign, foreignNode(object))
			continue
		}
		_, controlPlane := object.Labels[controlPlaneLabel]
		if known, ok := roles.Load(address(&object)); ok {
			controlPlane = known.(bool)
		}
		kubelet := kubeletVersion(&object)
		node := cluster.Node{Name: object.Name, Address: address(&object), ControlPlane: controlPlane, Object: object}
		node.OS = os
		node.Runs = map[cluster.Process]cluster.Running{cluster.Kubelet: {Version: kubelet, Ready: node.Ready()}}

		// A machine that came back under a new name leaves its old Node behind.
		if twin, ok := byAddress[node.Address]; ok {
			node = current(twin, node)
		}
		byAddress[node.Address] = node
	}
	return slices.SortedFunc(maps.Values(byAddress), func(a, b cluster.Node) int {
		switch {
		case a.ControlPlane == b.ControlPlane:
			return cmp.Compare(a.Name, b.Name)
		case a.ControlPlane:
			return -1
		}
		return 1
	}), foreign
}

// current picks, of two Nodes at one address, the one whose kubelet reports now.
func current(a, b cluster.Node) cluster.Node {
	if a.Ready() != b.Ready() {
		if a.Ready() {
			return a
		}
		return b
	}
	if a.Object.CreationTimestamp.After(b.Object.CreationTimestamp.Time) {
		return a
	}
	return b
}

// address is one address for each node, also for a dual-stack one. Without any, the name stands in.
func address(node *corev1.Node) string {
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, a := range node.Status.Addresses {
			if a.Type == kind {
				return a.Address
			}
		}
	}
	return node.Name
}

func addComponents(nodes []cluster.Node, pods []corev1.Pod) {
	runs := map[string]map[cluster.Process]cluster.Running{}
	for _, node := range nodes {
		runs[node.Name] = node.Runs
	}
	for i := range pods {
		pod := &pods[i]
		on, known := runs[pod.Spec.NodeName]
		for _, container := range pod.Spec.Containers {
			process := cluster.Process(container.Name)
			// While a pod is replaced there are two, and the one that leaves says nothing.
			if _, seen := on[process]; known && slices.Contains(cluster.Processes(), process) && (!seen || pod.DeletionTimestamp == nil) {
				on[process] = cluster.Running{
					Image: container.Image, Version: imageref.Version(container.Image), Ready: cluster.PodReady(pod),
					Args: slices.Concat(container.Command, container.Args),
				}
			}
		}
	}
}
