// Package evidence collects the logs that say why a step failed, since undoing the step deletes them.
package evidence

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
)

const (
	// patience keeps a broken node from waiting long for its rollback.
	patience = 10 * time.Second
	mostPods = 20
	lines    = 1000
)

// Collect gives whatever can be read, by file name: the logs of a node's services and of its unready pods or, with a
// zero node, those of the cluster's unready pods.
func Collect(ctx context.Context, t *talos.Client, k *kube.Client, node cluster.Node) map[string][]byte {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c := &collection{logs: map[string][]byte{}}
	c.reads.Go(func() { c.pods(ctx, k, node.Name) })
	if node.Address != "" {
		c.services(ctx, t, node)
	}
	if node.ControlPlane {
		c.staticPods(ctx, t, node)
	}
	c.reads.Wait()
	return c.logs
}

type collection struct {
	reads sync.WaitGroup
	mu    sync.Mutex
	logs  map[string][]byte
}

func (c *collection) add(name string, read func() ([]byte, error)) {
	c.reads.Go(func() {
		if log, err := read(); err == nil && len(log) > 0 {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.logs[name] = log
		}
	})
}

func (c *collection) services(ctx context.Context, t *talos.Client, node cluster.Node) {
	services := []string{"machined", "controller-runtime", "kubelet"}
	if node.ControlPlane {
		services = append(services, "etcd")
	}
	for _, service := range services {
		c.add(node.Name+"_"+service+".log", func() ([]byte, error) { return t.ServiceLog(ctx, node.Address, service, lines) })
	}
}

// staticPods reads the node's files, as the Kubernetes API may be what has failed.
func (c *collection) staticPods(ctx context.Context, t *talos.Client, node cluster.Node) {
	logs, _ := t.ControlPlaneLogs(ctx, node.Address)
	for _, log := range logs {
		// The folder two up names the pod, and its UID.
		name := fmt.Sprintf("%s_%d.log", path.Base(path.Dir(path.Dir(log.Path))), log.Restarts)
		c.add(name, func() ([]byte, error) { return t.ReadFile(ctx, node.Address, log.Path) })
	}
}

func (c *collection) pods(ctx context.Context, k *kube.Client, node string) {
	pods, _ := kube.List[corev1.Pod](ctx, k.Core.CoreV1().Pods("").List, metav1.ListOptions{})
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return cluster.PodReady(&pod) || pod.Status.Phase == corev1.PodSucceeded || node != "" && pod.Spec.NodeName != node
	})
	// The newest are the hop's own.
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range pods[:min(len(pods), mostPods)] {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			// One that has just been restarted has yet to say what is wrong.
			options := &corev1.PodLogOptions{
				Container: container.Name, TailLines: new(int64(lines)),
				Previous: container.State.Running != nil && container.LastTerminationState.Terminated != nil,
			}
			c.add(fmt.Sprintf("%s_%s_%s.log", pod.Namespace, pod.Name, container.Name), func() ([]byte, error) {
				return k.Core.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			})
		}
	}
}
