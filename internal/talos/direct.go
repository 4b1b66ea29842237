package talos

import (
	"context"
	"net"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
)

// directTimeout is short, since a node that only an endpoint can reach costs it once in every config hop.
const directTimeout = 3 * time.Second

// ConfigDirectly reads a node's active config over a new connection to the node itself. No other call proves that it
// can still be reached: an endpoint keeps its connection to a node, and a firewall lets such a one live.
func (c *Client) ConfigDirectly(ctx context.Context, node string) (active []byte, err error) {
	first := c.endpoints[0]
	own := &endpoint{address: node, context: first.context, userAgent: first.userAgent}
	if _, port, err := net.SplitHostPort(first.hostPort()); err == nil {
		own.address = net.JoinHostPort(node, port)
	}
	defer own.retire()
	err = own.call(ctx, anyNode, directTimeout, func(ctx context.Context, api *client.Client) error {
		active, _, err = configs(ctx, api.COSI)
		return err
	})
	if err != nil {
		return nil, plain(err)
	}
	return active, nil
}
