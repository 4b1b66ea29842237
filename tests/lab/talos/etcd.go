package talos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// A truncated snapshot keeps a size that passes talosctl's check: 32 bytes past a multiple of 512.
const (
	truncatedSize = 4*4096 + 32
	corruptOffset = 3*4096 + 100
)

// startEtcd reports whether the member runs. It turns healthy once it has a quorum.
func (b *boot) startEtcd(config *nodeconfig.Config) bool {
	c, name := b.cluster, b.node.Name()
	member := c.Plane.Member(name)
	spec := etcd.NewSpec(etcd.NamespaceName, etcd.SpecID)
	*spec.TypedSpec() = etcd.SpecSpec{Name: b.hostname, AdvertisedAddresses: b.node.addresses()[:1], Image: config.EtcdImage()}
	b.resources.put(spec)
	b.locked(func() { b.setService("etcd", false) })
	b.recovering.Lock()
	defer b.recovering.Unlock()
	if member.Empty() && !b.joinEtcd() {
		return false
	}
	if !etcdTakesFlags(config) || !c.admitEtcd(name, release.Minor(release.ImageVersion(config.EtcdImage()))) {
		return false
	}
	if !member.Running() && member.Start() != nil {
		return false
	}
	c.Referee.Member(name, true)
	b.locked(func() { b.etcdVersion = release.ImageVersion(config.EtcdImage()) })
	c.tasks.Go(func() {
		if member.WaitReady(b.loop) != nil {
			return
		}
		local := etcd.NewMember(etcd.NamespaceName, etcd.LocalMemberID)
		local.TypedSpec().MemberID = etcd.FormatMemberID(member.ID())
		b.resources.put(local)
		b.locked(func() {
			if b.loop.Err() == nil {
				b.setService("etcd", true)
			}
		})
	})
	return true
}

func (c *Cluster) validateEtcdForUpgrade() error {
	members := c.controlPlanes()
	if len(members) == 2 {
		return errors.New("etcd member count(2) is insufficient to maintain quorum if upgrade commences")
	}
	for _, n := range members {
		if member := c.Plane.Member(n.Name()); !member.Running() {
			return fmt.Errorf("etcd member %016x is not healthy; all members must be healthy to perform an upgrade", member.ID())
		}
	}
	return nil
}

// member returns the node's own member. The embedded etcd is one build, so its versions are not reported.
func (b *boot) member(what string) (*plane.Member, error) {
	if err := b.onlyControlPlane(what); err != nil {
		return nil, err
	}
	member := b.cluster.Plane.Member(b.node.Name())
	if !member.Running() {
		return nil, errors.New("failed to create etcd client: context deadline exceeded")
	}
	return member, nil
}

func (b *boot) EtcdStatus(ctx context.Context, _ *emptypb.Empty) (*machine.EtcdStatusResponse, error) {
	member, err := b.member("etcd status")
	if err != nil {
		return nil, err
	}
	s, err := member.Client().Status(ctx, member.Endpoint())
	if err != nil {
		return nil, fmt.Errorf("failed to query etcd status: %w", err)
	}
	reply := &machine.EtcdMemberStatus{
		MemberId: s.Header.MemberId, DbSize: s.DbSize, DbSizeInUse: s.DbSizeInUse, Leader: s.Leader,
		RaftIndex: s.RaftIndex, RaftTerm: s.RaftTerm, RaftAppliedIndex: s.RaftAppliedIndex, Errors: s.Errors, IsLearner: s.IsLearner,
	}
	b.locked(func() { reply.ProtocolVersion = strings.TrimPrefix(b.etcdVersion, "v") })
	reply.StorageVersion = fmt.Sprintf("3.%d.0", b.cluster.EtcdStorage())
	return &machine.EtcdStatusResponse{Messages: []*machine.EtcdStatus{{MemberStatus: reply}}}, nil
}

func (b *boot) EtcdMemberList(ctx context.Context, request *machine.EtcdMemberListRequest) (*machine.EtcdMemberListResponse, error) {
	member, err := b.member("member list")
	if err != nil && b.node.ControlPlane() && !request.GetQueryLocal() {
		// Unless told otherwise, Talos asks whichever control plane answers.
		for _, n := range b.cluster.controlPlanes() {
			if other := b.cluster.Plane.Member(n.Name()); other.Running() {
				member, err = other, nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	list, err := member.Client().MemberList(clientv3.WithRequireLeader(ctx))
	if err != nil {
		return nil, fmt.Errorf("failed to list etcd members: %w", err)
	}
	reply := &machine.EtcdMembers{}
	for _, m := range list.Members {
		listed := &machine.EtcdMember{Id: m.ID, Hostname: m.Name, PeerUrls: m.PeerURLs, ClientUrls: m.ClientURLs, IsLearner: m.IsLearner}
		if n := b.cluster.Find(m.Name); n != nil {
			listed.PeerUrls = []string{"https://" + n.Address() + ":2380"}
			listed.ClientUrls = []string{"https://" + n.Address() + ":2379"}
		}
		reply.LegacyMembers = append(reply.LegacyMembers, m.Name)
		reply.Members = append(reply.Members, listed)
	}
	return &machine.EtcdMemberListResponse{Messages: []*machine.EtcdMembers{reply}}, nil
}

// EtcdForfeitLeadership hands over to the first other member, healthy or not.
func (b *boot) EtcdForfeitLeadership(ctx context.Context, _ *machine.EtcdForfeitLeadershipRequest) (*machine.EtcdForfeitLeadershipResponse, error) {
	member, err := b.member("etcd forfeit leadership")
	if err != nil {
		return nil, err
	}
	successor, err := forfeit(clientv3.WithRequireLeader(ctx), member)
	if err != nil {
		return nil, fmt.Errorf("failed to forfeit leadership: %w", err)
	}
	if successor != "" {
		b.node.record(journal.Entry{Event: journal.Forfeit, Detail: "to " + successor})
	}
	return &machine.EtcdForfeitLeadershipResponse{Messages: []*machine.EtcdForfeitLeadership{{Member: successor}}}, nil
}

func forfeit(ctx context.Context, member *plane.Member) (successor string, err error) {
	client := member.Client()
	list, err := client.MemberList(ctx)
	if err != nil {
		return "", err
	}
	others := slices.DeleteFunc(list.Members, func(m *etcdserverpb.Member) bool { return m.ID == member.ID() })
	if len(others) == 0 {
		return "", errors.New("cannot forfeit leadership, only one member")
	}
	s, err := client.Status(ctx, member.Endpoint())
	if err != nil || s.Leader != member.ID() {
		return "", err
	}
	_, err = client.MoveLeader(ctx, others[0].ID)
	return others[0].Name, err
}

func (b *boot) EtcdSnapshot(_ *machine.EtcdSnapshotRequest, stream grpc.ServerStreamingServer[common.Data]) error {
	member, err := b.member("etcd snapshot")
	if err != nil {
		return err
	}
	b.node.record(journal.Entry{Event: journal.Snapshot})
	snapshot, err := member.Client().Snapshot(stream.Context())
	if err != nil {
		return fmt.Errorf("failed reading etcd snapshot: %w", err)
	}
	defer snapshot.Close()
	source, corrupt := io.Reader(snapshot), b.node.faulty(scenario.SnapshotCorrupt)
	if b.node.faulty(scenario.SnapshotTruncated) {
		source = io.LimitReader(source, truncatedSize)
	}
	for {
		chunk, err := io.ReadAll(io.LimitReader(source, chunkSize))
		if err != nil || len(chunk) == 0 {
			return err
		}
		if corrupt {
			chunk[corruptOffset] ^= 0xff
			corrupt = false
		}
		if err := stream.Send(&common.Data{Bytes: chunk}); err != nil {
			return err
		}
	}
}

func (b *boot) EtcdDefragment(ctx context.Context, _ *emptypb.Empty) (*machine.EtcdDefragmentResponse, error) {
	member, err := b.member("etcd defragment")
	if err != nil {
		return nil, err
	}
	b.node.record(journal.Entry{Event: journal.Defrag})
	if _, err := member.Client().Defragment(ctx, member.Endpoint()); err != nil {
		return nil, fmt.Errorf("failed to defragment etcd: %w", err)
	}
	return &machine.EtcdDefragmentResponse{Messages: []*machine.EtcdDefragment{{}}}, nil
}

func (b *boot) EtcdAlarmList(ctx context.Context, _ *emptypb.Empty) (*machine.EtcdAlarmListResponse, error) {
	member, err := b.member("etcd alarm list")
	if err != nil {
		return nil, err
	}
	list, err := member.Client().AlarmList(ctx)
	if err != nil {
		return nil, fmt.Errorf("failed to list etcd alarms: %w", err)
	}
	return &machine.EtcdAlarmListResponse{Messages: []*machine.EtcdAlarm{{MemberAlarms: alarms(list)}}}, nil
}

func (b *boot) EtcdAlarmDisarm(ctx context.Context, _ *emptypb.Empty) (*machine.EtcdAlarmDisarmResponse, error) {
	member, err := b.member("etcd alarm disarm")
	if err != nil {
		return nil, err
	}
	list, err := member.Client().AlarmDisarm(ctx, &clientv3.AlarmMember{})
	if err != nil {
		return nil, fmt.Errorf("failed to disarm etcd alarms: %w", err)
	}
	return &machine.EtcdAlarmDisarmResponse{Messages: []*machine.EtcdAlarmDisarm{{MemberAlarms: alarms(list)}}}, nil
}

func alarms(list *clientv3.AlarmResponse) []*machine.EtcdMemberAlarm {
	var all []*machine.EtcdMemberAlarm
	for _, alarm := range list.Alarms {
		all = append(all, &machine.EtcdMemberAlarm{MemberId: alarm.MemberID, Alarm: machine.EtcdMemberAlarm_AlarmType(alarm.Alarm)})
	}
	return all
}
