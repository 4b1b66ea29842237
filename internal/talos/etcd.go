package talos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

const (
	// etcdTimeout bounds a question to a member. One that takes longer is not fit to carry a quorum.
	etcdTimeout       = 8 * time.Second
	defragmentTimeout = 10 * time.Minute
	snapshotTimeout   = 2 * time.Hour
	// snapshotSilence is how long a snapshot may send nothing before it counts as stalled.
	snapshotSilence = 30 * time.Second
)

type memberStatus struct {
	node cluster.Node
	*machineapi.EtcdMemberStatus
	err error
}

// Etcd asks each control plane about its own member, and one of them for the member list and the alarms.
func (c *Client) Etcd(ctx context.Context, controlPlanes []cluster.Node) cluster.Etcd {
	statuses := make([]memberStatus, len(controlPlanes))
	var asking sync.WaitGroup
	for i, node := range controlPlanes {
		asking.Go(func() { statuses[i] = c.memberStatus(ctx, node) })
	}
	asking.Wait()

	etcd := cluster.Etcd{Unreadable: "there is no control plane"}
	for _, status := range statuses {
		err := status.err
		if err == nil {
			if etcd, err = c.membership(ctx, status.node.Address, statuses); err == nil {
				break
			}
		}
		etcd = cluster.Etcd{Unreadable: fmt.Sprintf("%s: %v", status.node.Name, err)}
	}
	etcd.Commands = cluster.EtcdCommands{
		Status: "talosctl service etcd", Members: "talosctl etcd members", RemoveMember: "talosctl etcd remove-member", DisarmAlarms: "talosctl etcd alarm disarm",
	}
	return etcd
}

func (c *Client) memberStatus(ctx context.Context, node cluster.Node) memberStatus {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	status := memberStatus{node: node}
	status.err = c.read(ctx, node.Address, func(ctx context.Context, api *client.Client) error {
		reply, err := api.EtcdStatus(ctx)
		if err != nil {
			return err
		}
		message, err := only(reply.GetMessages())
		status.EtcdMemberStatus = message.GetMemberStatus()
		return err
	})
	return status
}

func (c *Client) membership(ctx context.Context, node string, statuses []memberStatus) (etcd cluster.Etcd, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		etcd = cluster.Etcd{}
		list, err := api.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{QueryLocal: true})
		if err != nil {
			return err
		}
		alarms, err := api.EtcdAlarmList(ctx)
		if err != nil {
			return err
		}
		names := map[uint64]string{}
		for _, message := range list.GetMessages() {
			for _, listed := range message.GetMembers() {
				etcd.Members = append(etcd.Members, member(listed, statuses))
				names[listed.GetId()] = listed.GetHostname()
			}
		}
		for _, message := range alarms.GetMessages() {
			for _, alarm := range message.GetMemberAlarms() {
				if alarm.GetAlarm() != machineapi.EtcdMemberAlarm_NONE {
					etcd.Alarms = append(etcd.Alarms, cluster.Alarm{Member: names[alarm.GetMemberId()], Kind: alarm.GetAlarm().String()})
				}
			}
		}
		return nil
	})
	slices.SortFunc(etcd.Members, func(a, b cluster.Member) int { return cmp.Compare(a.Hostname, b.Hostname) })
	return etcd, err
}

func member(listed *machineapi.EtcdMember, statuses []memberStatus) cluster.Member {
	m := cluster.Member{ID: listed.GetId(), Hostname: listed.GetHostname(), Learner: listed.GetIsLearner()}
	i := slices.IndexFunc(statuses, func(s memberStatus) bool {
		if s.err == nil {
			return s.GetMemberId() == m.ID
		}
		return belongsTo(listed, s.node)
	})
	if i < 0 {
		m.Problem = "no control plane runs it"
		return m
	}
	status := statuses[i]
	m.Node, m.Address = status.node.Name, status.node.Address
	switch {
	case status.err != nil:
		m.Problem = status.err.Error()
		return m
	case len(status.GetErrors()) > 0:
		m.Problem = strings.Join(status.GetErrors(), "; ")
	case status.GetLeader() == 0:
		m.Problem = "it sees no leader"
	}
	m.Leader = status.GetLeader() == m.ID
	// Talos puts the server's version in the field for the protocol's.
	m.Version, _ = version.Parse(status.GetProtocolVersion())
	storage, _ := version.Parse(status.GetStorageVersion())
	m.StorageVersion = storage.Line()
	m.DBSize, m.DBSizeInUse = status.GetDbSize(), status.GetDbSizeInUse()
	m.RaftIndex, m.AppliedIndex = status.GetRaftIndex(), status.GetRaftAppliedIndex()
	return m
}

// belongsTo places a member whose node cannot speak for it.
func belongsTo(listed *machineapi.EtcdMember, node cluster.Node) bool {
	return node.Is(listed.GetHostname()) || slices.ContainsFunc(listed.GetPeerUrls(), func(peer string) bool {
		address, err := url.Parse(peer)
		return err == nil && node.Is(address.Hostname())
	})
}

// Snapshot streams a member's database, which ends in its SHA-256. The caller must verify that.
func (c *Client) Snapshot(ctx context.Context, node string, to io.Writer) error {
	return c.write(ctx, node, snapshotTimeout, func(ctx context.Context, api *client.Client) error {
		return receive(ctx, to, func(ctx context.Context) (grpc.ServerStreamingClient[common.Data], error) {
			return api.MachineClient.EtcdSnapshot(ctx, &machineapi.EtcdSnapshotRequest{})
		})
	})
}

// receive is not machinery's reader, which turns a broken stream into a clean end of file.
func receive(ctx context.Context, to io.Writer, open func(context.Context) (grpc.ServerStreamingClient[common.Data], error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(snapshotSilence, func() { cancel(fmt.Errorf("the stream stalled for %s", snapshotSilence)) })
	defer stalled.Stop()

	stream, err := open(ctx)
	for err == nil {
		chunk, recvErr := stream.Recv()
		if err = recvErr; err == nil {
			stalled.Reset(snapshotSilence)
			_, err = to.Write(chunk.GetBytes())
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

// Defragment gives a member's free space back. The member serves nothing meanwhile.
func (c *Client) Defragment(ctx context.Context, node string) error {
	return c.write(ctx, node, defragmentTimeout, func(ctx context.Context, api *client.Client) error {
		_, err := api.EtcdDefragment(ctx)
		return err
	})
}

// ForfeitLeadership has a leader hand over. Talos picks the heir without looking at its health.
func (c *Client) ForfeitLeadership(ctx context.Context, node string) error {
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error {
		_, err := api.EtcdForfeitLeadership(ctx, &machineapi.EtcdForfeitLeadershipRequest{})
		return err
	})
}
