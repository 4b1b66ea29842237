package realkubeadm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

const askTimeout = 10 * time.Second

// await asks until the answer is nil.
func (n *Node) await(ctx context.Context, question func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		err := question(asking)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w\nIts log ends:\n%s", n.Name, errors.Join(last, err), n.LogTail())
	}
	return nil
}

// LogTail is the end of the node's journal, or of its console if the node does not run.
func (n *Node) LogTail() string {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	journal, err := n.Run(ctx, "journalctl --no-pager --lines 30 | cut -c -300")
	if err != nil {
		return string(n.ConsoleTail())
	}
	return journal
}

// BootID is new after each boot. It fails while the node is down.
func (n *Node) BootID(ctx context.Context) (string, error) {
	// The host's ID shows until the node's first process has covered it and become systemd.
	id, err := n.Run(ctx, "test -S /run/systemd/private; cat /proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(id), err
}

// Reboot has systemd shut the node down, and waits until it is ready again.
func (n *Node) Reboot(ctx context.Context) error {
	before, err := n.BootID(ctx)
	if err != nil {
		return err
	}
	if _, err := n.Run(ctx, "systemctl --no-block start reboot.target"); err != nil {
		return err
	}
	return n.await(ctx, func(ctx context.Context) error {
		if now, err := n.BootID(ctx); err != nil || now == before {
			return errors.Join(errors.New("it has not booted again"), err)
		}
		return n.ready(ctx)
	})
}

// WaitReady waits until the Node is Ready in the present boot, and a control plane's static pods are too.
func (n *Node) WaitReady(ctx context.Context) error { return n.await(ctx, n.ready) }

func (c *Cluster) waitReady(ctx context.Context) error {
	return onEach(ctx, c.nodes, (*Node).WaitReady)
}

func (n *Node) ready(ctx context.Context) error {
	bootID, err := n.BootID(ctx)
	if err != nil {
		return err
	}
	core := n.cluster.kube.CoreV1()
	node, err := core.Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !kubelet.NodeReady(node) || node.Status.NodeInfo.BootID != bootID {
		return errors.New("its Node is not Ready since it booted")
	}
	if !n.ControlPlane {
		return nil
	}
	components := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	if !n.cluster.kubespray() {
		components = append(components, "etcd")
	}
	for _, component := range components {
		name := component + "-" + n.Name
		if mirror, err := core.Pods(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{}); err != nil || !kubelet.PodReady(mirror) {
			return fmt.Errorf("%s is not ready", name)
		}
	}
	return nil
}
