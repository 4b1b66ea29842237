package kubehop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/hops/nodeops"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/imageref"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/plan"
	"github.com/hop-cluster/hop/provider/internal/rules/machineconfig"
)

// kubeletPatience ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
const kubeletPatience = 4 * time.Minute

// move sets one component's image on one node, and watches it and the rest of its control plane.
type move struct {
	component
	wanted, previous string
	controlPlane     *nodeops.ControlPlane
}

// configured is the version that a node's config names now, or zero where it names none.
func (m *move) configured(now cluster.Node) version.Version {
	config, err := machineconfig.Parse(now.Config)
	if err != nil {
		return version.Version{}
	}
	return imageref.Version(config.Image(m.process))
}

// done is false for an image that an earlier run had set, since that has yet to be seen running.
func (m *move) done(now cluster.Node) bool {
	return m.configured(now) == imageref.Version(m.wanted) && m.configured(now) != m.configured(m.node)
}

func (m *move) recheck(now cluster.Node) error {
	if configured := m.configured(now); configured != m.configured(m.node) {
		return fmt.Errorf("its config names %s %s", m.process, cmp.Or(configured.Tag(), "by no version"))
	}
	return nil
}

func (m *move) apply(ctx context.Context, env plan.Env) error {
	m.controlPlane = nodeops.WatchControlPlane(ctx, env, m.process, cluster.APIServer)
	_, err := nodeops.EditConfig(ctx, env, m.node, setImage(m.process, m.wanted))
	return err
}

func (m *move) verify(ctx context.Context, env plan.Env) error {
	tag := imageref.Version(m.wanted).Tag()
	err := m.await(ctx, env, m.wanted, m.patience(env))
	if err == nil {
		env.Say("%s runs %s", m.component, tag)
		return nil
	}
	if ctx.Err() != nil && m.node.ControlPlane && len(env.Cluster.ControlPlanes()) == 1 && m.previous != "" {
		// No later run can do it, since each starts by asking this API server.
		env.Warn("The only API server may have been restarting. If it stays away, %s.", m.byHand())
	}
	return fmt.Errorf("%s did not come up at %s: %w", m.component, tag, err)
}

func (m *move) undo(ctx context.Context, env plan.Env) (string, error) {
	_, err := nodeops.EditConfig(ctx, env, m.node, setImage(m.process, m.previous))
	if err == nil {
		err = m.await(ctx, env, m.previous, max(m.patience(env), undoTimeout))
	}
	if err != nil {
		return "", fmt.Errorf("%w\nTo do that by hand, %s", err, m.byHand())
	}
	return "it runs " + imageref.Version(m.previous).Tag() + " again", nil
}

func (m *move) byHand() string {
	return fmt.Sprintf("set the image of %s to %s with `talosctl -n %s edit machineconfig`", m.process, m.previous, m.node.Address)
}

func (m *move) patience(env plan.Env) time.Duration {
	if m.process == cluster.Kubelet {
		return min(env.Policy.Rollout.Timeouts.Node, kubeletPatience)
	}
	return env.Policy.Rollout.Timeouts.Node
}

// await waits until the component runs an image and is ready.
func (m *move) await(ctx context.Context, env plan.Env, image string, timeout time.Duration) error {
	return wait.For(ctx, timeout, func(reason string) { env.Awaiting(m.node.Name + ": " + reason) }, func(ctx context.Context) error {
		specs, err := env.Talos.Specs(ctx, m.node)
		if err != nil {
			return err
		}
		if specs[m.process].Image != image {
			return errors.New("the node has not taken up its new config")
		}
		if m.process == cluster.Kubelet {
			if err := m.kubeletUp(ctx, env, image); err != nil {
				return err
			}
		}
		return m.controlPlane.Up(ctx, specs)
	})
}

func (m *move) kubeletUp(ctx context.Context, env plan.Env, image string) error {
	if healthy, err := env.Talos.KubeletHealthy(ctx, m.node.Address); err != nil {
		return err
	} else if !healthy {
		return errors.New("its service is not healthy")
	}
	object, err := env.Kube.Core.CoreV1().Nodes().Get(ctx, m.node.Name, metav1.GetOptions{})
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
