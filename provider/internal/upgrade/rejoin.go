package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/provider/internal/base/wait"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
)

const (
	stageRunning = "running"
	// rebootGrace is how long a node may go on running as if nothing had been asked of it.
	rebootGrace = 30 * time.Second
	// nodeCheckGrace lets a ready node's checks meet a dropped connection without failing the node.
	nodeCheckGrace = 5 * time.Second
)

// brokenNode is the failure of a node itself, as opposed to that of a workload or of hop.
type brokenNode struct {
	error
	// booted is true when it answers and runs the change, so that a rollback would undo exactly that.
	booted bool
}

func (b brokenNode) Unwrap() error { return b.error }

// awaitReturn waits until a node has booted anew, runs what verify (which may be nil) wants, and is well.
// It returns the node as it was last seen.
func (r *Run) awaitReturn(ctx context.Context, before cluster.Node, verify func(cluster.Machine) error) (cluster.Node, error) {
	node, asked, booted := before, time.Now(), false
	timeout := r.Policy.Rollout.Timeouts.Node
	err := wait.For(ctx, timeout, func(why string) { r.Awaiting(before.Name + " to come back; " + why) }, func(ctx context.Context) error {
		machine, err := r.Talos.Machine(ctx, before.Address)
		if err != nil {
			booted = booted && ctx.Err() != nil
			return fmt.Errorf("it does not answer (%w)", err)
		}
		node.Machine = machine
		if machine.BootID == before.BootID {
			if machine.Stage == stageRunning && time.Since(asked) > rebootGrace {
				return wait.Final(errors.New("it never began to reboot"))
			}
			return errors.New("it has not gone down yet")
		}
		if verify != nil {
			// A staged upgrade boots the old version once more, to install, so only a running node has the last word.
			if err := verify(machine); err != nil && machine.Stage == stageRunning {
				return wait.Final(err)
			} else if err != nil {
				return errors.New(machine.Unready)
			}
		}
		booted = true
		return r.rejoined(ctx, &node)
	})
	if timedOut := new(wait.Timeout); errors.As(err, &timedOut) {
		return node, brokenNode{fmt.Errorf("%s did not come back well within %s (rollout.timeouts.node): %w", before.Name, timeout, timedOut.Last), booted}
	} else if err != nil {
		return node, fmt.Errorf("%s: %w", before.Name, err)
	}

	err = wait.For(ctx, nodeCheckGrace, r.Awaiting, func(ctx context.Context) error {
		return r.gates(r.Awaiting).NodeChecks(ctx, node, r.judged.baseline)
	})
	if timedOut := new(wait.Timeout); errors.As(err, &timedOut) {
		return node, brokenNode{fmt.Errorf("%s came back on Talos %s, but %s", before.Name, node.Talos.Tag(), strings.TrimSuffix(timedOut.Last.Error(), ".")), true}
	}
	return node, err
}

// rejoined asserts that a node is a full member again, in this boot. It fills in the name that it now has.
func (r *Run) rejoined(ctx context.Context, node *cluster.Node) error {
	switch {
	case node.Unready != "":
		return errors.New(node.Unready)
	case node.FallbackArmed:
		return errors.New("it has not cleared its upgrade marker, so it could still fall back")
	}
	if node.ControlPlane {
		etcd := r.Talos.Etcd(ctx, []cluster.Node{*node})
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
