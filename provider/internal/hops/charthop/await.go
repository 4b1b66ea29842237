package charthop

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/client/kube"
	"github.com/hop-cluster/hop/provider/internal/rules/diff"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

const (
	// crashLimit is how many more restarts of an agent end the wait, after some three minutes: its node has no
	// working network for new pods meanwhile.
	crashLimit = 5
	// schedulerPatience outlasts the scheduler's longest back-off, after which a pod that still waits has no node.
	schedulerPatience = 30 * time.Second
)

// sick lists the workloads that are not ready now, and that the hop is therefore not judged by. Cilium's agent and
// operator always count, and so does everything where nothing else would, or where the hop is meant as the cure.
func (p *plan) sick(ctx context.Context, run *upgrade.Run) ([]diff.ID, error) {
	var sick []diff.ID
	all := p.workloads(p.trial.Live)
	for _, id := range all {
		if p.wayBack || !p.upgrades() || p.isCilium() && (id == p.agentID() || id == p.operatorID()) {
			continue
		}
		rollout, err := run.Kube.Rollout(ctx, id)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err == nil && rollout.Unfinished(run.Cluster.Down()) != nil {
			sick = append(sick, id)
		}
	}
	if len(sick) == len(all) {
		return nil, nil
	}
	return sick, nil
}

// watch follows the rollouts of a release.
type watch struct {
	*plan
	run *upgrade.Run
	// restartsAtFirst is each agent's count when it was first seen.
	restartsAtFirst map[types.UID]int
	deadlockedSince time.Time
}

// await waits until every workload is updated and ready. The timeout starts again whenever one more pod is through,
// so that it suits a cluster of any size.
func (p *plan) await(ctx context.Context, run *upgrade.Run, workloads []diff.ID, timeout time.Duration) error {
	w := &watch{plan: p, run: run, restartsAtFirst: map[types.UID]int{}}
	return wait.WhileAdvancing(ctx, timeout, run.Awaiting, func(ctx context.Context) (int, error) { return w.look(ctx, workloads) })
}

// look says what is still awaited, and counts the pods that are certainly both updated and ready.
func (w *watch) look(ctx context.Context, workloads []diff.ID) (through int, awaited error) {
	for _, id := range workloads {
		rollout, err := w.run.Kube.Rollout(ctx, id)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", id, err)
		}
		if w.isCilium() {
			if err := w.tendCilium(ctx, rollout); err != nil {
				return 0, err
			}
		}
		if rollout.Observed {
			through += max(rollout.Updated-max(rollout.Desired-rollout.Available, 0), 0)
		}
		if awaited == nil {
			awaited = rollout.Unfinished(w.run.Cluster.Down())
		}
	}
	return through, awaited
}

func (w *watch) tendCilium(ctx context.Context, rollout kube.Rollout) error {
	switch rollout.ID {
	case w.agentID():
		return w.agentsLive(rollout)
	case w.operatorID():
		return w.freeOperator(ctx, rollout)
	}
	return nil
}

func (w *watch) agentsLive(agents kube.Rollout) error {
	if agents.Observed && agents.Desired == 0 {
		return errors.New(agents.ID.String() + ": no node is to run an agent")
	}
	for _, pod := range agents.Pods {
		container, restarts := kube.Crashing(pod)
		if _, seen := w.restartsAtFirst[pod.UID]; !seen && container != "" {
			w.restartsAtFirst[pod.UID] = restarts
		}
		if container != "" && restarts-w.restartsAtFirst[pod.UID] >= crashLimit {
			return wait.Final(fmt.Errorf("the agent on %s keeps crashing: container %s of pod %s was restarted %d times", pod.Spec.NodeName, container, pod.Name, restarts))
		}
	}
	return nil
}

// freeOperator stops the old operator when the new one has no node but the old one's. Pods keep their network without it.
func (w *watch) freeOperator(ctx context.Context, operator kube.Rollout) error {
	held, deadlocked := operator.Deadlocked()
	if !deadlocked {
		w.deadlockedSince = time.Time{}
		return nil
	}
	if w.deadlockedSince.IsZero() {
		w.deadlockedSince = time.Now()
	}
	if held < len(w.run.Cluster.Nodes)+len(w.run.Cluster.Foreign) && time.Since(w.deadlockedSince) < schedulerPatience {
		return nil
	}
	if err := w.run.Confirm(ctx); err != nil {
		return wait.Final(err)
	}
	retired, err := w.run.Kube.RetireOldPods(ctx, operator.ID)
	if retired {
		w.run.Say("Stopped the old %s, as the new one has no other node to start on", operatorName)
	}
	return err
}
