package kubehop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// kubeletPatience ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
const kubeletPatience = 4 * time.Minute

// move takes one component from one launch to another.
type move struct {
	component
	wanted, previous launch
}

func (m move) reversed() move { return move{m.component, m.previous, m.wanted} }

// configured is what a node's config names now, as in "v1.34.3 as 1.33". It is empty where that names no version.
func (m move) configured(now cluster.Node) string {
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

func (m move) onTrial() bool {
	return !m.trial.from.IsZero() && slices.Contains(cluster.ControlPlaneProcesses(), m.process)
}

// edit sets the image and the flag together, so that the new binary never runs as itself by mistake.
func (m move) edit(config *machineconfig.Config) error {
	if err := config.SetImage(m.process, m.wanted.image); err != nil || !m.onTrial() {
		return err
	}
	return config.SetEmulation(m.process, m.wanted.emulated)
}

// byHand is edit, in words.
func (m move) byHand() string {
	edit := fmt.Sprintf("set the image of %s to %s", m.process, m.wanted.image)
	if m.wanted.emulated != (version.Line{}) {
		edit += fmt.Sprintf(", and %s: %q in its extraArgs,", cluster.EmulationFlag, m.wanted.emulated)
	} else if m.onTrial() {
		edit += fmt.Sprintf(", and take %s out of its extraArgs,", cluster.EmulationFlag)
	}
	return edit
}

// nodeChange makes some moves on one node in one edit, and watches them and the rest of its control plane.
type nodeChange struct {
	node  cluster.Node
	moves []move
	// failed is the move to blame, once one is.
	failed       int
	controlPlane *nodeops.ControlPlane
}

// done is false for images that an earlier run had set, since those have yet to be seen running.
func (n *nodeChange) done(now cluster.Node) bool {
	return n.recheck(now) != nil && !slices.ContainsFunc(n.moves, func(m move) bool { return m.configured(now) != m.wanted.String() })
}

func (n *nodeChange) recheck(now cluster.Node) error {
	for _, m := range n.moves {
		if configured := m.configured(now); configured != m.configured(n.node) {
			return fmt.Errorf("its config names %s %s", m.process, cmp.Or(configured, "by no version"))
		}
	}
	return nil
}

func (n *nodeChange) apply(ctx context.Context, env plan.Env) error {
	fixed := []cluster.Process{cluster.APIServer}
	for _, m := range n.moves {
		fixed = append(fixed, m.process)
	}
	n.controlPlane = nodeops.WatchControlPlane(ctx, env, fixed...)
	return n.set(ctx, env, n.moves)
}

func (n *nodeChange) set(ctx context.Context, env plan.Env, moves []move) error {
	_, err := nodeops.EditConfig(ctx, env, n.node, func(config *machineconfig.Config) error {
		for _, m := range moves {
			if err := m.edit(config); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (n *nodeChange) verify(ctx context.Context, env plan.Env) error {
	err := n.await(ctx, env, n.moves, n.patience(env))
	if err == nil {
		for _, m := range n.moves {
			env.Say("%s runs %s", m.component, m.wanted)
		}
		return nil
	}
	if ctx.Err() == nil {
		n.failed = max(0, slices.IndexFunc(n.moves, func(m move) bool { return m.process == n.controlPlane.Blamed() }))
	}
	if ctx.Err() != nil && n.node.ControlPlane && len(env.Cluster.ControlPlanes()) == 1 && n.oneWay(ctx, env) == "" {
		// No later run can do it, since each starts by asking this API server.
		env.Warn("The only API server may have been restarting. If it stays away, %s.", n.undoByHand())
	}
	return fmt.Errorf("%s did not come up at %s: %w", n.moves[n.failed].component, n.moves[n.failed].wanted, err)
}

// back lists the moves of an undo. An API server that is not to blame stays, as it may have stored data of its new minor.
func (n *nodeChange) back() (moves []move) {
	for i, m := range n.moves {
		if m.process != cluster.APIServer || i == n.failed {
			moves = append(moves, m.reversed())
		}
	}
	return moves
}

func (n *nodeChange) oneWay(context.Context, plan.Env) string {
	if slices.ContainsFunc(n.back(), func(m move) bool { return m.wanted.image == "" }) {
		return noEarlierVersion
	}
	return ""
}

func (n *nodeChange) undo(ctx context.Context, env plan.Env) (string, error) {
	var err error
	back := n.back()
	if back[0].process == cluster.APIServer && len(back) > 1 {
		// No config may have these two ahead of the API server, and the kubelet may read one halfway.
		err = n.set(ctx, env, back[1:])
	}
	if err == nil {
		err = n.set(ctx, env, back)
	}
	if err == nil {
		err = n.await(ctx, env, back, max(n.patience(env), undoTimeout))
	}
	if err != nil {
		return "", fmt.Errorf("%w\nTo do that by hand, %s", err, n.undoByHand())
	}
	failed := n.moves[n.failed]
	restored := "it runs " + failed.previous.String() + " again"
	for _, m := range back {
		if m.process != failed.process {
			restored += fmt.Sprintf("; %s went back with it", m.process)
		}
	}
	return restored, nil
}

func (n *nodeChange) undoByHand() string {
	var edits []string
	for _, m := range n.back() {
		edits = append(edits, m.byHand())
	}
	return fmt.Sprintf("%s with `talosctl -n %s edit machineconfig`", strings.Join(edits, "; "), n.node.Address)
}

func (n *nodeChange) patience(env plan.Env) time.Duration {
	if n.moves[0].process == cluster.Kubelet {
		return min(env.Policy.Rollout.Timeouts.Node, kubeletPatience)
	}
	return env.Policy.Rollout.Timeouts.Node
}

// await waits until the components run their new images and are ready.
func (n *nodeChange) await(ctx context.Context, env plan.Env, moves []move, timeout time.Duration) error {
	return wait.For(ctx, timeout, func(reason string) { env.Awaiting(n.node.Name + ": " + reason) }, func(ctx context.Context) error {
		specs, err := env.Talos.Specs(ctx, n.node)
		if err != nil {
			return err
		}
		for _, m := range moves {
			if spec := specs[m.process]; spec.Image != m.wanted.image || m.trial.seen(m.wanted.version(), spec.Args) != m.wanted.emulated {
				return errors.New("the node has not taken up its new config")
			}
			if m.process == cluster.Kubelet {
				if err := m.kubeletUp(ctx, env); err != nil {
					return err
				}
			}
		}
		return n.controlPlane.Up(ctx, specs)
	})
}

func (m move) kubeletUp(ctx context.Context, env plan.Env) error {
	if healthy, err := env.Talos.KubeletHealthy(ctx, m.node.Address); err != nil {
		return err
	} else if !healthy {
		return errors.New("its service is not healthy")
	}
	object, err := env.Kube.Core.CoreV1().Nodes().Get(ctx, m.node.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if reported, _ := version.Parse(object.Status.NodeInfo.KubeletVersion); reported != m.wanted.version() {
		return fmt.Errorf("its Node still reports %s", object.Status.NodeInfo.KubeletVersion)
	}
	if !(cluster.Node{Object: *object}).Ready() {
		return errors.New("its Node is not Ready")
	}
	return nil
}
