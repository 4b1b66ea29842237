package plane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
)

// joinTimeout bounds one attempt, which Talos repeats.
const joinTimeout = 5 * time.Second

// Database is the path of the member's database file.
func (m *Member) Database() string { return filepath.Join(m.dir, "member", "snap", "db") }

// Empty reports whether the member has no data.
func (m *Member) Empty() bool {
	_, err := os.Stat(m.dir)
	return err != nil
}

// Erase removes the data of a member that is stopped.
func (m *Member) Erase() error { return os.RemoveAll(m.dir) }

// Recover makes an empty member the only one of a new cluster, with a snapshot's data.
//
// Unlike Talos it raises the revision. The one API server never restarts, and must learn that all it has seen is stale.
func (p *Plane) Recover(m *Member, snapshotPath string) error {
	p.membership.Lock()
	defer p.membership.Unlock()
	p.recoveries++
	return snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: snapshotPath, OutputDataDir: m.dir, Name: m.name, PeerURLs: []string{m.PeerURL()},
		InitialCluster: m.name + "=" + m.PeerURL(), InitialClusterToken: fmt.Sprint("recovery-", p.recoveries),
		RevisionBump: 1 << (20 + p.recoveries), MarkCompacted: true,
	})
}

// Join starts an empty member in whichever cluster has a leader, in place of any member of its name.
func (p *Plane) Join(ctx context.Context, m *Member) error {
	p.membership.Lock()
	defer p.membership.Unlock()
	i := slices.IndexFunc(p.members, (*Member).hasLeader)
	if i < 0 {
		return errors.New("no member has a leader")
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	client := p.members[i].Client()
	list, err := client.MemberList(ctx)
	if err != nil {
		return err
	}
	peers := []string{m.name + "=" + m.PeerURL()}
	for _, other := range list.Members {
		if other.PeerURLs[0] != m.PeerURL() {
			peers = append(peers, other.Name+"="+other.PeerURLs[0])
		} else if _, err := client.MemberRemove(ctx, other.ID); err != nil {
			return err
		}
	}
	added, err := client.MemberAddAsLearner(ctx, []string{m.PeerURL()})
	if err != nil {
		return err
	}
	m.cluster, m.joins = strings.Join(peers, ","), true
	if err := m.Start(); err != nil {
		return errors.Join(err, m.Erase())
	}
	promoting, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	return poll(promoting, "the promotion of "+m.name, func() error {
		_, err := client.MemberPromote(promoting, added.Member.ID)
		if errors.Is(err, rpctypes.ErrMemberLearnerNotReady) && m.Running() {
			return err
		}
		return nil
	})
}

func (m *Member) hasLeader() bool {
	etcd := m.etcd.Load()
	return etcd != nil && joined(etcd) && etcd.Server.Leader() != 0
}
