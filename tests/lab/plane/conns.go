package plane

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// reservePort claims a port on every loopback address, so that a server can stop listening and come back to it.
// The range lies below the ports that the kernel hands out, and labs keep out of each other's way by holding the
// port on one agreed address.
func (p *Plane) reservePort() (uint16, error) {
	const first, count, attempts = 12000, 20000, 100
	agreed := netip.MustParseAddr("127.0.0.2")
	var err error
	for range attempts {
		port := uint16(first + rand.IntN(count))
		var claim net.Listener
		if claim, err = net.Listen("tcp", netip.AddrPortFrom(agreed, port).String()); err == nil {
			p.onClose(func() { claim.Close() })
			return port, nil
		}
	}
	return 0, fmt.Errorf("finding a free port: %w", err)
}

// connSet is a group of connections that fail together.
type connSet struct {
	mu      sync.Mutex
	conns   map[*conn]struct{}
	resumed chan struct{} // Not nil while stalled.
}

func (s *connSet) add(inner net.Conn) net.Conn {
	c := &conn{Conn: inner, set: s, closed: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		s.conns = map[*conn]struct{}{}
	}
	s.conns[c] = struct{}{}
	return c
}

func (s *connSet) drop() {
	s.mu.Lock()
	conns := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()
	for _, c := range conns {
		c.Close()
	}
}

func (s *connSet) stall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resumed == nil {
		s.resumed = make(chan struct{})
	}
}

func (s *connSet) resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resumed != nil {
		close(s.resumed)
		s.resumed = nil
	}
}

type conn struct {
	net.Conn
	set    *connSet
	closed chan struct{}
}

func (c *conn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if !c.pass() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Write(b []byte) (int, error) {
	if !c.pass() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(b)
}

// pass waits out a stall, and reports false if the connection was closed meanwhile.
func (c *conn) pass() bool {
	c.set.mu.Lock()
	resumed := c.set.resumed
	c.set.mu.Unlock()
	if resumed == nil {
		return true
	}
	select {
	case <-resumed:
		return true
	case <-c.closed:
		return false
	}
}

func (c *conn) Close() error {
	c.set.mu.Lock()
	if _, open := c.set.conns[c]; open {
		delete(c.set.conns, c)
		close(c.closed)
	}
	c.set.mu.Unlock()
	return c.Conn.Close()
}

// setListener puts what it accepts into a set.
type setListener struct {
	net.Listener
	set *connSet
}

func (l setListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.set.add(c), nil
}
