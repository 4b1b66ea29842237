package kube

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// MirrorPod names the pod in kube-system that stands for a node's static pod.
func MirrorPod(node string, process cluster.Process) string { return string(process) + "-" + node }

// NudgeKubelet has a kubelet look at its static pods now, by annotating their mirror pods. Left alone, it starts a new pod
// 10 to 15 seconds after it found the old one still running. It tries a mirror pod that it could not replace again after 60 to 90.
func (c *Client) NudgeKubelet(ctx context.Context, node string, processes []cluster.Process) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"hop/awaited":%q}}}`, time.Now().UTC().Format(time.RFC3339))
	for _, process := range processes {
		// It only saves time.
		_, _ = c.Core.CoreV1().Pods(metav1.NamespaceSystem).Patch(ctx, MirrorPod(node, process), types.MergePatchType, patch, metav1.PatchOptions{})
	}
}
