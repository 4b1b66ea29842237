package plane

import (
	"io"
	"net"
	"net/netip"
	"time"
)

// startRelay returns the one etcd address that the API server knows. The relay holds each new connection until a
// member serves: a refusal would put gRPC into a backoff of several seconds.
func (p *Plane) startRelay() (string, error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(localhost, 0).String())
	if err != nil {
		return "", err
	}
	p.onClose(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return "http://" + listener.Addr().String(), nil
}

func (p *Plane) relay(client net.Conn) {
	defer client.Close()
	member := p.dialMember()
	if member == nil {
		return
	}
	defer member.Close()
	go func() {
		_, _ = io.Copy(member, client)
		member.Close()
	}()
	_, _ = io.Copy(client, member)
}

// dialMember returns nil once the plane is closed.
func (p *Plane) dialMember() net.Conn {
	for p.ctx.Err() == nil {
		for _, m := range p.members {
			if !m.serving() {
				continue
			}
			c, err := net.Dial("tcp", m.clientURL.Host)
			if err != nil {
				continue
			}
			// A member that began to stop meanwhile may have cut its connections already.
			if c = m.relayed.add(c); m.serving() {
				return c
			}
			c.Close()
		}
		time.Sleep(pollInterval)
	}
	return nil
}
