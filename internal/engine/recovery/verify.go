package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// secretsRead is enough to meet one that the machine config's keys cannot decrypt.
const secretsRead = 100

// AwaitSecrets is the first to need the Kubernetes API.
func AwaitSecrets(ctx context.Context, env plan.Env) error {
	err := wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
		if err := env.Reconnect(ctx); err != nil {
			return err
		}
		if id, err := env.Kube.ID(ctx); err != nil {
			return err
		} else if id != env.Cluster.ID {
			return wait.Final(errors.Join(fmt.Errorf("it serves cluster %s, and not the backup's", id), env.Note(ctx, GivenNote, "")))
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

// Reported fails until a node's kubelet has said Ready to the restored etcd. The Node's word alone may be the snapshot's.
func Reported(ctx context.Context, env plan.Env, from *backup.Backup, node cluster.Node) error {
	object, nodeErr := env.Kube.Core.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	heartbeat, leaseErr := env.Kube.Core.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node.Name, metav1.GetOptions{})
	if err := cmp.Or(nodeErr, leaseErr); err != nil {
		return fmt.Errorf("the Node of %s: %w", node.Name, err)
	}
	switch revision, _ := strconv.ParseInt(heartbeat.ResourceVersion, 10, 64); {
	case node.Unready != "":
		return fmt.Errorf("%s: %s", node.Name, node.Unready)
	case revision <= from.Etcd.Revision || object.Status.NodeInfo.BootID != node.BootID || !(cluster.Node{Object: *object}).Ready():
		return fmt.Errorf("the kubelet of %s has not reported Ready since the restore", node.Name)
	}
	return nil
}
