package plane

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
)

// fronts is what the fronts of a plane have in common, the shared address included.
type fronts struct {
	plane        *Plane
	port         uint16
	certificate  tls.Certificate
	upstream     http.RoundTripper
	all          []*Front
	interceptors Registry[Interceptor]

	mu     sync.Mutex
	closed bool
	holder *Front
	shared net.Listener
}

// Front stands for the API server of one control plane.
type Front struct {
	fronts   *fronts
	name     string
	addr     netip.AddrPort
	version  atomic.Value
	emulated atomic.Uint64
	conns    connSet
	listener net.Listener // Guarded by fronts.mu; nil while stopped.
}

func (p *Plane) startFronts(context.Context) error {
	port, err := p.reservePort()
	if err != nil {
		return err
	}
	fs := &fronts{plane: p, port: port}
	hosts := []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "localhost", SharedAddr.String()}
	for _, cp := range p.config.ControlPlanes {
		f := &Front{fronts: fs, name: cp.Name, addr: netip.AddrPortFrom(cp.Addr, port)}
		f.SetVersion(cp.Version)
		fs.all = append(fs.all, f)
		hosts = append(hosts, cp.Name, cp.Addr.String())
	}
	if fs.certificate, err = parsePair(p.ca.issueServer(hosts...)); err != nil {
		return err
	}
	if fs.upstream, err = p.upstream(); err != nil {
		return err
	}
	p.fronts = fs
	p.onClose(fs.close)
	for _, f := range fs.all {
		err = errors.Join(err, f.start())
	}
	return err
}

func (fs *fronts) close() {
	fs.mu.Lock()
	fs.closed = true
	fs.mu.Unlock()
	for _, f := range fs.all {
		f.Stop()
	}
}

// placeShared gives the shared address to a running front, unless a running one holds it.
func (fs *fronts) placeShared() (err error) {
	if fs.holder != nil {
		if fs.holder.listener != nil {
			return nil
		}
		fs.shared.Close()
		fs.holder = nil
	}
	i := slices.IndexFunc(fs.all, func(f *Front) bool { return f.listener != nil })
	if i < 0 {
		return nil
	}
	if fs.shared, err = fs.all[i].serve(netip.AddrPortFrom(SharedAddr, fs.port)); err == nil {
		fs.holder = fs.all[i]
	}
	return err
}

// Start makes a stopped front listen again.
func (f *Front) Start() {
	if err := f.start(); err != nil {
		f.fronts.plane.log.Error("starting a front", "node", f.name, "error", err)
	}
}

func (f *Front) start() (err error) {
	f.fronts.mu.Lock()
	defer f.fronts.mu.Unlock()
	if f.listener != nil || f.fronts.closed {
		return nil
	}
	if f.listener, err = f.serve(f.addr); err != nil {
		return err
	}
	return f.fronts.placeShared()
}

func (f *Front) serve(addr netip.AddrPort) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr.String())
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler: f.handler(),
		// Like the real server, a front answers a bad certificate with 401, not with a failed handshake.
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{f.fronts.certificate}, ClientAuth: tls.RequestClientCert},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	go func() { _ = server.ServeTLS(setListener{listener, &f.conns}, "", "") }()
	return listener, nil
}

// Stop cuts every connection and refuses new ones. The shared address moves on, if this front held it.
func (f *Front) Stop() {
	f.fronts.mu.Lock()
	defer f.fronts.mu.Unlock()
	if f.listener == nil {
		return
	}
	f.listener.Close()
	f.listener = nil
	if err := f.fronts.placeShared(); err != nil {
		f.fronts.plane.log.Error("moving the shared address", "error", err)
	}
	f.conns.drop()
}

// Running reports whether the front listens.
func (f *Front) Running() bool {
	f.fronts.mu.Lock()
	defer f.fronts.mu.Unlock()
	return f.listener != nil
}

// Serving reports whether any front listens.
func (p *Plane) Serving() bool { return slices.ContainsFunc(p.fronts.all, (*Front).Running) }

// SetVersion sets the Kubernetes version that the front reports.
func (f *Front) SetVersion(version string) { f.version.Store(version) }

// Emulate sets the minor that the front says it behaves as. Zero is its own.
func (f *Front) Emulate(minor uint64) { f.emulated.Store(minor) }

// Stall makes the front fall silent until Resume: connections open and stay open, but nothing passes.
func (f *Front) Stall() { f.conns.stall() }

// Resume ends a stall.
func (f *Front) Resume() { f.conns.resume() }

// Drop cuts the connections that are open now.
func (f *Front) Drop() { f.conns.drop() }
