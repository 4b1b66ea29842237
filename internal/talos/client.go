// Package talos speaks to the Talos API and fills in cluster values.
//
// Any endpoint may be the node that reboots, so each call first finds an endpoint that reaches its node, and has a
// deadline. Reads are tried again through another endpoint. A call that changes a node is sent exactly once.
package talos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/client"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

const (
	probeTimeout = 6 * time.Second
	// probeStagger is the head start that an endpoint gets before the next one is asked too.
	probeStagger = 500 * time.Millisecond
	readTimeout  = 15 * time.Second
	writeTimeout = time.Minute
)

// anyNode addresses whichever endpoint answers.
const anyNode = ""

// Client reaches every node of one cluster. It is safe for concurrent use.
type Client struct {
	// BeforeChange, if set, can stop each call that changes a node.
	BeforeChange func(context.Context) error

	credentials *credentials
	endpoints   []*endpoint
	// routes remembers, by node, the endpoint that last reached it.
	routes sync.Map
}

// Connect reads a talosconfig (a path, its content, or "" for the usual file) and proves that an endpoint answers.
func Connect(ctx context.Context, talosconfig, contextName, userAgent string) (*Client, error) {
	return connect(ctx, talosconfig, contextName, userAgent, false)
}

// ConnectToRead is Connect for a caller that changes nothing. It also takes the roles os:reader and os:operator.
func ConnectToRead(ctx context.Context, talosconfig, contextName, userAgent string) (*Client, error) {
	return connect(ctx, talosconfig, contextName, userAgent, true)
}

// ReadOnly reports whether the client can read no file, no machine config and no kubeconfig.
func (c *Client) ReadOnly() bool { return c.credentials.readOnly }

func connect(ctx context.Context, talosconfig, contextName, userAgent string, toRead bool) (*Client, error) {
	creds, err := loadCredentials(talosconfig, contextName)
	if err != nil {
		return nil, err
	}
	creds.readOnly = toRead && talosguard.OnlyReads(creds.certificate.Subject.Organization)
	if err := creds.check(time.Now()); err != nil {
		return nil, err
	}
	c := &Client{credentials: creds}
	for _, address := range creds.context.Endpoints {
		c.endpoints = append(c.endpoints, &endpoint{address: address, context: creds.context, userAgent: userAgent})
	}
	if _, err := c.route(ctx, anyNode); err != nil {
		c.Close()
		return nil, creds.explain(err)
	}
	return c, nil
}

// Close ends every connection.
func (c *Client) Close() {
	for _, e := range c.endpoints {
		e.retire()
	}
}

// Hosts are the endpoints without their ports. They are usually control planes.
func (c *Client) Hosts() []string {
	var hosts []string
	for _, e := range c.endpoints {
		hosts = append(hosts, e.host())
	}
	return hosts
}

// COSI gives a node's resources, and the context, with its deadline, in which to read them.
func (c *Client) COSI(ctx context.Context, node string) (context.Context, state.State, context.CancelFunc) {
	e, err := c.route(ctx, node)
	if err != nil {
		// The caller's own read then fails, with the cause.
		e = c.endpoints[0]
	}
	api, release, err := e.use()
	if err != nil {
		panic(fmt.Sprintf("a talosconfig that connected once no longer does: %v", err))
	}
	ctx, cancel := context.WithTimeout(addressed(ctx, node), readTimeout)
	return ctx, api.COSI, sync.OnceFunc(func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.routes.Delete(node)
		}
		cancel()
		release()
	})
}

type call func(ctx context.Context, api *client.Client) error

// read makes a call that is safe to repeat.
func (c *Client) read(ctx context.Context, node string, fn call) error {
	_, known := c.routes.Load(node)
	err := c.send(ctx, node, readTimeout, fn)
	if known && Interrupted(err) && ctx.Err() == nil {
		err = c.send(ctx, node, readTimeout, fn)
	}
	return err
}

// write makes a call once, through an endpoint that reached the node a moment ago.
func (c *Client) write(ctx context.Context, node string, timeout time.Duration, fn call) error {
	if c.BeforeChange != nil {
		if err := c.BeforeChange(ctx); err != nil {
			return wait.Final(err)
		}
	}
	c.routes.Delete(node)
	sent := false
	err := c.send(ctx, node, timeout, func(ctx context.Context, api *client.Client) error {
		sent = true
		return fn(ctx, api)
	})
	if sent && Interrupted(err) {
		return driver.Unanswered{Err: err}
	}
	return err
}

func (c *Client) send(ctx context.Context, node string, timeout time.Duration, fn call) error {
	e, err := c.route(ctx, node)
	if err == nil {
		err = e.call(ctx, node, timeout, fn)
	}
	if err == nil {
		return nil
	}
	if Interrupted(err) {
		c.routes.Delete(node)
		// An expired certificate fails each handshake, which looks just like a node that is still rebooting.
		if expired := c.credentials.check(time.Now()); expired != nil {
			return wait.Final(expired)
		}
	}
	return plain(err)
}

// route finds an endpoint that reaches the node, starting with the node itself.
func (c *Client) route(ctx context.Context, node string) (*endpoint, error) {
	if e, ok := c.routes.Load(node); ok {
		return e.(*endpoint), nil
	}
	order := slices.Clone(c.endpoints)
	if own := slices.IndexFunc(order, func(e *endpoint) bool { return e.host() == node }); own > 0 {
		order[0], order[own] = order[own], order[0]
	}

	type answer struct {
		from *endpoint
		err  error
	}
	answers := make(chan answer, len(order))
	var firstErr error
	for asked, failed := 0, 0; failed < len(order); {
		if asked < len(order) {
			go func(e *endpoint) { answers <- answer{e, e.call(ctx, node, probeTimeout, probe)} }(order[asked])
			asked++
		}
		select {
		case <-time.After(probeStagger):
		case a := <-answers:
			if a.err == nil {
				c.routes.Store(node, a.from)
				return a.from, nil
			}
			if failed++; firstErr == nil {
				firstErr = a.err
			}
		}
	}
	return nil, firstErr
}

func probe(ctx context.Context, api *client.Client) error {
	_, err := api.Version(ctx)
	return err
}

func addressed(ctx context.Context, node string) context.Context {
	if node == anyNode {
		return ctx
	}
	return client.WithNode(ctx, node)
}
