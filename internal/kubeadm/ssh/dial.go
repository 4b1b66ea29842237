package ssh

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"
)

// Dial connects to an address as the host sees it. A failure shows at the first read.
func (c *Client) Dial(host, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	near, far := net.Pipe()
	t := &tunnel{Conn: near, cancel: cancel, host: host, address: address}
	cmd := c.command(ctx, host, []string{"-W", address})
	cmd.Stdout, cmd.Stderr = far, &t.stderr
	// With a pipe of the command's own, Wait does not wait for more input.
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	go func() { _, _ = io.Copy(input, far) }()
	go func() {
		_ = cmd.Wait() // Its stderr says why it ended.
		t.ended.Store(true)
		_ = far.Close()
	}()
	return t, nil
}

type tunnel struct {
	net.Conn
	cancel        context.CancelFunc
	host, address string
	// stderr may be read once ended is true.
	stderr bytes.Buffer
	ended  atomic.Bool
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if err != nil && t.ended.Load() && t.stderr.Len() > 0 {
		err = fmt.Errorf("%s cannot be reached through %s: it is down, or sshd there forbids TCP forwarding (%s)", t.address, t.host, LastLines(t.stderr.String(), 1))
	}
	return n, err
}

func (t *tunnel) Close() error {
	t.cancel()
	return t.Conn.Close()
}
