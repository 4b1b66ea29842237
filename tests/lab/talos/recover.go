package talos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

const (
	etcdVolume   = "ETCD"
	etcdDatabase = constants.EtcdDataPath + "/member/snap/db"
	// joinPause is the three seconds between an empty member's attempts to join, scaled down.
	joinPause = 300 * time.Millisecond
)

// Reset wipes the partitions that it names. Without any, or with STATE, the node is lost for good.
func (b *boot) Reset(_ context.Context, request *machine.ResetRequest) (*machine.ResetResponse, error) {
	var labels []string
	for _, partition := range request.GetSystemPartitionsToWipe() {
		if partition.GetLabel() == etcdVolume && !b.node.machine.EtcdPartition {
			return nil, fmt.Errorf("failed to reset: volume %q is not located", etcdVolume)
		}
		if partition.GetWipe() {
			labels = append(labels, partition.GetLabel())
		}
	}
	b.cluster.Referee.Reset(b.node.Name(), labels)
	actor := b.run("reset", func(s *sequence) {
		if b.platform() == scenario.Container {
			s.shutDown(journal.Shutdown)
		} else {
			s.reset(labels, request.GetReboot())
		}
	})
	return &machine.ResetResponse{Messages: []*machine.Reset{{ActorId: actor}}}, nil
}

func (s *sequence) reset(labels []string, reboot bool) {
	if !s.enter(runtime.MachineStageResetting) {
		return
	}
	n := s.node
	n.record(journal.Entry{Event: journal.Reset, Detail: strings.Join(labels, " ")})
	s.halt()
	ephemeral, lost := slices.Contains(labels, constants.EphemeralPartitionLabel), len(labels) == 0 || slices.Contains(labels, constants.StatePartitionLabel)
	s.locked(func() {
		if n.disk.wiped = lost; ephemeral {
			n.disk.images = imageStore{}
			maps.DeleteFunc(n.files, func(path string, _ *string) bool { return strings.HasPrefix(path, "/var/") })
		}
	})
	if n.ControlPlane() && (slices.Contains(labels, etcdVolume) || ephemeral && !n.machine.EtcdPartition) {
		check(n.EraseEtcd())
	}
	if lost || !reboot {
		n.power.cut()
	}
	n.start(s.supply)
}

// EraseEtcd empties the data folder of a control plane that is off.
func (n *Node) EraseEtcd() error { return n.cluster.Plane.Member(n.Name()).Erase() }

func (b *boot) etcdEmpty() bool {
	return b.node.ControlPlane() && b.cluster.Plane.Member(b.node.Name()).Empty()
}

// joinEtcd reports whether an empty member has joined, and otherwise has the control loop try again.
func (b *boot) joinEtcd() bool {
	if b.cluster.Plane.Join(b.loop, b.cluster.Plane.Member(b.node.Name())) == nil {
		return true
	}
	time.AfterFunc(joinPause, b.wake)
	return false
}

// EtcdRecover only stores the snapshot.
func (b *boot) EtcdRecover(stream grpc.ClientStreamingServer[common.Data, machine.EtcdRecoverResponse]) error {
	if err := b.onlyControlPlane("etcd recover"); err != nil {
		return err
	}
	var snapshot []byte
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		snapshot = append(snapshot, chunk.GetBytes()...)
	}
	if err := os.WriteFile(b.uploaded(), snapshot, 0o600); err != nil {
		return err
	}
	b.node.record(journal.Entry{Event: journal.Upload})
	return stream.SendAndClose(&machine.EtcdRecoverResponse{Messages: []*machine.EtcdRecover{{}}})
}

func (b *boot) uploaded() string { return b.cluster.Plane.Path(b.node.Name() + ".snapshot") }

// Bootstrap can only recover. A failure shows in the service, and not in the answer.
func (b *boot) Bootstrap(_ context.Context, request *machine.BootstrapRequest) (*machine.BootstrapResponse, error) {
	c, name := b.cluster, b.node.Name()
	switch {
	case !b.node.ControlPlane():
		return nil, status.Error(codes.FailedPrecondition, "bootstrap can only be performed on a control plane node")
	case !b.etcdEmpty():
		return nil, status.Error(codes.AlreadyExists, "etcd data directory is not empty")
	case !request.GetRecoverEtcd():
		c.Referee.Object(referee.Wipe, "%s was bootstrapped without a snapshot", name)
	}
	for _, other := range c.controlPlanes() {
		if other.State().Up && !c.Plane.Member(other.Name()).Empty() {
			c.Referee.Object(referee.SplitBrain, "%s was bootstrapped while %s has etcd's data", name, other.Name())
		}
	}
	c.mu.Lock()
	c.etcdMinors, c.etcdStorage, c.etcdDowngrade = map[string]uint64{}, 0, 0
	c.mu.Unlock()
	// The control loop must not start the member on half of its data.
	b.recovering.Lock()
	err := c.Plane.Recover(c.Plane.Member(name), b.uploaded())
	b.recovering.Unlock()
	if err != nil {
		b.locked(func() { b.etcdFailure = "Failed to run pre stage: error recovering from the snapshot: " + err.Error() })
	}
	b.wake()
	b.node.record(journal.Entry{Event: journal.Bootstrap})
	return &machine.BootstrapResponse{Messages: []*machine.Bootstrap{{}}}, nil
}

// ServiceRestart knows only the kubelet, as Talos allows little else.
func (b *boot) ServiceRestart(_ context.Context, request *machine.ServiceRestartRequest) (*machine.ServiceRestartResponse, error) {
	if request.GetId() != "kubelet" {
		return nil, fmt.Errorf("service %q doesn't support restart operation via API", request.GetId())
	}
	b.kubelet.Resync()
	b.node.record(journal.Entry{Event: journal.RestartKubelet})
	return &machine.ServiceRestartResponse{Messages: []*machine.ServiceRestart{{}}}, nil
}
