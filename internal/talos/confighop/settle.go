package confighop

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

const (
	// longestSettleTimeout ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
	longestSettleTimeout = 4 * time.Minute
	// steadyFor lets Talos act on a config, which it does only after it has answered.
	steadyFor = time.Second
	// steadyAfterRestart is longer, since a component with a bad flag looks ready from its start until it exits.
	steadyAfterRestart = 10 * time.Second
	// steadyAfterRuntime outlasts the half minute in which a kubelet without a runtime still reports Ready.
	steadyAfterRuntime = time.Minute
	renderTimeout      = 15 * time.Second
)

func settleTimeout(env plan.Env) time.Duration {
	return min(env.Policy.Rollout.Timeouts.Node, longestSettleTimeout)
}

// settle waits until the node runs a config, and has been well with it for a moment.
func (a *applier) settle(ctx context.Context, env plan.Env, config *machineconfig.Config) error {
	steady := steadyFor
	if a.takes() == machineconfig.Restart {
		steady = min(steadyAfterRestart, settleTimeout(env))
	}
	if a.restartsRuntime() {
		steady = min(steadyAfterRuntime, settleTimeout(env))
	}
	a.unrenderedSince = time.Time{}
	err := wait.Steady(ctx, settleTimeout(env)+steady, steady, a.awaiting(env), func(ctx context.Context) error { return a.healthy(ctx, env, config) })
	if timedOut := new(wait.Timeout); errors.As(err, &timedOut) {
		return fmt.Errorf("after %s, %w", timedOut.After, timedOut.Last)
	}
	return err
}

func (a *applier) healthy(ctx context.Context, env plan.Env, config *machineconfig.Config) error {
	machine, err := talos.Of(env.Machines).Machine(ctx, a.Address)
	if err != nil {
		return fmt.Errorf("it does not answer (%w)", err)
	}
	if err := runs(machine.Config, config); err != nil {
		return err
	}
	// A node that was unwell before is not held against the change, nor given its old config back.
	if !a.Ready() || a.Unready != "" && !a.ServesAPI() {
		return nil
	}
	if a.restartsRuntime() {
		if err := talos.Of(env.Machines).RuntimeProblem(ctx, a.Address); err != nil {
			return fmt.Errorf("its container runtime does not work: %w", err)
		}
	}
	specs, err := talos.Of(env.Machines).Specs(ctx, a.Node)
	if err != nil {
		return err
	}
	// The previous config may be one that Talos could not render either.
	if problem := config.Unrendered(specs); problem != "" && (config != a.live || a.Unrendered == "") {
		return a.unrendered(problem)
	}
	a.unrenderedSince = time.Time{}
	if err := a.controlPlane.Up(ctx, specs); err != nil || a.Unready != "" || a.API.Problem != "" {
		return err
	}
	if a.endpointAnswered {
		if err := reachEndpoint(ctx, a.live); err != nil {
			return fmt.Errorf("the cluster's endpoint is unreachable (%w)", err)
		}
	}
	if machine.Unready != "" {
		return errors.New(machine.Unready)
	}
	return a.kubeletHealthy(ctx, env, machine)
}

func (a *applier) kubeletHealthy(ctx context.Context, env plan.Env, machine cluster.Machine) error {
	if healthy, err := talos.Of(env.Machines).KubeletHealthy(ctx, a.Address); err != nil {
		return err
	} else if !healthy {
		return errors.New("its kubelet is not healthy")
	}
	object, err := env.Kube.Core.CoreV1().Nodes().Get(ctx, machine.Nodename, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("its Node cannot be read: %w", err)
	}
	if !(cluster.Node{Object: *object}).Ready() {
		return errors.New("its Node is not Ready")
	}
	return nil
}

// unrendered is final once Talos has had its time, which is all but none where it can render a config at all.
func (a *applier) unrendered(problem string) error {
	if a.unrenderedSince.IsZero() {
		a.unrenderedSince = time.Now()
	}
	if time.Since(a.unrenderedSince) < renderTimeout {
		return errors.New(problem)
	}
	return wait.Final(errors.New(problem))
}

// awaitRecovered gives an API server that was down before the change its time to come up. The change need not have been
// meant to fix it, so the hop goes on either way.
func (a *applier) awaitRecovered(ctx context.Context, env plan.Env) {
	if a.API.Problem == "" || a.takes() != machineconfig.Restart {
		return
	}
	controlPlane := nodeops.WatchControlPlane(ctx, env, cluster.ControlPlaneProcesses()...)
	err := wait.For(ctx, settleTimeout(env), a.awaiting(env), func(ctx context.Context) error {
		specs, err := talos.Of(env.Machines).Specs(ctx, a.Node)
		if err != nil {
			return err
		}
		return controlPlane.Up(ctx, specs)
	})
	if err != nil && ctx.Err() == nil {
		env.Warn("%s was not well before, and still is not: %v", a.Name, err)
	}
}

// lostAPIServer says why a control plane that settled in place serves no longer, or is nil.
func (a *applier) lostAPIServer(ctx context.Context, env plan.Env) error {
	if !a.ServesAPI() || a.takes() != machineconfig.Restart {
		return nil
	}
	now := []cluster.Node{a.Node}
	if env.Kube.AskAPIServers(ctx, now); now[0].API.Problem == "" {
		return nil
	}
	return fmt.Errorf("%s is not healthy with its new config: its kube-apiserver %s", a.Name, now[0].API.Problem)
}

func (a *applier) awaiting(env plan.Env) func(string) {
	return func(why string) { env.Awaiting(a.Name + ": " + why) }
}
