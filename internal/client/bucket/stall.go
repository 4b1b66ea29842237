package bucket

import (
	"context"
	"net"
	"time"
)

// stallTimeout bounds silence, and not a transfer, which may take hours. A hop holds the cluster's lock meanwhile.
const stallTimeout = 30 * time.Second

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// endingStalls gives connections that fail once no byte has moved for a time.
func endingStalls(dial dialer, timeout time.Duration) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, timeout}, nil
	}
}

// watchedConn moves both deadlines at each call, since the read of an answer is pending all through an upload.
type watchedConn struct {
	net.Conn
	timeout time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // On a closed connection, the read fails too.
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // On a closed connection, the write fails too.
	return c.Conn.Write(p)
}
