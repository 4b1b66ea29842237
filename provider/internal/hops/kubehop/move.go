package kubehop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/imageref"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/model/version"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// putBackTimeout is the least time that an undo gets, however soon the operator wants a new version given up on.
const putBackTimeout = 5 * time.Minute

// mover takes one step.
type mover struct {
	*upgrade.Run
	from, target version.Version
}

func (r *rollout) mover(run *upgrade.Run) mover { return mover{run, r.from, r.target} }

func (m mover) take(ctx context.Context, s step, kubeProxy proxy) error {
	if s.process == cluster.Proxy {
		return m.moveProxy(ctx, kubeProxy, s.components)
	}
	if s.process != cluster.Kubelet {
		return m.move(ctx, s.components[0])
	}
	// One kubelet's failure does not cancel the others of its batch, which would leave them half moved.
	failures := make([]error, len(s.components))
	var batch sync.WaitGroup
	for i, c := range s.components {
		batch.Go(func() { failures[i] = m.moveKubelet(ctx, c) })
	}
	batch.Wait()
	return errors.Join(failures...)
}

// moveKubelet is the step that every node has and that has it once, so the node hooks run around it.
func (m mover) moveKubelet(ctx context.Context, c component) error {
	if len(m.Policy.Hooks) == 0 {
		return m.hooked(ctx, c)
	}
	if err := m.Note(ctx, hookNote(c.node), "owed"); err != nil {
		return err
	}
	if err := m.hooked(ctx, c); err != nil {
		return err
	}
	return m.Note(ctx, hookNote(c.node), "")
}

// hookNote marks a node whose afterNode hooks have not passed yet. They may have to undo what beforeNode did.
func hookNote(node cluster.Node) string { return "afterNode " + node.Address }

// callOwedHooks ends the nodes whose kubelets an earlier run moved without getting past their hooks.
func (r *rollout) callOwedHooks(ctx context.Context, run *upgrade.Run) error {
	ahead := nodeNames(r.moves(cluster.Kubelet))
	for _, node := range r.nodes {
		if run.Last.Notes[hookNote(node)] == "" || slices.Contains(ahead, node.Name) {
			continue
		}
		if err := run.Hook(ctx, policy.AfterNode, node); err != nil {
			return err
		}
		if err := run.Note(ctx, hookNote(node), ""); err != nil {
			return err
		}
	}
	return nil
}

func (m mover) hooked(ctx context.Context, c component) error {
	if m.Policy.Rollout.DrainKubelets {
		return m.Drained(ctx, c.node, func(ctx context.Context) error { return m.move(ctx, c) })
	}
	if err := m.Hook(ctx, policy.BeforeNode, c.node); err != nil {
		return err
	}
	if err := m.move(ctx, c); err != nil {
		return err
	}
	return m.Hook(ctx, policy.AfterNode, c.node)
}

// move sets one component's image on one node and sees it running, or puts it back.
func (m mover) move(ctx context.Context, c component) error {
	image := c.imageAt(m.target)
	if err := m.SpareAPIServer(ctx, c.node); err != nil {
		return err
	}
	w := m.watch(ctx, c)
	if _, err := m.EditConfig(ctx, c.node, setImage(c.process, image)); err != nil {
		return err
	}
	err := w.await(ctx, image, w.patience())
	if err == nil {
		m.Say("%s runs %s", c, m.target.Tag())
		return nil
	}
	previous := m.previousImage(c)
	if ctx.Err() != nil {
		if c.node.ControlPlane && len(m.Cluster.ControlPlanes()) == 1 && previous != "" {
			// No later run can do it, since each starts by asking this API server.
			m.Warn("The only API server may have been restarting. If it stays away, %s.", byHand(c, previous))
		}
		return err
	}
	failure := fmt.Errorf("%s did not come up at %s: %w", c, m.target.Tag(), err)
	return m.fail(ctx, failure, c, previous, func(ctx context.Context) error {
		if err := m.UndoConfig(ctx, c.node, setImage(c.process, previous)); err != nil {
			return err
		}
		return w.await(ctx, previous, max(w.patience(), putBackTimeout))
	})
}

// fail ends the hop at a component that did not come up. Undoing takes no lock, which may live behind that component.
func (m mover) fail(ctx context.Context, failure error, c component, previous string, undo func(context.Context) error) error {
	switch {
	case previous == "":
		return fmt.Errorf("%w\nNo earlier version is known, so it was left as it is. %s", failure, logsHint(c))
	case m.Policy.Rollout.OnFailure == policy.Stop:
		return fmt.Errorf("%w\nIt was left as it is, because rollout.onFailure is stop. %s", failure, logsHint(c))
	}
	from := imageref.Version(previous).Tag()
	m.Warn("%v; putting it back to %s", failure, from)
	ctx, cancel := upgrade.Detached(ctx, m.Policy.Rollout.Timeouts.Node+putBackTimeout)
	defer cancel()
	if err := undo(ctx); err != nil {
		return fmt.Errorf("%w\nPutting it back failed too: %w\nTo do that by hand, %s", failure, err, byHand(c, previous))
	}
	return fmt.Errorf("%w\nIt was put back, and runs %s again. %s", failure, from, logsHint(c))
}

// previousImage is what the component had before this hop, which an earlier run may have replaced already.
func (m mover) previousImage(c component) string {
	for _, image := range []string{c.spec.Image, c.running.Image} {
		if v := imageref.Version(image); !v.IsZero() && v != m.target {
			return image
		}
	}
	from := m.from
	if c.running.Version != m.target {
		from = cmp.Or(c.running.Version, from)
	}
	if from.IsZero() || from == m.target {
		return ""
	}
	return c.imageAt(from)
}

func logsHint(c component) string {
	if c.process == cluster.Kubelet {
		return fmt.Sprintf("`talosctl -n %s logs kubelet` should say why.", c.node.Address)
	}
	return "Its log, in the node's /var/log/pods, should say why."
}

func byHand(c component, image string) string {
	if c.process == cluster.Proxy {
		return fmt.Sprintf("run `kubectl -n kube-system set image daemonset/kube-proxy kube-proxy=%s`", image)
	}
	return fmt.Sprintf("set the image of %s to %s with `talosctl -n %s edit machineconfig`", c.process, image, c.node.Address)
}
