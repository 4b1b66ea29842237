package kubehop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	wanted, previous launch
	controlPlane     *nodeops.ControlPlane
}

// configured is what a node's config names now, as in "v1.34.3 as 1.33". It is empty where that names no version.
func (m *move) configured(now cluster.Node) string {
	config, err := machineconfig.Parse(now.Config)
	if err != nil {
		return ""
	}
	named := launch{image: config.Image(m.process)}
	if m.onTrial() {
		named.emulated = config.Emulates(m.process)
	}
	return named.String()
}

func (m *move) onTrial() bool {
	return !m.trial.from.IsZero() && slices.Contains(cluster.ControlPlaneProcesses(), m.process)
}

// set writes the image and the flag together, so that the new binary never runs as itself by mistake.
func (m *move) set(ctx context.Context, env plan.Env, l launch) error {
	_, err := nodeops.EditConfig(ctx, env, m.node, func(config *machineconfig.Config) error {
		if err := config.SetImage(m.process, l.image); err != nil || !m.onTrial() {
			return err
		}
		return config.SetEmulation(m.process, l.emulated)
	})
	return err
}

// done is false for an image that an earlier run had set, since that has yet to be seen running.
func (m *move) done(now cluster.Node) bool {
	return m.configured(now) == m.wanted.String() && m.configured(now) != m.configured(m.node)
}

func (m *move) recheck(now cluster.Node) error {
	if configured := m.configured(now); configured != m.configured(m.node) {
		return fmt.Errorf("its config names %s %s", m.process, cmp.Or(configured, "by no version"))
	}
	return nil
}

func (m *move) apply(ctx context.Context, env plan.Env) error {
	m.controlPlane = nodeops.WatchControlPlane(ctx, env, m.process, cluster.APIServer)
	return m.set(ctx, env, m.wanted)
}

func (m *move) verify(ctx context.Context, env plan.Env) error {
	err := m.await(ctx, env, m.wanted, m.patience(env))
	if err == nil {
		env.Say("%s runs %s", m.component, m.wanted)
		return nil
	}
	if ctx.Err() != nil && m.node.ControlPlane && len(env.Cluster.ControlPlanes()) == 1 && m.previous.image != "" {
		// No later run can do it, since each starts by asking this API server.
		env.Warn("The only API server may have been restarting. If it stays away, %s.", m.byHand())
	}
	return fmt.Errorf("%s did not come up at %s: %w", m.component, m.wanted, err)
}

func (m *move) undo(ctx context.Context, env plan.Env) (string, error) {
	err := m.set(ctx, env, m.previous)
	if err == nil {
		err = m.await(ctx, env, m.previous, max(m.patience(env), undoTimeout))
	}
	if err != nil {
		return "", fmt.Errorf("%w\nTo do that by hand, %s", err, m.byHand())
	}
	return "it runs " + m.previous.String() + " again", nil
}

func (m *move) byHand() string {
	edit := fmt.Sprintf("set the image of %s to %s", m.process, m.previous.image)
	if m.previous.emulated != (version.Line{}) {
		edit += fmt.Sprintf(", and %s: %q in its extraArgs,", cluster.EmulationFlag, m.previous.emulated)
	} else if m.onTrial() {
		edit += fmt.Sprintf(", and take %s out of its extraArgs,", cluster.EmulationFlag)
	}
	return fmt.Sprintf("%s with `talosctl -n %s edit machineconfig`", edit, m.node.Address)
}

func (m *move) patience(env plan.Env) time.Duration {
	if m.process == cluster.Kubelet {
		return min(env.Policy.Rollout.Timeouts.Node, kubeletPatience)
	}
	return env.Policy.Rollout.Timeouts.Node
}

// await waits until the component runs an image and is ready.
func (m *move) await(ctx context.Context, env plan.Env, l launch, timeout time.Duration) error {
	return wait.For(ctx, timeout, func(reason string) { env.Awaiting(m.node.Name + ": " + reason) }, func(ctx context.Context) error {
		specs, err := env.Talos.Specs(ctx, m.node)
		if err != nil {
			return err
		}
		if spec := specs[m.process]; spec.Image != l.image || m.trial.seen(l.version(), spec.Args) != l.emulated {
			return errors.New("the node has not taken up its new config")
		}
		if m.process == cluster.Kubelet {
			if err := m.kubeletUp(ctx, env, l.image); err != nil {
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
