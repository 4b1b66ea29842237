package kubedriver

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
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

// kubeletTimeout ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
const kubeletTimeout = 4 * time.Minute

// configured is what a node's config names now, as in "v1.34.3 as 1.33". It is empty where that names no version.
func configured(m kubehop.Move, now cluster.Node) string {
	config, err := machineconfig.Parse(now.Config)
	if err != nil {
		return ""
	}
	named := kubehop.ProcessSpec{Image: config.Image(m.Process)}
	if m.OnTrial() {
		named.Emulated = config.Emulates(m.Process)
	}
	return named.String()
}

// edit sets the image and the flag together, so that the new binary never runs as itself by mistake.
func edit(m kubehop.Move, config *machineconfig.Config) error {
	if err := config.SetImage(m.Process, m.To.Image); err != nil || !m.OnTrial() {
		return err
	}
	return config.SetEmulation(m.Process, m.To.Emulated)
}

// byHand is edit, in words.
func byHand(m kubehop.Move) string {
	edit := fmt.Sprintf("set the image of %s to %s", m.Process, m.To.Image)
	if m.To.Emulated != (version.Line{}) {
		edit += fmt.Sprintf(", and %s: %q in its extraArgs,", cluster.EmulationFlag, m.To.Emulated)
	} else if m.OnTrial() {
		edit += fmt.Sprintf(", and take %s out of its extraArgs,", cluster.EmulationFlag)
	}
	return edit
}

// nodeChange makes some moves on one node in one edit, and watches them and the rest of its control plane.
type nodeChange struct {
	node  cluster.Node
	moves []kubehop.Move
	// blamed is what the last look found unhealthy, and failed the move to blame once the change has failed.
	blamed       cluster.Process
	failed       int
	controlPlane *nodeops.ControlPlane
}

// done is false for images that an earlier run had set, since those have yet to be seen running.
func (n *nodeChange) done(now cluster.Node) bool {
	return n.recheck(now) != nil && !slices.ContainsFunc(n.moves, func(m kubehop.Move) bool { return configured(m, now) != m.To.String() })
}

func (n *nodeChange) recheck(now cluster.Node) error {
	for _, m := range n.moves {
		if named := configured(m, now); named != configured(m, n.node) {
			return fmt.Errorf("its config names %s %s", m.Process, cmp.Or(named, "by no version"))
		}
	}
	return nil
}

func (n *nodeChange) apply(ctx context.Context, env plan.Env) error {
	fixed := []cluster.Process{cluster.APIServer}
	for _, m := range n.moves {
		fixed = append(fixed, m.Process)
	}
	n.controlPlane = nodeops.WatchControlPlane(ctx, env, fixed...)
	server, last := n.moves[0], len(n.moves)-1
	if server.Process == cluster.APIServer && server.RaisesMinor() && n.movesKubelet() {
		// A new kubelet starts at once, and would speak to the old API server. That runs until the old kubelet next
		// reads its static pods, which it does every 20 seconds.
		if err := n.set(ctx, env, n.moves[:last]); err != nil {
			return err
		}
		err := wait.For(ctx, env.Policy.Rollout.Timeouts.Node, n.awaiting(env), func(ctx context.Context) error { return n.controlPlane.Stopped(ctx, server.To.Image) })
		if err != nil {
			return plan.HalfApplied{Err: fmt.Errorf("%s did not come up at %s: %w", server, server.To, err)}
		}
	}
	return n.set(ctx, env, n.moves)
}

// movesKubelet needs to look only at the last move.
func (n *nodeChange) movesKubelet() bool { return n.moves[len(n.moves)-1].Process == cluster.Kubelet }

func (n *nodeChange) awaiting(env plan.Env) func(string) {
	return func(reason string) { env.Awaiting(n.node.Name + ": " + reason) }
}

func (n *nodeChange) set(ctx context.Context, env plan.Env, moves []kubehop.Move) error {
	_, err := nodeops.EditConfig(ctx, env, n.node, func(config *machineconfig.Config) error {
		for _, m := range moves {
			if err := edit(m, config); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (n *nodeChange) verify(ctx context.Context, env plan.Env) error {
	err := n.await(ctx, env, n.moves, n.startTimeout(env))
	if rest := env.Policy.Rollout.Timeouts.Node - n.startTimeout(env); rest > 0 && errors.As(err, new(*wait.Timeout)) && n.onlyPodsAreLate(ctx, env) {
		err = n.await(ctx, env, n.moves, rest)
		if timeout, late := errors.AsType[*wait.Timeout](err); late {
			timeout.After = env.Policy.Rollout.Timeouts.Node
		}
	}
	if err == nil {
		for _, m := range n.moves {
			env.Say("%s runs %s", m, m.To)
		}
		return nil
	}
	if ctx.Err() == nil {
		n.failed = slices.IndexFunc(n.moves, func(m kubehop.Move) bool { return m.Process == n.blamed })
		if n.failed < 0 && n.movesKubelet() {
			n.failed = len(n.moves) - 1
		}
		n.failed = max(n.failed, 0)
	}
	if ctx.Err() != nil && n.node.ControlPlane && len(env.Cluster.ControlPlanes()) == 1 && n.cannotUndo(ctx, env) == "" {
		// No later run can do it, since each starts by asking this API server.
		env.Warn("The only API server may have been restarting. If it stays unreachable, %s.", n.undoByHand())
	}
	return fmt.Errorf("%s did not come up at %s: %w", n.moves[n.failed], n.moves[n.failed].To, err)
}

// onlyPodsAreLate says that the new kubelet is ready, so that Kubernetes evicts nothing while hop waits longer.
func (n *nodeChange) onlyPodsAreLate(ctx context.Context, env plan.Env) bool {
	return n.blamed != cluster.Kubelet && kubeletRegistered(ctx, env, n.moves[len(n.moves)-1]) == nil
}

// back lists the moves of an undo. An API server that is not to blame stays, as it may have stored data of its new minor.
func (n *nodeChange) back() (moves []kubehop.Move) {
	for i, m := range n.moves {
		if m.Process != cluster.APIServer || i == n.failed {
			moves = append(moves, m.Reversed())
		}
	}
	return moves
}

func (n *nodeChange) cannotUndo(context.Context, plan.Env) string {
	if slices.ContainsFunc(n.back(), func(m kubehop.Move) bool { return m.To.Image == "" }) {
		return noEarlierVersion
	}
	return ""
}

func (n *nodeChange) undo(ctx context.Context, env plan.Env) (string, error) {
	var err error
	back := n.back()
	if back[0].Process == cluster.APIServer && len(back) > 1 {
		// No config may have the others ahead of the API server, and the kubelet may read one halfway.
		err = n.set(ctx, env, back[1:])
	}
	if err == nil {
		err = n.set(ctx, env, back)
	}
	if err == nil {
		err = n.await(ctx, env, back, max(n.startTimeout(env), undoTimeout))
	}
	if err != nil {
		return "", fmt.Errorf("%w\nTo do that by hand, %s", err, n.undoByHand())
	}
	failed := n.moves[n.failed]
	restored := "it runs " + failed.From.String() + " again"
	for _, m := range back {
		if m.Process != failed.Process {
			restored += fmt.Sprintf("; %s went back with it", m.Process)
		}
	}
	return restored, nil
}

func (n *nodeChange) undoByHand() string {
	var edits []string
	for _, m := range n.back() {
		edits = append(edits, byHand(m))
	}
	return fmt.Sprintf("%s with `talosctl -n %s edit machineconfig`", strings.Join(edits, "; "), n.node.Address)
}

func (n *nodeChange) startTimeout(env plan.Env) time.Duration {
	if n.movesKubelet() {
		return min(env.Policy.Rollout.Timeouts.Node, kubeletTimeout)
	}
	return env.Policy.Rollout.Timeouts.Node
}

// await waits until the components run their new images and are ready.
func (n *nodeChange) await(ctx context.Context, env plan.Env, moves []kubehop.Move, timeout time.Duration) error {
	return wait.For(ctx, timeout, n.awaiting(env), func(ctx context.Context) error {
		unhealthy, err := n.look(ctx, env, moves)
		// A look that the deadline cut short would blame whatever it came to first.
		if err != nil && unhealthy != "" && !wait.Over(ctx) {
			n.blamed = unhealthy
		}
		return err
	})
}

// look goes by what depends on what: the pods need the kubelet's service, and its Node needs an API server.
func (n *nodeChange) look(ctx context.Context, env plan.Env, moves []kubehop.Move) (unhealthy cluster.Process, err error) {
	specs, err := talos.Of(env.Machines).Specs(ctx, n.node)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(moves, func(m kubehop.Move) bool { return !m.Reached(specs[m.Process]) }) {
		return "", errors.New("the node has not taken up its new config")
	}
	if n.movesKubelet() {
		if healthy, err := talos.Of(env.Machines).KubeletHealthy(ctx, n.node.Address); err != nil {
			return "", err
		} else if !healthy {
			return cluster.Kubelet, errors.New("its kubelet's service is not healthy")
		}
	}
	if err := n.controlPlane.Up(ctx, specs); err != nil || !n.movesKubelet() {
		return n.controlPlane.Blamed(), err
	}
	return cluster.Kubelet, kubeletRegistered(ctx, env, moves[len(moves)-1])
}

func kubeletRegistered(ctx context.Context, env plan.Env, m kubehop.Move) error {
	object, err := env.Kube.Core.CoreV1().Nodes().Get(ctx, m.Node.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if reported, _ := version.Parse(object.Status.NodeInfo.KubeletVersion); reported != m.To.Version() {
		return fmt.Errorf("its Node still reports %s", object.Status.NodeInfo.KubeletVersion)
	}
	if !(cluster.Node{Object: *object}).Ready() {
		return errors.New("its Node is not Ready")
	}
	return nil
}
