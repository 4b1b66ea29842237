package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// rebootGrace is how long a node may go on running as if nothing had been asked of it.
	rebootGrace = 30 * time.Second
	// nodeCheckGrace lets a ready node's checks meet a dropped connection without failing the node.
	nodeCheckGrace = 5 * time.Second
)

// rejoined asserts that a node is a full member again, in this boot. It fills in the name that it now has.
func (r *run) rejoined(ctx context.Context, node *cluster.Node) error {
	switch {
	case node.Unready != "":
		return errors.New(node.Unready)
	case node.FallbackArmed:
		return errors.New("it has not cleared its upgrade marker, so it could still fall back")
	}
	if node.ControlPlane && !r.Cluster.Etcd.External {
		etcd := r.Etcd.Status(ctx, []cluster.Node{*node})
		if etcd.Unreadable != "" {
			return fmt.Errorf("it is not back in etcd (%s)", etcd.Unreadable)
		}
		if member, _ := etcd.On(node.Name); member.ID == 0 || !member.Votes() {
			return fmt.Errorf("it is not a voting member of etcd again (%s)", member.Problem)
		}
	}
	object, err := r.Kube.Core.CoreV1().Nodes().Get(ctx, node.Nodename, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("its Node cannot be read: %w", err)
	}
	// A quick reboot can leave the Node Ready from before.
	seen := cluster.Node{Object: *object}
	if !seen.Ready() || object.Status.NodeInfo.BootID != node.BootID {
		return errors.New("its kubelet has not reported Ready since the reboot")
	}
	node.Name, node.Object = node.Nodename, *object
	return nil
}
