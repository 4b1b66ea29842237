// Package apid simulates the front door of each Talos node: mutual TLS, roles, and routing on the "node"
// and "nodes" metadata. A forwarded call is made in process, and lives only as long as both the endpoint
// and the target stay up.
package apid

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // talosctl may compress
)

const maxMessageSize = 32 << 20

// Host is one node's place on the network.
type Host struct {
	// Addresses are the targets that reach the node. It listens on the first.
	Addresses []netip.Addr
	Name      string
	// Forwards is true for control planes. Workers serve only themselves.
	Forwards bool
	TLS      *tls.Config
}

// Network is the daemons of one cluster, which share a port.
type Network struct {
	Port    uint16
	Daemons []*Daemon
	// OnChange, if set, hears of each call that may change a node. Set it before any daemon is up.
	OnChange func(userAgent, method string)
}

// Daemon is one node's apid. It keeps its port while the node is down, so that no other lab can take it,
// and resets the connections that arrive meanwhile.
type Daemon struct {
	host     Host
	network  *Network
	listener net.Listener

	mu                 sync.Mutex
	services           *Services
	session            *session
	dropping, refusing bool
	// stall is open while calls have to wait.
	stall chan struct{}
}

// session is a stretch of time in which the daemon can be reached.
type session struct {
	ctx      context.Context
	end      context.CancelFunc
	services *Services
	server   *grpc.Server
	address  net.Addr
	arrivals chan net.Conn
	conns    []net.Conn
}

// Listen finds a port that is free on every host. The daemons start down.
func Listen(hosts []Host) (*Network, error) {
	var err error
	for range 20 {
		n := &Network{}
		if err = n.listen(hosts); err == nil {
			return n, nil
		}
		n.Close()
	}
	return nil, fmt.Errorf("listening for the Talos API, which needs all of 127.0.0.0/8 on loopback: %w", err)
}

func (n *Network) listen(hosts []Host) error {
	for _, host := range hosts {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(host.Addresses[0], n.Port)))
		if err != nil {
			return err
		}
		n.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
		d := &Daemon{host: host, network: n, listener: listener}
		n.Daemons = append(n.Daemons, d)
		go d.accept(listener)
	}
	return nil
}

// Close takes every daemon down and frees the port.
func (n *Network) Close() {
	for _, d := range n.Daemons {
		d.listener.Close()
		d.Kill()
	}
}

func (n *Network) find(target string) *Daemon {
	address, _ := netip.ParseAddr(target)
	for _, d := range n.Daemons {
		if target == d.host.Name || slices.Contains(d.host.Addresses, address) {
			return d
		}
	}
	return nil
}

func (d *Daemon) accept(listener *net.TCPListener) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		d.mu.Lock()
		s := d.session
		if d.refusing {
			s = nil
		} else if s != nil {
			s.conns = append(s.conns, conn)
		}
		d.mu.Unlock()
		if s == nil {
			_ = conn.SetLinger(0) // without it the client sees a close and not a reset, which will do
			conn.Close()
			continue
		}
		select {
		case s.arrivals <- conn:
		case <-s.ctx.Done():
		}
	}
}

// Up starts serving a boot's services.
func (d *Daemon) Up(services *Services) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.services = services
	d.open()
}

// Down ends streams, lets the replies that are under way out, and cuts the connections.
func (d *Daemon) Down() {
	s := d.detach()
	if s == nil {
		return
	}
	drained := make(chan struct{})
	go func() {
		s.server.GracefulStop()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(time.Second):
	}
	s.cut()
}

// Kill is a loss of power.
func (d *Daemon) Kill() { d.detach().cut() }

// SetDropping cuts every connection and refuses new ones, or stops doing so.
func (d *Daemon) SetDropping(dropping bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropping = dropping
	if dropping {
		d.session.cut()
		d.session = nil
	}
	d.open()
}

// SetRefusing turns new connections away, and leaves alone those that are open, an endpoint's too.
func (d *Daemon) SetRefusing(refusing bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refusing = refusing
}

// SetStalled makes calls and streams wait, to or through this node, or lets them go on.
func (d *Daemon) SetStalled(stalled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case stalled && d.stall == nil:
		d.stall = make(chan struct{})
	case !stalled && d.stall != nil:
		close(d.stall)
		d.stall = nil
	}
}

func (d *Daemon) awaitUnstalled(ctx context.Context) error {
	d.mu.Lock()
	stall := d.stall
	d.mu.Unlock()
	if stall == nil {
		return nil
	}
	select {
	case <-stall:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *Daemon) current() *session {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.session
}

func (d *Daemon) detach() *session {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.session
	d.session, d.services = nil, nil
	if s != nil {
		s.end()
	}
	return s
}

// open starts a session if there should be one. The caller holds the lock.
func (d *Daemon) open() {
	if d.services == nil || d.dropping || d.session != nil {
		return
	}
	s := &session{services: d.services, address: d.listener.Addr(), arrivals: make(chan net.Conn)}
	s.ctx, s.end = context.WithCancel(context.Background())
	s.server = grpc.NewServer(
		grpc.Creds(credentials.NewTLS(d.host.TLS)),
		grpc.MaxRecvMsgSize(maxMessageSize),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return d.route(s, stream) }),
	)
	d.session = s
	go func() { _ = s.server.Serve(s) }() // it ends with the session
}

func (s *session) cut() {
	if s == nil {
		return
	}
	for _, conn := range s.conns {
		conn.Close()
	}
	s.end()
	// Stop waits for a graceful stop, which waits for handlers that a test may be holding.
	go s.server.Stop()
}

func (s *session) Accept() (net.Conn, error) {
	select {
	case conn := <-s.arrivals:
		return conn, nil
	case <-s.ctx.Done():
		return nil, errors.New("the node is down")
	}
}

func (s *session) Close() error   { return nil }
func (s *session) Addr() net.Addr { return s.address }
