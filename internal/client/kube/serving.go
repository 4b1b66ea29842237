package kube

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const probeTimeout = 3 * time.Second

// reach is what is known of the way to each API server. Often only a load balancer is within reach, and silence then
// says nothing about a server.
type reach struct {
	mu sync.Mutex
	// answered holds the nodes whose server has, by address. tried is set once all have been asked.
	answered []string
	tried    bool
}

// AskAPIServers fills in what each control plane's own API server says to /readyz. Its pod cannot tell: before
// Talos 1.14 that has no probe, and is Ready as long as the process lives.
//
// The first call must come while the API is up. If no server answers then, none is within reach.
func (c *Client) AskAPIServers(ctx context.Context, nodes []cluster.Node) {
	c.reach.mu.Lock()
	noneReachable := c.reach.tried && len(c.reach.answered) == 0
	c.reach.mu.Unlock()
	if noneReachable {
		return
	}

	probes := make([]probe, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		if node.ControlPlane {
			asking.Go(func() { probes[i] = c.probe(ctx, node) })
		}
	}
	asking.Wait()

	c.reach.mu.Lock()
	defer c.reach.mu.Unlock()
	c.reach.tried = c.reach.tried || !wait.Over(ctx)
	for i, p := range probes {
		if p.answered && !slices.Contains(c.reach.answered, nodes[i].Address) {
			c.reach.answered = append(c.reach.answered, nodes[i].Address)
		}
	}
	for i, p := range probes {
		if slices.Contains(c.reach.answered, nodes[i].Address) || (p.arrived && len(c.reach.answered) > 0) {
			nodes[i].API = cluster.API{Asked: true, Problem: p.problem, Closed: p.closed}
		}
	}
}

type probe struct {
	problem string
	// answered says that an API server spoke, and arrived that at least its node did.
	answered, arrived bool
	closed            bool
}

func (c *Client) probe(ctx context.Context, node cluster.Node) probe {
	var connected atomic.Bool
	ctx, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectDone: func(_, _ string, err error) { connected.Store(err == nil) },
	}), probeTimeout)
	defer cancel()
	_, err := c.GetAt(ctx, node, "/readyz")
	timeout, isNetwork := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return probe{answered: true}
	case apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err):
		return probe{problem: "answers, but is not ready", answered: true}
	}
	closed := errors.Is(err, syscall.ECONNREFUSED)
	return probe{problem: cluster.NoAnswer, closed: closed, arrived: closed || (connected.Load() && isNetwork && timeout.Timeout())}
}
