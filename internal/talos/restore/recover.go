package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
)

// secretsRead is enough to meet one that the machine config's keys cannot decrypt.
const secretsRead = 100

// found gives the snapshot to one control plane, and never to a second.
func (r *rollout) found(ctx context.Context, env plan.Env) error {
	r.bootstrapNode = cmp.Or(r.bootstrapNode, r.controlPlanes[0].Address)
	if err := env.Note(ctx, bootstrapNote, r.bootstrapNode); err != nil {
		return err
	}
	bootstrapNode, _ := env.Cluster.Node(r.bootstrapNode)
	return await(ctx, env, func(ctx context.Context) error {
		service, err := talos.Of(env.Machines).EtcdService(ctx, r.bootstrapNode)
		if err == nil && !service.HasData {
			// Talos turns both calls down until its clock and its container runtime are ready.
			if err = talos.Of(env.Machines).RecoverEtcd(ctx, r.bootstrapNode, r.Backup.Snapshot); err == nil {
				env.Say("%s has the snapshot", bootstrapNode.Name)
			}
		}
		if err != nil {
			return fmt.Errorf("giving %s the snapshot: %w", bootstrapNode.Name, err)
		}
		return nil
	})
}

func (r *rollout) awaitMembers(ctx context.Context, env plan.Env) error {
	err := await(ctx, env, func(ctx context.Context) error {
		etcd := env.Etcd.Status(ctx, env.Cluster.ControlPlanes())
		for _, t := range r.controlPlanes {
			if member, joined := etcd.On(t.Name); joined && member.Votes() {
				continue
			}
			if service, _ := talos.Of(env.Machines).EtcdService(ctx, t.Address); service.Failure != "" {
				// What a failed start leaves behind is cleared only by another wipe.
				return wait.Final(errors.Join(fmt.Errorf("etcd failed on %s: %s", t.Name, service.Failure), env.Note(ctx, bootstrapNote, "")))
			}
			return fmt.Errorf("%s is no voting member of etcd yet; `talosctl -n %s logs etcd` shows why", t.Name, t.Address)
		}
		return nil
	})
	if err == nil {
		env.Say("etcd is healthy on %s", names(r.controlPlanes))
	}
	return err
}

// awaitSecrets is the first to need the Kubernetes API.
func (r *rollout) awaitSecrets(ctx context.Context, env plan.Env) error {
	err := await(ctx, env, func(ctx context.Context) error {
		if err := env.ConnectKube(ctx); err != nil {
			return err
		}
		if id, err := env.Kube.ID(ctx); err != nil {
			return err
		} else if id != env.Cluster.ID {
			return wait.Final(errors.Join(fmt.Errorf("it serves cluster %s, and not the backup's", id), env.Note(ctx, bootstrapNote, "")))
		}
		secrets, err := env.Kube.Core.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: secretsRead})
		if err == nil && len(secrets.Items) == 0 {
			err = errors.New("it has no Secret")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("etcd runs, but no Secret can be read: %w", err)
	}
	env.Say("Kubernetes answers, and its Secrets can be read")
	return nil
}

// restartKubelets is needed because Talos leaves etcd's revision as the snapshot has it. A watch from before waits for a
// later one, and misses all changes until then.
func (r *rollout) restartKubelets(ctx context.Context, env plan.Env) error {
	for _, t := range r.workers {
		if t.needsReboot() && !t.Talos.InContainer() {
			continue
		}
		if err := retry(ctx, env, t, func(ctx context.Context) error { return talos.Of(env.Machines).RestartKubelet(ctx, t.Address) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollout) awaitNodes(ctx context.Context, env plan.Env) error {
	return await(ctx, env, func(ctx context.Context) error {
		for _, t := range r.all() {
			if err := r.ready(ctx, env, t); err != nil {
				return err
			}
		}
		return nil
	})
}

// ready does not take the Node's word alone, which may be the snapshot's.
func (r *rollout) ready(ctx context.Context, env plan.Env, t *target) error {
	if err := t.read(ctx, env); err != nil {
		return err
	}
	object, nodeErr := env.Kube.Core.CoreV1().Nodes().Get(ctx, t.Name, metav1.GetOptions{})
	heartbeat, leaseErr := env.Kube.Core.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, t.Name, metav1.GetOptions{})
	if err := cmp.Or(nodeErr, leaseErr); err != nil {
		return fmt.Errorf("the Node of %s: %w", t.Name, err)
	}
	switch revision, _ := strconv.ParseInt(heartbeat.ResourceVersion, 10, 64); {
	case !t.runsWanted():
		return fmt.Errorf("%s does not run the backup's config yet", t.Name)
	case t.Unready != "":
		return fmt.Errorf("%s: %s", t.Name, t.Unready)
	case revision <= r.Backup.Etcd.Revision || object.Status.NodeInfo.BootID != t.BootID || !(cluster.Node{Object: *object}).Ready():
		return fmt.Errorf("the kubelet of %s has not reported Ready since the restore", t.Name)
	}
	return nil
}
