package kubehop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/hop-cluster/hop/provider/internal/cluster"
	"github.com/hop-cluster/hop/provider/internal/imageref"
	"github.com/hop-cluster/hop/provider/internal/version"
	"github.com/hop-cluster/hop/provider/internal/wait"
)

const (
	// kubeletPatience ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
	kubeletPatience = 4 * time.Minute
	// crashes is how many restarts make a crash loop. One or two can come from losing the API for a moment.
	crashes = 3
	// steadyFor is how long the pod of an API server that cannot be asked must stay ready. It has no readiness probe
	// on most Talos versions, so it is ready from its start even if it is about to exit.
	steadyFor    = 15 * time.Second
	probeTimeout = 3 * time.Second
)

// watcher tells whether one component is up.
type watcher struct {
	mover
	component
	// direct says that this is an API server that answers on its node's address. Often only a load balancer does.
	direct     bool
	readySince time.Time
}

// watch must come before the change, while an API server's silence can only mean that it is out of reach.
func (m mover) watch(ctx context.Context, c component) *watcher {
	w := &watcher{mover: m, component: c}
	if c.process == cluster.APIServer {
		_, err := w.askAPIServer(ctx, "/version")
		w.direct = err == nil
	}
	return w
}

func (w *watcher) patience() time.Duration {
	if w.process == cluster.Kubelet {
		return min(w.Policy.Rollout.Timeouts.Node, kubeletPatience)
	}
	return w.Policy.Rollout.Timeouts.Node
}

// await waits until the component runs an image and is ready.
func (w *watcher) await(ctx context.Context, image string, timeout time.Duration) error {
	up := w.staticPodUp
	if w.process == cluster.Kubelet {
		up = w.kubeletUp
	}
	return wait.For(ctx, timeout,
		func(reason string) { w.Awaiting(w.node.Name + ": " + reason) },
		func(ctx context.Context) error { return up(ctx, image) })
}

func (w *watcher) kubeletUp(ctx context.Context, image string) error {
	specs, err := w.Talos.Specs(ctx, w.node)
	if err != nil {
		return err
	}
	if specs[cluster.Kubelet].Image != image {
		return errors.New("the node has not taken up its new config")
	}
	if healthy, err := w.Talos.KubeletHealthy(ctx, w.node.Address); err != nil {
		return err
	} else if !healthy {
		return errors.New("its service is not healthy")
	}
	object, err := w.Kube.Core.CoreV1().Nodes().Get(ctx, w.node.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if reported, _ := version.Parse(object.Status.NodeInfo.KubeletVersion); reported != imageref.Version(image) {
		return fmt.Errorf("its Node still reports %s", object.Status.NodeInfo.KubeletVersion)
	}
	if !(cluster.Node{Object: *object}).Ready() {
		return errors.New("its Node is not Ready")
	}
	return nil
}

func (w *watcher) staticPodUp(ctx context.Context, image string) error {
	err := w.staticPodServes(ctx, image)
	if err == nil {
		if w.process != cluster.APIServer || w.direct {
			return nil
		}
		if w.readySince.IsZero() {
			w.readySince = time.Now()
		}
		if time.Since(w.readySince) < steadyFor {
			return fmt.Errorf("it cannot be asked on its node's address, so its pod must stay ready for %s", steadyFor)
		}
		return nil
	}
	w.readySince = time.Time{}
	// Talos is asked why, since the API server that is not up may be the only one.
	if status, unread := w.Talos.StaticPodStatus(ctx, w.node, w.process); unread == nil {
		if trouble := containerTrouble(status, image); trouble != nil {
			return trouble
		}
	}
	return err
}

func (w *watcher) staticPodServes(ctx context.Context, image string) error {
	if w.direct {
		if err := w.apiServerServes(ctx, imageref.Version(image)); err != nil {
			return err
		}
	}
	pod, err := w.Kube.Core.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, fmt.Sprintf("%s-%s", w.process, w.node.Name), metav1.GetOptions{})
	switch {
	case err != nil:
		return err
	case pod.Spec.Containers[0].Image != image:
		return fmt.Errorf("its pod still runs %s", pod.Spec.Containers[0].Image)
	case !cluster.PodReady(pod):
		return errors.New("its pod is not ready")
	}
	return nil
}

func (w *watcher) apiServerServes(ctx context.Context, want version.Version) error {
	body, err := w.askAPIServer(ctx, "/version")
	if err != nil {
		return errors.New("it does not answer")
	}
	var info apiversion.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return fmt.Errorf("reading its version: %w", err)
	}
	if serves, _ := version.Parse(info.GitVersion); serves != want {
		return fmt.Errorf("it still answers as %s", info.GitVersion)
	}
	if _, err := w.askAPIServer(ctx, "/readyz"); err != nil {
		return errors.New("it answers, but is not ready")
	}
	return nil
}

func (w *watcher) askAPIServer(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return w.Kube.GetAt(ctx, w.node, path)
}

// containerTrouble says why a pod's container does not run an image, if the kubelet knows. A crash loop is final.
func containerTrouble(status corev1.PodStatus, image string) error {
	for _, container := range status.ContainerStatuses {
		waiting := container.State.Waiting
		if waiting == nil || imageref.Version(container.Image) != imageref.Version(image) {
			continue
		}
		if exit := container.LastTerminationState.Terminated; exit != nil && container.RestartCount >= crashes {
			return wait.Final(fmt.Errorf("it has exited %d times, last with code %d", container.RestartCount, exit.ExitCode))
		}
		return fmt.Errorf("its container is in %s", waiting.Reason)
	}
	return nil
}
