package talos

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// endpoint is one address of a talosconfig, and its current connection.
type endpoint struct {
	address, userAgent string
	context            *clientconfig.Context

	mu      sync.Mutex
	current *connection
}

type connection struct {
	api   *client.Client
	users sync.WaitGroup
}

// redial replaces gRPC's backoff, which would notice a node's return up to two minutes late.
var redial = grpc.WithConnectParams(grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.5, MaxDelay: 250 * time.Millisecond},
	MinConnectTimeout: probeTimeout,
})

func (e *endpoint) hostPort() string {
	return strings.TrimSuffix(strings.TrimPrefix(e.address, "https://"), "/")
}

func (e *endpoint) host() string {
	address := e.hostPort()
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}

func (e *endpoint) use() (api *client.Client, release func(), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current == nil {
		api, err := client.New(context.Background(),
			client.WithConfigContext(e.context), client.WithEndpoints(e.address), client.WithGRPCDialOptions(redial, grpc.WithUserAgent(e.userAgent)))
		if err != nil {
			return nil, nil, err
		}
		e.current = &connection{api: api}
	}
	e.current.users.Add(1)
	return e.current.api, e.current.users.Done, nil
}

// retire has the next call dial again. Calls under way, such as an install on another node, are left to finish.
func (e *endpoint) retire() {
	e.mu.Lock()
	old := e.current
	e.current = nil
	e.mu.Unlock()
	if old != nil {
		go func() {
			old.users.Wait()
			old.api.Close()
		}()
	}
}

func (e *endpoint) call(ctx context.Context, node string, timeout time.Duration, fn call) error {
	api, release, err := e.use()
	if err != nil {
		return err
	}
	defer release()

	bounded, cancel := context.WithTimeout(addressed(ctx, node), timeout)
	defer cancel()
	err = fn(bounded, api)
	// A machine that went down without closing its sockets leaves a connection that never answers again.
	if err != nil && errors.Is(bounded.Err(), context.DeadlineExceeded) {
		e.retire()
	}
	return err
}
