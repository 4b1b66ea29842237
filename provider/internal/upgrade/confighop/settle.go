package confighop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/provider/internal/cluster"
	"github.com/hop-cluster/hop/provider/internal/health"
	"github.com/hop-cluster/hop/provider/internal/machineconfig"
	"github.com/hop-cluster/hop/provider/internal/wait"
)

const (
	// longestPatience ends before Kubernetes evicts the pods of a silent node, which it does after five minutes.
	longestPatience = 4 * time.Minute
	// steadyFor lets Talos act on a config, which it does only after it has answered.
	steadyFor = time.Second
	// steadyAfterRestart is longer, since a component with a bad flag looks ready from its start until it exits.
	steadyAfterRestart = 10 * time.Second
)

func (a applier) patience() time.Duration {
	return min(a.run.Policy.Rollout.Timeouts.Node, longestPatience)
}

// settle waits until the node runs a config, and has been well with it for a moment.
func (a applier) settle(ctx context.Context, config *machineconfig.Config) error {
	steady := steadyFor
	if a.takes() == machineconfig.Restart {
		steady = min(steadyAfterRestart, a.patience())
	}
	var since time.Time
	err := wait.For(ctx, a.patience()+steady, func(why string) { a.run.Awaiting(a.Name + ": " + why) }, func(ctx context.Context) error {
		if err := a.well(ctx, config); err != nil {
			since = time.Time{}
			return err
		}
		if since.IsZero() {
			since = time.Now()
		}
		if time.Since(since) < steady {
			return fmt.Errorf("it must stay well for %s", steady)
		}
		return nil
	})
	if timedOut := new(wait.Timeout); errors.As(err, &timedOut) {
		return fmt.Errorf("after %s, %w", timedOut.After, timedOut.Last)
	}
	return err
}

func (a applier) well(ctx context.Context, config *machineconfig.Config) error {
	machine, err := a.run.Talos.Machine(ctx, a.Address)
	if err != nil {
		return fmt.Errorf("it does not answer (%w)", err)
	}
	if err := runs(machine.Config, config); err != nil {
		return err
	}
	// A node that was unwell before is not held against the change, nor given its old config back.
	if !a.Ready() || a.Unready != "" {
		return nil
	}
	if machine.Unready != "" {
		return errors.New(machine.Unready)
	}
	if healthy, err := a.run.Talos.KubeletHealthy(ctx, a.Address); err != nil {
		return err
	} else if !healthy {
		return errors.New("its kubelet is not healthy")
	}
	object, err := a.run.Kube.Core.CoreV1().Nodes().Get(ctx, machine.Nodename, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("its Node cannot be read: %w", err)
	}
	node := a.Node
	if node.Name, node.Machine, node.Object = machine.Nodename, machine, *object; !node.Ready() {
		return errors.New("its Node is not Ready")
	}
	if node.ControlPlane {
		if err := a.controlPlaneRestarted(ctx, node); err != nil {
			return err
		}
	}
	gates := health.Gates{Talos: a.run.Talos, Kube: a.run.Kube, Catalog: a.run.Catalog, Policy: a.run.Policy}
	return gates.NodeChecks(ctx, node, a.run.Last.Baseline)
}

// controlPlaneRestarted asserts that the pods which are ready are those of the current config, and not the old ones.
func (a applier) controlPlaneRestarted(ctx context.Context, node cluster.Node) error {
	current, err := a.run.Talos.StaticPodAnnotations(ctx, node.Address)
	if err != nil {
		return err
	}
	for _, process := range slices.Sorted(maps.Keys(current)) {
		pod, err := a.run.Kube.Core.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, fmt.Sprintf("%s-%s", process, node.Name), metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("its %s cannot be read: %w", process, err)
		}
		for key, value := range current[process] {
			if pod.Annotations[key] != value {
				return fmt.Errorf("its %s still runs with the previous config", process)
			}
		}
		if !cluster.PodReady(pod) {
			return fmt.Errorf("its %s is not ready", process)
		}
	}
	return nil
}
