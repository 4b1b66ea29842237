package charthop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

const (
	// schedulerTimeout outlasts the scheduler's longest back-off, after which a pod that still waits has no node.
	schedulerTimeout = 30 * time.Second
)

// unreadyBefore lists the workloads that are not ready now, and that the hop is therefore not judged by. Cilium's agent and
// operator always count, and so does everything where nothing else would, or where the hop is meant as the cure.
func (p *rollout) unreadyBefore(ctx context.Context, env plan.Env) ([]diff.ID, error) {
	var sick []diff.ID
	all := p.workloads(p.trial.Live)
	for _, id := range all {
		if p.rollback || !p.upgrades() || p.isCilium() && (id == p.agentID() || id == p.operatorID()) {
			continue
		}
		rollout, err := env.Kube.Rollout(ctx, id)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err == nil && rollout.Unfinished(env.Cluster.Down()) != nil {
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
	*rollout
	env             plan.Env
	crashes         kube.Crashes
	deadlockedSince time.Time
}

// await waits until every workload is updated and ready. The timeout starts again whenever one more pod is through,
// so that it suits a cluster of any size.
func (p *rollout) await(ctx context.Context, env plan.Env, workloads []diff.ID, timeout time.Duration) error {
	w := &watch{rollout: p, env: env, crashes: kube.Crashes{}}
	return wait.WhileAdvancing(ctx, timeout, env.Awaiting, func(ctx context.Context) (int, error) { return w.poll(ctx, workloads) })
}

// poll says what is still awaited, and counts the pods that are certainly both updated and ready.
func (w *watch) poll(ctx context.Context, workloads []diff.ID) (through int, awaited error) {
	for _, id := range workloads {
		rollout, err := w.env.Kube.Rollout(ctx, id)
		if w.ByOwner && apierrors.IsNotFound(err) {
			// The owner has yet to make it, and will say so, or else values that hop does not see turn it off.
			continue
		} else if err != nil {
			return 0, fmt.Errorf("%s: %w", id, err)
		}
		if w.isCilium() {
			if err := w.unblockCilium(ctx, rollout); err != nil {
				return 0, err
			}
		}
		if rollout.Observed {
			through += max(rollout.Updated-max(rollout.Desired-rollout.Available, 0), 0)
		}
		unfinished := rollout.Unfinished(w.env.Cluster.Down())
		if err := w.crashes.Loop(rollout, kube.LenientCrashLimit); err != nil && unfinished != nil {
			return 0, err
		}
		awaited = cmp.Or(awaited, unfinished)
	}
	return through, awaited
}

func (w *watch) unblockCilium(ctx context.Context, rollout kube.Rollout) error {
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
	// A node whose agent is down has no network for new pods.
	return w.crashes.Loop(agents, kube.CrashLimit)
}

// freeOperator stops the old operator when the new one has no node but the old one's. Pods keep their network without it.
func (w *watch) freeOperator(ctx context.Context, operator kube.Rollout) error {
	held, deadlocked := operator.Deadlocked()
	if !deadlocked || w.ByOwner {
		w.deadlockedSince = time.Time{}
		return nil
	}
	if w.deadlockedSince.IsZero() {
		w.deadlockedSince = time.Now()
	}
	if held < len(w.env.Cluster.Nodes)+len(w.env.Cluster.Foreign) && time.Since(w.deadlockedSince) < schedulerTimeout {
		return nil
	}
	retired, err := w.env.Kube.RetireOldPods(ctx, operator.ID)
	if retired {
		w.env.Say("Stopped the old %s, as the new one has no other node to start on", operatorName)
	}
	return err
}
