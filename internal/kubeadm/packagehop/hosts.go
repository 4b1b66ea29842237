package packagehop

import (
	"context"
	"io"
	"time"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Hosts is what a package hop needs of the driver. kubeadm.Client describes each method.
type Hosts interface {
	driver.Rebooter
	Ask(context.Context, cluster.Node, ssh.Script) (kubeadm.Fields, error)
	AskSlowly(context.Context, cluster.Node, ssh.Script) (kubeadm.Fields, error)
	Change(ctx context.Context, node cluster.Node, script ssh.Script, input io.Reader) (kubeadm.Fields, error)
	RunJob(ctx context.Context, node cluster.Node, name string, script ssh.Script, patience time.Duration, awaiting func(string)) error
}

var _ Hosts = (*kubeadm.Client)(nil)
