package kube

import (
	"context"
	"net"
	"strings"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// At is the config for one control plane's own API server.
func (c *Client) At(node cluster.Node) (*rest.Config, error) { return c.at(apiServerAddress(node)) }

// ForStreams is the config for an exec, whose transport dials for itself and so cannot fail over. It names the server
// that answered last.
func (c *Client) ForStreams() (*rest.Config, error) {
	if address := c.servers.inUse(); address != c.servers.configured {
		return c.at(address)
	}
	return c.Config, nil
}

func (c *Client) at(address string) (*rest.Config, error) {
	server, _, err := rest.DefaultServerUrlFor(c.Config)
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.Config)
	config.Host = "https://" + address
	// Talos puts the cluster's endpoint in every API server's certificate.
	if config.ServerName == "" {
		config.ServerName = server.Hostname()
	}
	config.Dial, config.WrapTransport, config.Timeout = nil, nil, readTimeout
	if c.renewal != nil {
		config.CertData, config.KeyData = c.renewal.pem()
	}
	return config, nil
}

func apiServerAddress(node cluster.Node) string {
	port := "6443"
	for _, arg := range node.Runs[cluster.APIServer].Args {
		if value, ok := strings.CutPrefix(arg, "--secure-port="); ok {
			port = value
		}
	}
	return net.JoinHostPort(node.Address, port)
}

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
