// Package driver is all that the engine asks of a distribution.
//
// A kind of hop may ask for more. It then declares an interface of its own, which the same Machines implements.
package driver

import (
	"context"
	"errors"
	"io"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Open reaches a cluster's machines. The driver must call fence before each change, and give up on its error.
type Open func(ctx context.Context, userAgent string, fence func(context.Context) error) (Machines, Etcd, error)

// Machines reaches the nodes without the Kubernetes API. It is safe for concurrent use.
type Machines interface {
	kube.Distribution
	// Name is the distribution's, for messages.
	Name() string
	ClusterName(context.Context) (string, error)
	// Kubeconfig issues an administrator's.
	Kubeconfig(context.Context) ([]byte, error)
	// Endpoints are hosts whose API server can stand in for the configured one.
	Endpoints() []string
	// Known lists where nodes may be. A node may be listed several times, and an entry without a name may be no node.
	Known(context.Context) []cluster.Node

	Read(context.Context, cluster.Node) (cluster.Machine, error)
	// Inspect corrects and fills in what follows from the config that Read gave: ControlPlane, EtcdPinned and Unrendered.
	Inspect(context.Context, *cluster.Node)
	ReadFile(ctx context.Context, address, path string) ([]byte, error)
	// Logs gives those that can be read, by file name.
	Logs(context.Context, cluster.Node) map[string][]byte
	// StuckIn names the task in which a node's boot or shutdown hangs, or is empty.
	StuckIn(context.Context, cluster.Node) string
	// Leftovers names what an unfinished hop has left on a node, and how to remove it.
	Leftovers(cluster.Progress, cluster.Node) []string

	Close()
}

// Etcd reaches the cluster's etcd. It is safe for concurrent use.
type Etcd interface {
	Status(ctx context.Context, controlPlanes []cluster.Node) cluster.Etcd
	// MemberProblem says why a control plane's member is in no quorum, or is empty. It works without a quorum.
	MemberProblem(context.Context, cluster.Node) string
	// Snapshot streams a member's database, which ends in its SHA-256.
	Snapshot(context.Context, cluster.Member, io.Writer) error
	Defragment(context.Context, cluster.Member) error
	// MoveLeader has the leader hand over to any other member.
	MoveLeader(context.Context, cluster.Member) error
}

// Unanswered is a change that was sent and got no answer. It may or may not have happened.
type Unanswered struct{ Err error }

func (u Unanswered) Error() string { return u.Err.Error() }

func (u Unanswered) Unwrap() error { return u.Err }

// ReadOnly is the error of Kubeconfig where the credentials only let hop look. Read then leaves out what they cannot see.
type ReadOnly struct {
	// Unread names that, and the role which it needs.
	Unread string
	// NoMachines says that hop has a kubeconfig alone. It then judges hops by what the Kubernetes API tells.
	NoMachines bool
}

func (r ReadOnly) Error() string { return "the credentials cannot read " + r.Unread }

// ErrNoIssuer is the error of Kubeconfig where the distribution goes by the operator's kubeconfig alone.
var ErrNoIssuer = errors.New("the distribution issues no kubeconfig")

// Saver is a Machines whose nodes have files for the backup, in place of a machine config.
type Saver interface {
	// Saves gives them by relative path.
	Saves(context.Context, *cluster.Cluster) (map[string][]byte, error)
}

// Detached is a Machines whose changes go on when hop ends, and restart etcd and the API meanwhile.
type Detached interface {
	// Busy names a change that still runs on a host. It is nil if there is none, or no host answers.
	Busy(context.Context) error
}

// Rebooter is a Machines that can reboot a node as it is.
type Rebooter interface {
	// NextBoot says what would keep a reboot from bringing the same node back, in working order.
	NextBoot(context.Context, cluster.Node) ([]guard.Finding, error)
	Restart(context.Context, cluster.Node, policy.RebootMode) error
}
