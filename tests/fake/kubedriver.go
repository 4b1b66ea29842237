package fake

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

// kubeDriver moves the components of the control planes, and the kubelets. The cluster has no kube-proxy.
type kubeDriver struct{ *Run }

func (m machines) Kubernetes() kubehop.Driver { return kubeDriver(m) }

func (kubeDriver) Traits() kubehop.Traits { return kubehop.Traits{KubeletWithPods: true} }

func (d kubeDriver) Specs(ctx context.Context, _ *session.Observation, of cluster.Node) (map[cluster.Process]cluster.Spec, error) {
	return ask(ctx, d.Run, of.Address, func(n *node) map[cluster.Process]cluster.Spec {
		specs := map[cluster.Process]cluster.Spec{}
		for process, running := range n.components {
			specs[process] = cluster.Spec{Image: running.image(process), Args: running.args()}
		}
		return specs
	})
}

func (kubeDriver) ProxyConfig(*session.Observation, *appsv1.DaemonSet) (kubehop.ProxyConfig, error) {
	return kubehop.ProxyConfig{}, nil
}

func (d kubeDriver) Plan(_ context.Context, _ *session.Observation, rollout kubehop.Rollout, p *plan.Plan) ([]cluster.Manifest, error) {
	p.Prepare = func(ctx context.Context, _ plan.Env) error {
		for _, step := range rollout.Steps {
			if _, err := machines(d).PullInstaller(ctx, step.Node, ""); err != nil {
				return err
			}
		}
		return nil
	}
	for _, step := range rollout.Steps {
		var back []kubehop.Move
		for _, m := range slices.Backward(step.Moves) {
			back = append(back, m.Reversed())
		}
		step.Apply = func(ctx context.Context, _ plan.Env) error { return d.set(ctx, Change, step.Moves) }
		step.Verify = func(ctx context.Context, env plan.Env) error { return d.await(ctx, env, step.Moves) }
		if !slices.ContainsFunc(back, func(m kubehop.Move) bool { return m.To.Image == "" }) {
			step.Undo = func(ctx context.Context, env plan.Env) (string, error) {
				if err := d.set(ctx, Undo, back); err != nil {
					return "", err
				}
				return "it runs what it did before", d.await(ctx, env, back)
			}
		}
		p.Steps = append(p.Steps, step.Step)
	}
	return nil, nil
}

// set makes all moves in one edit, which has the event of the first.
func (d kubeDriver) set(ctx context.Context, kind Kind, moves []kubehop.Move) error {
	return d.on(ctx, moves[0].Node.Address, func(e *Event, n *node) func() error {
		wanted := func(m kubehop.Move) spec { return spec{m.To.Version(), m.To.Emulated} }
		e.Kind, e.Process, e.From, e.To = kind, moves[0].Process, n.components[moves[0].Process].Version, moves[0].To.Version()
		for _, m := range moves {
			e.MovesKubelet = e.MovesKubelet || m.Process == cluster.Kubelet
			crashing := map[cluster.Process]Fault{cluster.Kubelet: KubeletCrashes, cluster.APIServer: APIServerCrashes}[m.Process]
			e.Fails = e.Fails || n.fault != "" && n.fault == crashing && wanted(m) != n.components[m.Process].good
		}
		return func() error {
			for _, m := range moves {
				running := n.components[m.Process]
				if running.spec == wanted(m) {
					continue
				}
				if m.Process == cluster.APIServer && kind != Undo && wanted(m).behavesAs() < running.behavesAs() && n.serves(m.Process) {
					d.cluster.Referee.Object(referee.Skew, "the API server of %s went down a minor", n.name)
				}
				running.spec, running.starting = wanted(m), true
				d.cluster.Referee.Runs(n.name, string(m.Process), running.behavesAs())
				d.cluster.after(restartTime, func() { running.starting = false })
			}
			return nil
		}
	})
}

func (d kubeDriver) await(ctx context.Context, env plan.Env, moves []kubehop.Move) error {
	return wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
		_ = sleep(ctx, restartTime)
		up, err := ask(ctx, d.Run, moves[0].Node.Address, func(n *node) bool {
			return !slices.ContainsFunc(moves, func(m kubehop.Move) bool { return !n.serves(m.Process) })
		})
		return cmp.Or(err, failsIf(!up, moves[0].String()+" is not ready")())
	})
}
