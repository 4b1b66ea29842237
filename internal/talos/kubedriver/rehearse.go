package kubedriver

import (
	"context"
	"sync"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/hops/rehearsal"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/nodeops"
)

func (talosDriver) Traits() kubehop.Traits {
	return kubehop.Traits{Rehearses: true, KubeletWithPods: true}
}

func (r *rollout) prepare(ctx context.Context, env plan.Env) error {
	if err := r.pull(ctx, env); err != nil {
		return err
	}
	var specs sync.Map
	err := session.Each(ctx, r.nodes, func(ctx context.Context, node cluster.Node) error {
		return nodeops.Retry(ctx, env, env.Policy.Rollout.Timeouts.Node, node.Name, func(ctx context.Context) error {
			own, err := talosDriver{r.client}.Specs(ctx, env.Observation, node)
			specs.Store(node.Name, own)
			return err
		})
	})
	if err != nil {
		return err
	}
	specOf := func(m kubehop.Move) cluster.Spec {
		own, _ := specs.Load(m.Node.Name)
		return own.(map[cluster.Process]cluster.Spec)[m.Process]
	}
	return r.Rehearse(ctx, env, r.Moves(), kubehop.Props{
		Etcd:      nodeops.ScratchEtcd(env.Observation),
		Operators: func(m kubehop.Move) []string { return specOf(m).ExtraArgs },
		Kubelet:   func(m kubehop.Move) rehearsal.Part { return nodeops.KubeletPart(specOf(m)) },
	})
}
