package kubedriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

const (
	// kubeletTimeout ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
	kubeletTimeout = 4 * time.Minute
	// podsRestartWithin is how long a new kubelet's control plane must stay up. The Node says Ready and the new version
	// within two seconds, before that kubelet restarts the static pods.
	podsRestartWithin = 8 * time.Second
)

// kubeletChange gives one node its new programs.
type kubeletChange struct {
	*rollout
	move kubehop.Move
}

func (k *kubeletChange) apply(ctx context.Context, env plan.Env) error {
	node, args := k.move.Node, []string{k.Target.Tag()}
	if node.ControlPlane && node.Runs[cluster.Kubelet].Version.Line() != k.Target.Line() {
		args = append(args, secondsToEnd(node))
	}
	return k.run(ctx, env, node, kubeadm.JobName(kubeletJob, k.Target), kubeadm.Script("kubelet", args...))
}

func (k *kubeletChange) verify(ctx context.Context, env plan.Env) error {
	if err := k.await(ctx, env, k.Target, min(env.Policy.Rollout.Timeouts.Node, kubeletTimeout)); err != nil {
		return fmt.Errorf("%s did not come up at %s: %w", k.move, k.Target.Tag(), err)
	}
	env.Say("%s runs %s", k.move, k.Target.Tag())
	return nil
}

func (k *kubeletChange) await(ctx context.Context, env plan.Env, at version.Version, timeout time.Duration) error {
	node, steady := k.move.Node, time.Duration(0)
	if node.ControlPlane {
		steady = podsRestartWithin
	}
	return wait.Steady(ctx, timeout+steady, steady, func(why string) { env.Awaiting(node.Name + ": " + why) }, func(ctx context.Context) error {
		machine, err := k.client.Read(ctx, node)
		if err != nil || machine.Unready != "" {
			return cmp.Or(err, errors.New(machine.Unready))
		}
		switch now, err := kubeadm.Seen(ctx, env.Session, node); {
		case err != nil:
			return err
		case now.Runs[cluster.Kubelet].Version != at:
			return fmt.Errorf("its Node still reports %s", now.Object.Status.NodeInfo.KubeletVersion)
		case !now.Ready():
			return errors.New("its Node is not Ready")
		default:
			return podsUp(now)
		}
	})
}

func (k *kubeletChange) undo(ctx context.Context, env plan.Env) (string, error) {
	from := k.move.From.Version()
	if err := k.run(ctx, env, k.move.Node, kubeadm.JobName(kubeletJob, from), kubeadm.Script("undo-kubelet", k.Target.Tag())); err != nil {
		return "", err
	}
	return "it runs " + from.Tag() + " again", k.await(ctx, env, from, undoTimeout(env))
}

// commit frees the disk. Its failure is not the hop's.
func (k *kubeletChange) commit(ctx context.Context, env plan.Env) error {
	if _, err := k.client.Change(ctx, k.move.Node, kubeadm.Script("clean"), nil); err != nil && ctx.Err() == nil {
		env.Warn("Could not remove the fetched programs from /var/lib/hop on %s: %v", k.move.Node.Name, err)
	}
	return nil
}
