package kubedriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// The parts of a node that a job upgrades.
const (
	controlPlaneJob = "control plane"
	kubeletJob      = "kubelet"
)

// secondsToEnd is how long an API server that is being replaced gets, for its load balancer and its open requests.
func secondsToEnd(node cluster.Node) string {
	delay, _ := time.ParseDuration(kubeadm.Flag(node.Runs[cluster.APIServer].Args, "shutdown-delay-duration"))
	return fmt.Sprint(int(delay.Seconds()) + 4)
}

// controlPlaneChange has kubeadm upgrade one node's static pods.
type controlPlaneChange struct {
	*rollout
	node cluster.Node
	from version.Version
}

// run runs a job. Only a failure of the job itself is one of the change.
func (r *rollout) run(ctx context.Context, env plan.Env, node cluster.Node, name string, script ssh.Script) error {
	err := r.client.RunJob(ctx, node, name, script, env.Policy.Rollout.Timeouts.Node, env.Awaiting)
	if errors.As(err, new(kubeadm.JobFailed)) {
		return plan.HalfApplied{Err: fmt.Errorf("%s failed on %s:\n%w", name, node.Name, err)}
	}
	return err
}

func (c *controlPlaneChange) apply(ctx context.Context, env plan.Env) error {
	planned := c.hosts[c.node.Name]
	now, err := c.client.Survey(ctx, c.node)
	if err != nil {
		return fmt.Errorf("%s: %w", c.node.Name, err)
	} else if !reflect.DeepEqual(now.Manifests, planned.Manifests) || now.Kubelet.Config != planned.Kubelet.Config {
		return fmt.Errorf("somebody has edited a manifest or the kubelet's config on %s while this hop ran, and hop has left it alone; preview again", c.node.Name)
	}
	believed, err := readConfig(ctx, env.Kube)
	if err != nil {
		return err
	}
	// `upgrade node` takes its version from the ConfigMap, which `upgrade apply` writes.
	verb := "apply"
	if written, _ := version.Parse(believed.KubernetesVersion); written == c.Target && now.Job.Name != kubeadm.JobName(controlPlaneJob, c.Target) {
		verb = "node"
	}
	var ignored []string
	if c.dns.kept != "" {
		ignored = append(ignored, "CoreDNSUnsupportedPlugins", "CoreDNSMigration")
	}
	if now.CgroupV1 && env.Catalog.Kubeadm.At(c.Target.Line()).FailsOnCgroupV1 {
		// The guard has seen failCgroupV1: false, or a waiver.
		ignored = append(ignored, "SystemVerification")
	}
	args := append([]string{c.Target.Tag(), verb, strings.Join(ignored, ","), secondsToEnd(c.node)}, now.Proxies()...)
	var nudging sync.WaitGroup
	defer nudging.Wait()
	during, stop := context.WithCancel(ctx)
	defer stop()
	// kubeadm waits for the kubelet to replace each of the four pods in turn.
	nudging.Go(func() {
		k8swait.UntilWithContext(during, func(ctx context.Context) { env.Kube.NudgeKubelet(ctx, c.node.Name, kubeadm.StaticPods()) }, time.Second)
	})
	return c.run(ctx, env, c.node, kubeadm.JobName(controlPlaneJob, c.Target), kubeadm.Script("control-plane", args...))
}

func (c *controlPlaneChange) verify(ctx context.Context, env plan.Env) error {
	if err := c.await(ctx, env, c.Target, env.Policy.Rollout.Timeouts.Node); err != nil {
		return fmt.Errorf("the control plane on %s did not come up at %s: %w", c.node.Name, c.Target.Tag(), err)
	}
	env.Say("the control plane on %s runs %s", c.node.Name, c.Target.Tag())
	return nil
}

func (c *controlPlaneChange) await(ctx context.Context, env plan.Env, at version.Version, timeout time.Duration) error {
	return wait.For(ctx, timeout, func(why string) { env.Awaiting(c.node.Name + ": " + why) }, func(ctx context.Context) error {
		now, err := kubeadm.Seen(ctx, env.Session, c.node)
		for _, process := range cluster.ControlPlaneProcesses() {
			if err == nil && now.Runs[process].Version != at {
				err = fmt.Errorf("%s does not run %s yet", process, at.Tag())
			}
		}
		return cmp.Or(err, podsUp(now))
	})
}

func podsUp(node cluster.Node) error {
	for _, process := range cluster.ControlPlaneProcesses() {
		if node.ControlPlane && !node.Runs[process].Ready {
			return fmt.Errorf("%s is not ready", process)
		}
	}
	if node.API.Problem != "" {
		return errors.New("its API server " + node.API.Problem)
	}
	return nil
}

// cannotUndo lets a minor go back only where kubeadm itself has put the old API server back.
func (c *controlPlaneChange) cannotUndo(ctx context.Context, _ plan.Env) string {
	now, err := c.client.Survey(ctx, c.node)
	switch {
	case err != nil:
		return err.Error()
	case c.from.IsZero():
		return "no earlier version is known"
	case (&host{Host: now}).versionOf(cluster.APIServer).Line() != c.from.Line():
		return fmt.Sprintf("its API server has run %s, and may have stored data that %s cannot read", c.Target.Tag(), c.from.Line())
	}
	return ""
}

func (c *controlPlaneChange) undo(ctx context.Context, env plan.Env) (string, error) {
	if _, err := c.client.Change(ctx, c.node, kubeadm.Script("undo-control-plane", c.Target.Tag()), nil); err != nil {
		return "", err
	}
	return "it runs " + c.from.Tag() + " again", c.await(ctx, env, c.from, undoTimeout(env))
}
