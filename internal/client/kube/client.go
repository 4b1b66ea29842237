// Package kube speaks to the Kubernetes API and fills in cluster values.
//
// The API becomes unreachable in every hop, if only because the server in use restarts. So each request has a deadline,
// a connection that fails moves on to the next control plane, and Retry repeats what is safe to repeat.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Namespace is where hop keeps its Lease and its ConfigMap.
const Namespace = metav1.NamespaceSystem

// Client reaches one cluster. It is safe for concurrent use.
type Client struct {
	Core      kubernetes.Interface
	Dynamic   dynamic.Interface
	Discovery discovery.CachedDiscoveryInterface
	Mapper    meta.ResettableRESTMapper
	Config    *rest.Config
	// BeforeChange, if set, can stop each write.
	BeforeChange func(context.Context) error

	servers *failover
	reach   reach
	// renewal is nil where the credentials are not hop's to renew.
	renewal *renewal
	// roles holds, by address, whether a node's machine type is control plane.
	roles sync.Map
}

// New makes a client without calling the cluster.
func New(config *rest.Config) (*Client, error) { return NewRenewing(config, nil) }

// NewRenewing is New for a config that came from an issuer, which is asked again before its certificate expires.
func NewRenewing(config *rest.Config, issue Issuer) (*Client, error) {
	servers, err := newFailover(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, "hop")
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	config.Dial = servers.connections.DialContext
	c := &Client{Config: config, servers: servers}
	if issue != nil {
		c.renewal = &renewal{issue: issue, base: rest.CopyConfig(config)}
		if err := c.renewal.take(config, nil); err != nil {
			return nil, err
		}
		config.Wrap(c.renewal.wrap)
	}
	config.Wrap(servers.watch)
	config.Wrap(c.fence)

	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	typed := rest.CopyConfig(config)
	typed.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	core, err := kubernetes.NewForConfigAndClient(typed, shared)
	if err != nil {
		return nil, err
	}
	dyn, err := dynamic.NewForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	groups, err := discovery.NewDiscoveryClientForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	c.Core, c.Dynamic, c.Discovery = core, dyn, memory.NewMemCacheClient(groups)
	c.Mapper = restmapper.NewDeferredDiscoveryRESTMapper(c.Discovery)
	return c, nil
}

// Close ends every connection.
func (c *Client) Close() { c.servers.connections.CloseAll() }

// FailOverTo names hosts whose API server, on the configured port, can stand in for the configured one.
func (c *Client) FailOverTo(hosts []string) {
	for _, host := range hosts {
		c.servers.add(net.JoinHostPort(host, c.servers.port))
	}
}

// FailOverToNodes does the same for control planes, each on the port that it is seen to serve.
func (c *Client) FailOverToNodes(controlPlanes []cluster.Node) {
	for _, node := range controlPlanes {
		c.servers.add(apiServerAddress(node))
	}
}

// ID is the UID of the kube-system namespace.
func (c *Client) ID(ctx context.Context) (string, error) {
	namespace, err := c.Core.CoreV1().Namespaces().Get(ctx, Namespace, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// ClientCA is the PEM bundle by which the API server knows its clients. It is the same through any proxy.
func (c *Client) ClientCA(ctx context.Context) (string, error) {
	published, err := c.Core.CoreV1().ConfigMaps(Namespace).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the cluster's certificate authority: %w", err)
	}
	return published.Data["client-ca-file"], nil
}
