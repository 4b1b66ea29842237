package kubehop

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/imageref"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// kubeletPatience ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
const kubeletPatience = 4 * time.Minute

// watcher tells whether one component is up, and with it the rest of its control plane.
type watcher struct {
	mover
	component
	controlPlane *upgrade.ControlPlane
}

// watch must come before the change.
func (m mover) watch(ctx context.Context, c component) *watcher {
	return &watcher{m, c, m.WatchControlPlane(ctx, c.node, c.process, cluster.APIServer)}
}

func (w *watcher) patience() time.Duration {
	if w.process == cluster.Kubelet {
		return min(w.Policy.Rollout.Timeouts.Node, kubeletPatience)
	}
	return w.Policy.Rollout.Timeouts.Node
}

// await waits until the component runs an image and is ready.
func (w *watcher) await(ctx context.Context, image string, timeout time.Duration) error {
	return wait.For(ctx, timeout, func(reason string) { w.Awaiting(w.node.Name + ": " + reason) }, func(ctx context.Context) error {
		specs, err := w.Talos.Specs(ctx, w.node)
		if err != nil {
			return err
		}
		if specs[w.process].Image != image {
			return errors.New("the node has not taken up its new config")
		}
		if w.process == cluster.Kubelet {
			if err := w.kubeletUp(ctx, image); err != nil {
				return err
			}
		}
		return w.controlPlane.Up(ctx, specs)
	})
}

func (w *watcher) kubeletUp(ctx context.Context, image string) error {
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
