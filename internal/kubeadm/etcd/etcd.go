// Package etcd reaches the etcd of a kubeadm cluster, stacked or external, as its API servers do: from a control plane,
// and with their certificate.
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	callTimeout       = 5 * time.Second
	defragmentTimeout = 10 * time.Minute
)

// Client is safe for concurrent use. Close must follow.
type Client struct {
	hosts *kubeadm.Client

	mu sync.Mutex
	// ways are by the control plane's name, and connections by that and the address.
	ways        map[string]*way
	connections map[string]*grpc.ClientConn
	// routes has, by member, the connection on which it last answered.
	routes map[uint64]*grpc.ClientConn
}

var _ driver.Etcd = (*Client)(nil)

// way is how one control plane's API server reaches etcd.
type way struct {
	node    cluster.Node
	servers []string
	stacked bool
	tls     *tls.Config
}

// New connects to nothing yet.
func New(hosts *kubeadm.Client) *Client {
	return &Client{hosts: hosts, ways: map[string]*way{}, connections: map[string]*grpc.ClientConn{}, routes: map[uint64]*grpc.ClientConn{}}
}

// Close ends the connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, connection := range c.connections {
		_ = connection.Close()
	}
}

// wayOf goes by the API server's flags, as kubeadm's config can be wrong.
func (c *Client) wayOf(ctx context.Context, node cluster.Node) (*way, error) {
	c.mu.Lock()
	known := c.ways[node.Name]
	c.mu.Unlock()
	if known != nil {
		return known, nil
	}
	fields, err := c.hosts.Ask(ctx, node, kubeadm.Script("etcd-access"))
	if err != nil {
		return nil, err
	}
	w := &way{node: node, servers: strings.Split(fields.Word("servers"), ","), stacked: fields.Word("stacked") != "", tls: &tls.Config{RootCAs: x509.NewCertPool()}}
	if w.servers[0] == "" {
		return nil, errors.New("its API server's manifest names no etcd")
	}
	if fields["certfile"] != "" {
		pair, err := tls.X509KeyPair([]byte(fields["certfile"]), []byte(fields["keyfile"]))
		if err != nil {
			return nil, fmt.Errorf("its API server's certificate for etcd: %w", err)
		}
		w.tls.Certificates = []tls.Certificate{pair}
	}
	w.tls.RootCAs.AppendCertsFromPEM([]byte(fields["cafile"]))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ways[node.Name] = w
	return w, nil
}

// call makes one bounded call. A connection that has failed is dropped, so that the next call need not wait out a backoff.
func (c *Client) call(ctx context.Context, w *way, address string, do func(context.Context, *grpc.ClientConn) error) error {
	server, err := url.Parse(address)
	if err != nil {
		return err
	}
	security := credentials.NewTLS(w.tls)
	if server.Scheme == "http" {
		security = insecure.NewCredentials()
	}
	key := w.node.Name + " " + address
	c.mu.Lock()
	connection := c.connections[key]
	if connection == nil {
		connection, err = grpc.NewClient("passthrough:///"+server.Host, grpc.WithTransportCredentials(security), grpc.WithNoProxy(),
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return c.hosts.Dial(ctx, w.node, address) }))
	}
	if err == nil {
		c.connections[key] = connection
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err = do(ctx, connection); err == nil {
		return nil
	}
	if connection.GetState() != connectivity.Ready {
		c.mu.Lock()
		delete(c.connections, key)
		c.mu.Unlock()
		_ = connection.Close()
	}
	return plain(err)
}

// plain drops gRPC's layers from an error.
func plain(err error) error {
	if err == nil {
		return nil
	} else if status.Code(err) == codes.DeadlineExceeded {
		return errors.New("it does not answer")
	}
	message := status.Convert(err).Message()
	return errors.New(strings.Trim(strings.TrimPrefix(message, "connection error: desc = "), `"`))
}

func (c *Client) route(member cluster.Member) (etcdserverpb.MaintenanceClient, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes[member.ID] == nil {
		return nil, fmt.Errorf("etcd on %s has not answered", member.Hostname)
	}
	return etcdserverpb.NewMaintenanceClient(c.routes[member.ID]), nil
}

// Snapshot streams a member's database, which ends in its SHA-256.
func (c *Client) Snapshot(ctx context.Context, member cluster.Member, to io.Writer) error {
	maintenance, err := c.route(member)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := maintenance.Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	for err == nil {
		var part *etcdserverpb.SnapshotResponse
		if part, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			_, err = to.Write(part.Blob)
		}
	}
	return err
}

// Defragment blocks the member while it runs.
func (c *Client) Defragment(ctx context.Context, member cluster.Member) error {
	maintenance, err := c.route(member)
	if err = cmp.Or(err, c.hosts.Fence(ctx)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, defragmentTimeout)
	defer cancel()
	_, err = maintenance.Defragment(ctx, &etcdserverpb.DefragmentRequest{})
	return plain(err)
}

// MoveLeader prefers a member that is upgraded already, so that leadership need not move again.
func (c *Client) MoveLeader(ctx context.Context, leader cluster.Member) error {
	known := slices.DeleteFunc(c.hosts.Known(ctx), func(node cluster.Node) bool { return !node.ControlPlane })
	others := slices.DeleteFunc(c.Status(ctx, known).Members, func(m cluster.Member) bool { return m.ID == leader.ID || !m.Votes() })
	if len(others) == 0 {
		return errors.New("no other member is healthy")
	}
	maintenance, err := c.route(leader)
	if err = cmp.Or(err, c.hosts.Fence(ctx)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	successor := slices.MaxFunc(others, func(a, b cluster.Member) int { return a.Version.Compare(b.Version) })
	_, err = maintenance.MoveLeader(ctx, &etcdserverpb.MoveLeaderRequest{TargetID: successor.ID})
	return plain(err)
}
