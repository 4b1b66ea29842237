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
)

// secretsRead is enough to meet one that the machine config's keys cannot decrypt.
const secretsRead = 100

// bootstrap gives the snapshot to one control plane, and never to a second.
func (r *rollout) bootstrap(ctx context.Context, env plan.Env) error {
	api, t := apiOf(env.Observation), r.bootstrapNode
	if err := env.Note(ctx, bootstrapNote, t.Address); err != nil {
		return err
	}
	sent := false
	return await(ctx, env, func(ctx context.Context) error {
		service, err := api.EtcdService(ctx, t.Address)
		switch {
		case err == nil && service.HasData && !sent:
			return wait.Final(errors.Join(fmt.Errorf("%s has joined an etcd before it was given the snapshot", t.Name), env.Note(ctx, bootstrapNote, "")))
		case err == nil && !service.HasData:
			// Talos turns both calls down until its clock and its container runtime are ready.
			sent, err = true, api.RecoverEtcd(ctx, t.Address, r.snapshot.Send)
		}
		if err != nil {
			return fmt.Errorf("giving %s the snapshot: %w", t.Name, err)
		}
		env.Say("%s has the snapshot", t.Name)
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
			if service, _ := apiOf(env.Observation).EtcdService(ctx, t.Address); service.Failure != "" {
				// What a failed start leaves behind is cleared only by emptying the node again.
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
		if err := env.Reconnect(ctx); err != nil {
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

// restartKubelets is for a worker that has joined since the backup: a kubelet registers its Node only when it starts.
func (r *rollout) restartKubelets(ctx context.Context, env plan.Env) error {
	for _, t := range r.workers {
		if t.needsReboot() && !t.Talos.InContainer() {
			continue
		}
		if err := t.retry(ctx, env, func(ctx context.Context) error { return apiOf(env.Observation).RestartKubelet(ctx, t.Address) }); err != nil {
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
	if err := t.readUp(ctx, env); err != nil {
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
