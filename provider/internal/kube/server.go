package kube

import (
	"context"

	"k8s.io/client-go/discovery"

	"github.com/hop-cluster/hop/provider/internal/cluster"
)

// GetAt reads a path such as /readyz from one control plane's own API server, and from no other.
func (c *Client) GetAt(ctx context.Context, node cluster.Node, path string) ([]byte, error) {
	config, err := c.At(node)
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return server.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Raw()
}
