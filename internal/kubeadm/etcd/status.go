package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

var commands = cluster.EtcdCommands{
	Status: "etcdctl endpoint status", Members: "etcdctl member list", DisarmAlarms: "etcdctl alarm disarm", RemoveMember: "etcdctl member remove",
}

// Status lists the members, and asks each about itself.
func (c *Client) Status(ctx context.Context, controlPlanes []cluster.Node) cluster.Etcd {
	etcd := cluster.Etcd{Commands: commands}
	ways, failures := make([]*way, len(controlPlanes)), make([]error, len(controlPlanes))
	var asking sync.WaitGroup
	for i, node := range controlPlanes {
		asking.Go(func() { ways[i], failures[i] = c.wayOf(ctx, node) })
	}
	asking.Wait()
	ways = slices.DeleteFunc(ways, func(w *way) bool { return w == nil })
	etcd.External = len(ways) > 0 && !slices.ContainsFunc(ways, func(w *way) bool { return w.stacked })
	members, alarms, err := c.list(ctx, ways)
	if err != nil {
		etcd.Unreadable = cmp.Or(append(failures, err)...).Error()
		return etcd
	}
	etcd.Members = make([]cluster.Member, len(members))
	for i, listed := range members {
		asking.Go(func() { etcd.Members[i] = c.ask(ctx, ways, listed, controlPlanes) })
	}
	asking.Wait()
	slices.SortFunc(etcd.Members, func(a, b cluster.Member) int { return cmp.Compare(a.Hostname, b.Hostname) })
	for _, alarm := range alarms {
		etcd.Alarms = append(etcd.Alarms, cluster.Alarm{Member: etcd.Member(alarm.MemberID).Hostname, Kind: alarm.Alarm.String()})
	}
	return etcd
}

// list takes the first answer of any server. The alarms go through raft, so an answer proves a quorum.
func (c *Client) list(ctx context.Context, ways []*way) ([]*etcdserverpb.Member, []*etcdserverpb.AlarmMember, error) {
	type answer struct {
		members *etcdserverpb.MemberListResponse
		alarms  *etcdserverpb.AlarmResponse
		err     error
	}
	var servers int
	for _, w := range ways {
		servers += len(w.servers)
	}
	answers := make(chan answer, servers)
	for _, w := range ways {
		for _, server := range w.servers {
			go func() {
				var a answer
				a.err = c.call(ctx, w, server, func(ctx context.Context, connection *grpc.ClientConn) (err error) {
					ctx = clientv3.WithRequireLeader(ctx)
					if a.alarms, err = etcdserverpb.NewMaintenanceClient(connection).Alarm(ctx, &etcdserverpb.AlarmRequest{}); err == nil {
						a.members, err = etcdserverpb.NewClusterClient(connection).MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
					}
					return err
				})
				answers <- a
			}()
		}
	}
	err := errors.New("no control plane answers")
	for range servers {
		a := <-answers
		if err = a.err; err == nil {
			return a.members.Members, a.alarms.Alarms, nil
		}
	}
	return nil, nil, err
}

// ask tries the member's own host first. Any other control plane may reach it while that host's sshd does not answer.
func (c *Client) ask(ctx context.Context, ways []*way, listed *etcdserverpb.Member, controlPlanes []cluster.Node) cluster.Member {
	member := cluster.Member{ID: listed.ID, Hostname: cmp.Or(listed.Name, fmt.Sprintf("%x", listed.ID)), Learner: listed.IsLearner, PeerURLs: listed.PeerURLs}
	if peer, err := url.Parse(cmp.Or(append(listed.PeerURLs, "")...)); err == nil {
		member.Address = peer.Hostname()
	}
	if i := slices.IndexFunc(controlPlanes, func(node cluster.Node) bool { return node.Name == listed.Name || node.Is(member.Address) }); i >= 0 {
		member.Node = controlPlanes[i].Name
	}
	if member.Problem = "it has not started"; len(listed.ClientURLs) == 0 {
		return member
	}
	own := max(0, slices.IndexFunc(ways, func(w *way) bool { return w.node.Name == member.Node }))
	for _, w := range slices.Concat(ways[own:], ways[:own])[:min(len(ways), 2)] {
		err := c.call(ctx, w, listed.ClientURLs[0], func(ctx context.Context, connection *grpc.ClientConn) error {
			s, err := etcdserverpb.NewMaintenanceClient(connection).Status(ctx, &etcdserverpb.StatusRequest{})
			if err != nil {
				return err
			} else if s.Header.MemberId != member.ID {
				return errors.New("another member answers at its address")
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			c.routes[member.ID] = connection
			fill(&member, s)
			return nil
		})
		if err == nil {
			break
		}
		member.Problem = err.Error()
	}
	return member
}

func fill(member *cluster.Member, s *etcdserverpb.StatusResponse) {
	member.Version, _ = version.Parse(s.Version)
	storage, _ := version.Parse(s.StorageVersion)
	member.StorageVersion, member.Leader = storage.Line(), s.Leader == member.ID
	member.DBSize, member.DBSizeInUse, member.RaftIndex, member.AppliedIndex = s.DbSize, s.DbSizeInUse, s.RaftIndex, s.RaftAppliedIndex
	if member.Problem = strings.Join(s.Errors, "; "); s.Leader == 0 {
		member.Problem = "it sees no leader"
	}
}

// MemberProblem says why a control plane's API server has no etcd with a quorum, or is empty.
func (c *Client) MemberProblem(ctx context.Context, node cluster.Node) string {
	w, err := c.wayOf(ctx, node)
	if err == nil {
		_, _, err = c.list(ctx, []*way{w})
	}
	if err != nil {
		return "its etcd: " + err.Error()
	}
	return ""
}
