package plane

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

// Each member would otherwise set aside two log files of 64 MB.
func init() { wal.SegmentSizeBytes = 4 << 20 }

// drainTime lets the API server's requests in flight finish on a member that is leaving. A real API server goes
// down with its member, so the clients of the other control planes must not notice.
const drainTime = 100 * time.Millisecond

// Member is one control plane's etcd member.
type Member struct {
	name, dir, cluster string
	clientURL, peerURL url.URL

	// joins says that cluster is one that runs already.
	joins bool

	switching sync.Mutex
	etcd      atomic.Pointer[embed.Etcd]
	client    atomic.Pointer[clientv3.Client]
	id        atomic.Uint64
	relayed   connSet
}

func (p *Plane) startMembers() error {
	clientPort, err := p.reservePort()
	if err != nil {
		return err
	}
	peerPort, err := p.reservePort()
	if err != nil {
		return err
	}
	var peers []string
	for _, cp := range p.config.ControlPlanes {
		m := &Member{
			name:      cp.Name,
			dir:       p.Path("etcd-" + cp.Name),
			clientURL: url.URL{Scheme: "http", Host: netip.AddrPortFrom(cp.Addr, clientPort).String()},
			peerURL:   url.URL{Scheme: "http", Host: netip.AddrPortFrom(cp.Addr, peerPort).String()},
		}
		p.members = append(p.members, m)
		peers = append(peers, m.name+"="+m.PeerURL())
	}
	p.onClose(func() {
		var stopping sync.WaitGroup
		for _, m := range p.members {
			stopping.Go(m.Kill)
		}
		stopping.Wait()
	})
	for _, m := range p.members {
		m.cluster = strings.Join(peers, ",")
		if err := m.Start(); err != nil {
			return err
		}
	}
	return nil
}

// Start starts the member, if it is stopped. It does not wait for a quorum.
func (m *Member) Start() error {
	m.switching.Lock()
	defer m.switching.Unlock()
	if m.Running() {
		return nil
	}

	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster = m.name, m.dir, m.cluster
	config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{m.clientURL}, []url.URL{m.clientURL}
	config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{m.peerURL}, []url.URL{m.peerURL}
	if m.joins {
		config.ClusterState = embed.ClusterStateFlagExisting
	}
	// It would have each joining member wait five seconds.
	config.StrictReconfigCheck = false
	if lone := !strings.Contains(m.cluster, ","); lone {
		// It stands for election while it replays its log. If the replay starts at entry 1, etcd compacts that entry
		// before raft knows it is applied, and raft can panic. So it starts from a snapshot.
		config.SnapshotCount = 100
	}
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return fmt.Errorf("starting etcd on %s: %w", m.name, err)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{m.Endpoint()}, Logger: zap.NewNop()})
	if err != nil {
		etcd.Server.HardStop()
		etcd.Close()
		return fmt.Errorf("connecting to etcd on %s: %w", m.name, err)
	}
	// The stock maintenance client dials anew for each call, and would wait for ever on a member that has stopped.
	client.Maintenance = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(client.ActiveConnection()), client)
	m.id.Store(uint64(etcd.Server.MemberID()))
	m.client.Store(client)
	m.etcd.Store(etcd)
	return nil
}

// WaitReady waits until the member has joined a quorum and serves clients.
func (m *Member) WaitReady(ctx context.Context) error {
	etcd := m.etcd.Load()
	if etcd == nil {
		return fmt.Errorf("etcd on %s is stopped", m.name)
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return nil
	case <-etcd.Server.StoppingNotify():
		return fmt.Errorf("etcd on %s was stopped", m.name)
	case <-ctx.Done():
		return fmt.Errorf("waiting for etcd on %s: %w", m.name, ctx.Err())
	}
}

// Stop shuts the member down in order. A leader hands over first.
func (m *Member) Stop() {
	m.halt(func(etcd *embed.Etcd) {
		if !joined(etcd) {
			etcd.Server.HardStop() // Close would wait for a quorum.
		}
		cut := time.AfterFunc(drainTime, m.relayed.drop)
		defer cut.Stop()
		shutDown(etcd)
	})
}

// Kill stops the member as a loss of power would.
func (m *Member) Kill() {
	m.halt(func(etcd *embed.Etcd) {
		m.relayed.drop()
		etcd.Server.HardStop()
		shutDown(etcd)
	})
}

// shutDown returns once the member's data and ports are free. Close goes on for a second more, waiting for the
// other members to hang up.
func shutDown(etcd *embed.Etcd) {
	go etcd.Close()
	<-etcd.Server.StopNotify()
	for _, listener := range etcd.Clients {
		listener.Close()
	}
	for _, listener := range etcd.Peers {
		listener.Close()
	}
}

func (m *Member) halt(how func(*embed.Etcd)) {
	m.switching.Lock()
	defer m.switching.Unlock()
	if etcd := m.etcd.Swap(nil); etcd != nil {
		m.Client().Close()
		how(etcd)
		m.relayed.drop()
	}
}

func joined(etcd *embed.Etcd) bool {
	select {
	case <-etcd.Server.ReadyNotify():
		return true
	default:
		return false
	}
}

// serving reports whether the API server may be sent to this member.
func (m *Member) serving() bool {
	etcd := m.etcd.Load()
	return etcd != nil && joined(etcd) && !etcd.Server.IsLearner()
}

// Running reports whether the member is started.
func (m *Member) Running() bool { return m.etcd.Load() != nil }

// ID is the member's ID in etcd.
func (m *Member) ID() uint64 { return m.id.Load() }

// Client talks to this member alone. It is closed when the member stops, so ask for it at each use.
func (m *Member) Client() *clientv3.Client { return m.client.Load() }

// Endpoint is the member's URL for clients.
func (m *Member) Endpoint() string { return m.clientURL.String() }

// PeerURL is the member's URL for the other members.
func (m *Member) PeerURL() string { return m.peerURL.String() }
