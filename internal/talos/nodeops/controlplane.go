package nodeops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
)

const (
	// crashes is how many restarts make a crash loop. One or two can come from losing the API for a moment.
	crashes = 3
	// steadyWhenAsked is how long an API server must keep answering. The gates ask it again after every later step.
	steadyWhenAsked = time.Second
	// steadyUnasked is for one that is out of reach. Its pod is Ready from its start, and one that cannot reach its
	// storage exits only after 20 seconds.
	steadyUnasked = 30 * time.Second
	nudgeEvery    = 2 * time.Second
)

// ControlPlane follows one control plane's pods through a change.
//
// All three are watched, whichever was changed: Talos restarts the API server for a new scheduler config, a new kubelet
// restarts them all, and the other two crash while their node's API server is unreachable.
type ControlPlane struct {
	env  plan.Env
	node cluster.Node
	// excused were down before the change.
	excused []cluster.Process
	// reported are those whose status Talos had before the change. It cannot get any from some kubelets.
	reported []cluster.Process
	// restarts are each component's at the last look, and counted are those held against it.
	restarts, counted map[cluster.Process]int32
	// looping are those whose pod has been found in a crash loop. That pod's further crashes do not count against the undo.
	looping []cluster.Process
	// logged are the API server's restarts that do not count, by the folder of each of its pods' logs.
	logged  map[string]int32
	upSince time.Time
	blamed  cluster.Process
	// wasUnreachable is set once the API has failed to answer, and nudged is when a mirror pod was last annotated.
	wasUnreachable bool
	nudged         time.Time
	// answered is when the node's API server last answered, or when the watch began.
	answered time.Time
}

// Blamed is the first component that Up last found wanting. It is empty before any was.
func (c *ControlPlane) Blamed() cluster.Process { return c.blamed }

// WatchControlPlane must come before the change. Of the components that are down now, only those in fixed have to
// come up. On a worker, the watch has nothing to wait for.
func WatchControlPlane(ctx context.Context, env plan.Env, fixed ...cluster.Process) *ControlPlane {
	node := env.Node
	c := &ControlPlane{env: env, node: node, restarts: map[cluster.Process]int32{}, counted: map[cluster.Process]int32{}, answered: time.Now()}
	if !node.ControlPlane {
		return c
	}
	for process, running := range node.Runs {
		if up := running.Ready && (process != cluster.APIServer || node.ServesAPI()); !up && !slices.Contains(fixed, process) {
			c.excused = append(c.excused, process)
		}
	}
	// Without these, every restart counts and the mirror pods decide.
	statuses, _ := talos.Of(env.Machines).StaticPodStatuses(ctx, node)
	for process, status := range statuses {
		c.reported, c.restarts[process] = append(c.reported, process), status.RestartCount
	}
	c.logged = c.loggedRestarts(ctx)
	return c
}

// Up asserts that the pods which Talos has rendered are the ones that run, and that they have been healthy for a moment.
// A crash loop is final.
func (c *ControlPlane) Up(ctx context.Context, specs map[cluster.Process]cluster.Spec) error {
	if !c.node.ControlPlane {
		return nil
	}
	node := c.ask(ctx, specs)
	c.wasUnreachable = c.wasUnreachable || node.API.Problem != "" && len(c.env.Cluster.ControlPlanes()) == 1
	if node.API.Problem != cluster.NoAnswer {
		c.answered = time.Now()
	} else if time.Since(c.answered) >= nudgeEvery && len(c.env.Cluster.ControlPlanes()) > 1 {
		// The kubelet hears of it through another API server, and starts the new one.
		c.nudge(ctx, cluster.APIServer)
	}
	statuses, err := talos.Of(c.env.Machines).StaticPodStatuses(ctx, node)
	if err == nil {
		var wanting cluster.Process
		// A look that the deadline cut short would blame whatever it came to first.
		if wanting, err = c.up(ctx, node, specs, statuses); !wait.Over(ctx) {
			c.blamed = wanting
		}
	}
	if err != nil {
		c.upSince = time.Time{}
		if looping := c.crashLoop(node, statuses); looping != nil {
			return looping
		}
		if node.API.Problem != "" || !node.API.Asked {
			return cmp.Or(c.loggedCrashLoop(ctx), err)
		}
		return err
	}

	if c.upSince.IsZero() {
		c.upSince = time.Now()
	}
	switch steady := time.Since(c.upSince); {
	case node.API.Asked && steady < steadyWhenAsked:
		return errors.New("its kube-apiserver must keep answering")
	case !node.API.Asked && steady < steadyUnasked:
		return fmt.Errorf("its kube-apiserver cannot be asked on the node's address, so its pod must stay ready for %s", steadyUnasked)
	}
	return nil
}

// Stopped asserts that the API server of before the change takes no more requests. Its successor has the given image.
func (c *ControlPlane) Stopped(ctx context.Context, image string) error {
	nodes := []cluster.Node{c.node}
	nodes[0].API = cluster.API{}
	if c.env.Kube.AskAPIServers(ctx, nodes); nodes[0].API.Closed {
		return nil
	}
	return c.mirrored(ctx, cluster.APIServer, cluster.Spec{Image: image})
}

// ask goes by the rendered command line, since the change may have moved the port.
func (c *ControlPlane) ask(ctx context.Context, specs map[cluster.Process]cluster.Spec) cluster.Node {
	nodes := []cluster.Node{c.node}
	nodes[0].Runs = map[cluster.Process]cluster.Running{cluster.APIServer: {Args: specs[cluster.APIServer].Args}}
	c.env.Kube.AskAPIServers(ctx, nodes)
	return nodes[0]
}

func (c *ControlPlane) up(ctx context.Context, node cluster.Node, specs map[cluster.Process]cluster.Spec, statuses map[cluster.Process]corev1.ContainerStatus) (wanting cluster.Process, err error) {
	for _, process := range cluster.ControlPlaneProcesses() {
		spec, rendered := specs[process]
		switch status := statuses[process]; {
		case slices.Contains(c.excused, process) && process == cluster.APIServer:
			// The other two cannot work without it.
			return "", nil
		case slices.Contains(c.excused, process), !rendered && process != cluster.APIServer:
			continue
		case !rendered:
			err = errors.New("Talos has rendered no kube-apiserver for it") //nolint:staticcheck // a name
		case status.State.Waiting != nil:
			err = fmt.Errorf("its %s is in %s", process, status.State.Waiting.Reason)
		case process == cluster.APIServer && node.API.Problem != "":
			err = fmt.Errorf("its %s %s", process, node.API.Problem)
		case slices.Contains(c.reported, process) && !status.Ready:
			err = fmt.Errorf("its %s is not ready", process)
		default:
			err = c.mirrored(ctx, process, spec)
		}
		if err != nil {
			return process, err
		}
	}
	return "", nil
}

// mirrored tells the present pod from an earlier one by its annotations, which count the versions of its config.
// The mirror of an earlier one stays Ready until the kubelet has replaced it.
func (c *ControlPlane) mirrored(ctx context.Context, process cluster.Process, spec cluster.Spec) error {
	pod, err := c.env.Kube.Core.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, kube.MirrorPod(c.node.Name, process), metav1.GetOptions{})
	switch {
	case err != nil:
		c.wasUnreachable = true
		return fmt.Errorf("its %s cannot be read: %w", process, err)
	case pod.Spec.Containers[0].Image != spec.Image:
		c.renewMirrors(ctx)
		return fmt.Errorf("its %s still runs %s", process, pod.Spec.Containers[0].Image)
	case slices.ContainsFunc(slices.Collect(maps.Keys(spec.Annotations)), func(key string) bool { return pod.Annotations[key] != spec.Annotations[key] }):
		c.renewMirrors(ctx)
		return fmt.Errorf("its %s still runs with the previous config", process)
	case !cluster.PodReady(pod):
		return fmt.Errorf("its %s is not ready", process)
	}
	return nil
}

// renewMirrors is for a kubelet that could not replace its mirror pods while the API was unreachable.
func (c *ControlPlane) renewMirrors(ctx context.Context) {
	if c.wasUnreachable {
		c.nudge(ctx, cluster.ControlPlaneProcesses()...)
	}
}

func (c *ControlPlane) nudge(ctx context.Context, processes ...cluster.Process) {
	if time.Since(c.nudged) >= nudgeEvery {
		c.nudged = time.Now()
		c.env.Kube.NudgeKubelet(ctx, c.node.Name, processes)
	}
}

func (c *ControlPlane) crashLoop(node cluster.Node, statuses map[cluster.Process]corev1.ContainerStatus) error {
	serves := node.API.Problem == "" && statuses[cluster.APIServer].Ready
	for _, process := range cluster.ControlPlaneProcesses() {
		status, reported := statuses[process]
		if !reported || slices.Contains(c.excused, process) {
			continue
		}
		switch rise := status.RestartCount - c.restarts[process]; {
		case rise < 0:
			// A new pod counts from zero again.
			c.counted[process], c.looping = 0, slices.DeleteFunc(c.looping, func(p cluster.Process) bool { return p == process })
		case slices.Contains(c.looping, process), process != cluster.APIServer && !serves:
			c.counted[process] = 0
		case process == cluster.APIServer:
			c.counted[process] += rise
		default:
			// A kubelet backs off for longer than lies between two looks. Several restarts at once
			// fell in a gap, such as an outage of the API server, which would explain them.
			c.counted[process] += min(rise, 1)
		}
		c.restarts[process] = status.RestartCount
		if exit := status.LastTerminationState.Terminated; exit != nil && c.counted[process] >= crashes {
			// Whatever undoes the change starts with a clean sheet.
			c.counted[process], c.logged, c.blamed, c.looping = 0, nil, process, append(c.looping, process)
			return wait.Final(fmt.Errorf("its %s has exited %d times, last with code %d", process, status.RestartCount, exit.ExitCode))
		}
	}
	return nil
}

// loggedCrashLoop is for an API server without another beside it. The kubelet then soon stops telling Talos about its pods.
func (c *ControlPlane) loggedCrashLoop(ctx context.Context) error {
	now := c.loggedRestarts(ctx)
	if c.logged == nil || slices.Contains(c.excused, cluster.APIServer) || slices.Contains(c.looping, cluster.APIServer) {
		c.logged = now
	}
	for folder, restarts := range now {
		if restarts-c.logged[folder] >= crashes {
			c.logged, c.blamed, c.looping = now, cluster.APIServer, append(c.looping, cluster.APIServer)
			c.restarts[cluster.APIServer], c.counted[cluster.APIServer] = restarts, 0
			return wait.Final(fmt.Errorf("its %s has exited %d times", cluster.APIServer, restarts))
		}
	}
	return nil
}

// loggedRestarts is nil if the logs cannot be listed.
func (c *ControlPlane) loggedRestarts(ctx context.Context) map[string]int32 {
	logs, err := talos.Of(c.env.Machines).ControlPlaneLogs(ctx, c.node.Address)
	if err != nil {
		return nil
	}
	restarts := map[string]int32{}
	for _, log := range logs {
		if folder := path.Dir(log.Path); log.Process == cluster.APIServer {
			restarts[folder] = max(restarts[folder], log.Restarts)
		}
	}
	return restarts
}
