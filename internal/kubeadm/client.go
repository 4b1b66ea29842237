// Package kubeadm reaches the hosts of a cluster that kubeadm or kubespray has set up. All that it does on a host is in
// the scripts beside it.
package kubeadm

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Name is the distribution's.
const Name = "kubeadm"

// Releases is where Kubernetes publishes its binaries.
const Releases = "https://dl.k8s.io"

// readTimeout bounds a script that only reads.
const readTimeout = 45 * time.Second

//go:embed scripts/*.sh
var scripts embed.FS

// Script gives one of the scripts, after the functions that all share.
func Script(name string, args ...string) ssh.Script {
	shared, _ := scripts.ReadFile("scripts/shared.sh")
	own, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err)
	}
	return ssh.Script{Name: name, Text: string(shared) + string(own), Args: args}
}

// Settings say how the hosts are reached.
type Settings struct {
	// Config is a file in place of the operator's ~/.ssh/config.
	Config, User string
	// Hosts has the destination for ssh, by the name of a Node or of an external etcd member.
	Hosts map[string]string
	// Binaries stands in for Releases.
	Binaries string
	// ClusterName and Authority come from the kubeconfig.
	ClusterName string
	Authority   []byte
	// Remembered gives the nodes of the latest backup.
	Remembered func() []cluster.Node
}

// Client is safe for concurrent use.
type Client struct {
	Settings
	ssh   *ssh.Client
	fence func(context.Context) error

	// destinations holds each name's host, and proved the cluster.Node of each host that was found to be it.
	// members has the hosts that were found to run a member of an external etcd.
	destinations, proved, members sync.Map
	// identities has the certificate of each kubelet that was seen in the boot which its Node reports.
	identities sync.Map
}

// Connect reaches no host yet. The client calls fence before each change.
func Connect(settings Settings, fence func(context.Context) error) (*Client, error) {
	client, err := ssh.New(settings.Config, settings.User)
	return &Client{Settings: settings, ssh: client, fence: fence}, err
}

// Of finds the client in a driver that embeds it.
func Of(machines driver.Machines) *Client { return machines.(interface{ Hosts() *Client }).Hosts() }

// Mirror is where the hosts get binaries.
func (c *Client) Mirror() string { return cmp.Or(c.Binaries, Releases) }

// Close ends the connections.
func (c *Client) Close() { c.ssh.Close() }

// Destination is what ssh is given for a node: its entry in the settings, its name if ssh's config knows that, or its address.
func (c *Client) Destination(ctx context.Context, node cluster.Node) string {
	if known, ok := c.destinations.Load(node.Name); ok {
		return known.(string)
	}
	host := c.Hosts[node.Name]
	if host == "" && c.ssh.HasEntry(ctx, node.Name) {
		host = node.Name
	}
	if host = cmp.Or(host, node.Address, node.Name); ctx.Err() == nil {
		c.destinations.Store(node.Name, host)
	}
	return host
}

// Known lists the nodes that were seen, and those that the latest backup and the settings name.
func (c *Client) Known(context.Context) []cluster.Node {
	nodes, others := c.seen(), slices.Clone(c.Remembered())
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		others = append(others, cluster.Node{Name: name, Address: name})
	}
	for _, other := range others {
		if !slices.Contains(cluster.Names(nodes), other.Name) {
			nodes = append(nodes, other)
		}
	}
	slices.SortFunc(nodes, func(a, b cluster.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

func (c *Client) seen() (nodes []cluster.Node) {
	for _, node := range c.proved.Range {
		nodes = append(nodes, node.(cluster.Node))
	}
	return nodes
}

// Stream runs a script on a node's host, once that is proved to be the node's.
func (c *Client) Stream(ctx context.Context, node cluster.Node, script ssh.Script, input io.Reader, output io.Writer) error {
	if err := c.prove(ctx, node); err != nil {
		return err
	}
	return c.ssh.Run(ctx, c.Destination(ctx, node), script, input, output)
}

// Download runs a script whose one field holds any bytes, and streams those.
func (c *Client) Download(ctx context.Context, node cluster.Node, script ssh.Script, to io.Writer) error {
	from, output := io.Pipe()
	defer from.Close()
	go func() { output.CloseWithError(c.Stream(ctx, node, script, nil, output)) }()
	content := bufio.NewReader(from)
	// The field's name stands between two zeros.
	for range 2 {
		if _, err := content.ReadBytes(0); err != nil {
			return err
		}
	}
	_, err := content.WriteTo(to)
	return err
}

// Dial connects to an address from a node's host.
func (c *Client) Dial(ctx context.Context, node cluster.Node, address string) (net.Conn, error) {
	if err := c.prove(ctx, node); err != nil {
		return nil, err
	}
	return c.ssh.Dial(c.Destination(ctx, node), address)
}

// Ask runs a script that changes nothing.
func (c *Client) Ask(ctx context.Context, node cluster.Node, script ssh.Script) (Fields, error) {
	if err := c.prove(ctx, node); err != nil {
		return nil, err
	}
	return c.askUnproved(ctx, node, script)
}

func (c *Client) askUnproved(ctx context.Context, node cluster.Node, script ssh.Script) (Fields, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var output strings.Builder
	err := c.ssh.Run(ctx, c.Destination(ctx, node), script, nil, &output)
	return parseFields(output.String()), err
}

// Change runs a script that is safe to repeat. Its input may be nil.
func (c *Client) Change(ctx context.Context, node cluster.Node, script ssh.Script, input io.Reader) (Fields, error) {
	if err := c.Fence(ctx); err != nil {
		return nil, err
	}
	return c.collect(ctx, node, script, input)
}

// AskSlowly is Ask for a script that uses the network. The caller bounds it.
func (c *Client) AskSlowly(ctx context.Context, node cluster.Node, script ssh.Script) (Fields, error) {
	return c.collect(ctx, node, script, nil)
}

func (c *Client) collect(ctx context.Context, node cluster.Node, script ssh.Script, input io.Reader) (Fields, error) {
	var output strings.Builder
	err := c.Stream(ctx, node, script, input, &output)
	return parseFields(output.String()), err
}

// Fence confirms the cluster's lock.
func (c *Client) Fence(ctx context.Context) error { return c.fence(ctx) }

// Fields is a script's answer. A file's field is its path.
type Fields map[string]string

// parseFields skips what a login script has printed before the first field.
func parseFields(output string) Fields {
	fields, parts := Fields{}, strings.Split(output, "\x00")
	for i := 1; i+1 < len(parts); i += 2 {
		fields[parts[i]] = parts[i+1]
	}
	return fields
}

// Word is a field without the space around it.
func (f Fields) Word(name string) string { return strings.TrimSpace(f[name]) }

// Lines are those of a field that are not empty.
func (f Fields) Lines(name string) []string {
	return strings.FieldsFunc(f[name], func(r rune) bool { return r == '\n' })
}
