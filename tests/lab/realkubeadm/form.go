package realkubeadm

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const adminConf = "/etc/kubernetes/admin.conf"

// form makes a cluster of the nodes with kubeadm.
func (c *Cluster) form(ctx context.Context) error {
	if err := c.initFirst(ctx); err != nil {
		return err
	}
	workers := make(chan error)
	go func() { workers <- onEach(ctx, c.nodes[c.scenario.ControlPlanes:], (*Node).join) }()
	var err error
	// etcd takes one new member at a time.
	for _, n := range c.controlPlanes()[1:] {
		if err == nil {
			err = n.join(ctx)
		}
	}
	return errors.Join(err, <-workers)
}

func (c *Cluster) initFirst(ctx context.Context) (err error) {
	first := c.nodes[0]
	if err := first.runWith(ctx, "init.yaml", "kubeadm init --upload-certs --config"); err != nil {
		return err
	}
	manifests := []string{"corefile.yaml"}
	if c.kubespray() {
		manifests = append(manifests, "coredns.yaml")
	}
	for _, manifest := range manifests {
		if err := first.runWith(ctx, manifest, "kubectl --kubeconfig "+adminConf+" apply --server-side --force-conflicts --validate=false --filename"); err != nil {
			return err
		}
	}
	if c.Kubeconfig, err = os.ReadFile(first.Path(adminConf)); err != nil {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(c.Kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	c.kube, err = kubernetes.NewForConfig(config)
	return err
}

func (n *Node) join(ctx context.Context) error {
	return n.runWith(ctx, "join.yaml", "kubeadm join --config")
}

// runWith runs a command whose last argument is a file of the folder "setup".
func (n *Node) runWith(ctx context.Context, file, command string) error {
	content, err := n.render("setup/" + file)
	if err != nil {
		return err
	}
	path := "/root/" + file
	if err := os.WriteFile(n.Path(path), content, 0o600); err != nil {
		return err
	}
	if _, err := n.Run(ctx, command+" "+path); err != nil {
		return fmt.Errorf("%w\nThe node's log ends:\n%s", err, n.LogTail())
	}
	return nil
}
