// Package evidence collects the logs that say why a step failed, since undoing the step deletes them.
package evidence

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Lines is how much of each log is kept.
const Lines = 1000

const (
	// timeout keeps a broken node from waiting long for its rollback.
	timeout  = 10 * time.Second
	mostPods = 20
)

// Collect gives whatever can be read, by file name: the logs of a node's services and of its unready pods or, with a
// zero node, those of the cluster's unready pods.
func Collect(ctx context.Context, machines driver.Machines, k *kube.Client, node cluster.Node) map[string][]byte {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ofPods := make(chan map[string][]byte)
	go func() { ofPods <- podLogs(ctx, k, node.Name) }()
	logs := map[string][]byte{}
	if node.Address != "" {
		maps.Copy(logs, machines.Logs(ctx, node))
	}
	maps.Copy(logs, <-ofPods)
	return logs
}

// Logs reads several logs at once. The zero value is ready.
type Logs struct {
	reads sync.WaitGroup
	mu    sync.Mutex
	logs  map[string][]byte
}

// Read starts to read one log. One that is empty or cannot be read is left out.
func (l *Logs) Read(name string, read func() ([]byte, error)) {
	if l.logs == nil {
		l.logs = map[string][]byte{}
	}
	l.reads.Go(func() {
		if log, err := read(); err == nil && len(log) > 0 {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.logs[name] = log
		}
	})
}

// Wait gives the logs by name, once all are read.
func (l *Logs) Wait() map[string][]byte {
	l.reads.Wait()
	return l.logs
}

func podLogs(ctx context.Context, k *kube.Client, node string) map[string][]byte {
	var logs Logs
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
				Container: container.Name, TailLines: new(int64(Lines)),
				Previous: container.State.Running != nil && container.LastTerminationState.Terminated != nil,
			}
			logs.Read(fmt.Sprintf("%s_%s_%s.log", pod.Namespace, pod.Name, container.Name), func() ([]byte, error) {
				return k.Core.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			})
		}
	}
	return logs.Wait()
}
