package kubeadm

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/evidence"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Read asks a node's host how it stands, and fails unless that host is the node's.
func (c *Client) Read(ctx context.Context, node cluster.Node) (cluster.Machine, error) {
	fields, err := c.askUnproved(ctx, node, Script("machine"))
	if err != nil {
		return cluster.Machine{}, err
	}
	if err := c.isHostOf(node, fields); err != nil {
		c.proved.Delete(node.Name)
		return cluster.Machine{}, fmt.Errorf("the host %s is not this Node: %w; name the right one in hop:ssh.hosts", c.Destination(ctx, node), err)
	}
	c.proved.Store(node.Name, cluster.Node{Name: node.Name, Address: node.Address, ControlPlane: fields.Word("role") == "control-plane"})
	machine := cluster.Machine{Nodename: node.Name, OS: cluster.OS{Name: Name}, BootID: fields.Word("boot"), Stage: "running"}
	var booted int64
	var blocks, free, blockSize uint64
	if _, err := fmt.Sscan(fields["booted"]+fields["disk"], &booted, &blocks, &free, &blockSize); err != nil {
		return cluster.Machine{}, fmt.Errorf("reading its boot time and its free space: %w", err)
	}
	machine.Booted, machine.Disk = time.Unix(booted, 0), cluster.Disk{Size: blocks * blockSize, Available: free * blockSize}
	machine.Labels = parseLabels(fields)
	switch kubelet := fields.Word("kubelet"); {
	case fields.Word("system") == "stopping":
		machine.Stage, machine.Unready = "shutting down", "it is shutting down"
	case kubelet != "active":
		machine.Unready = "its kubelet's unit is " + kubelet
	}
	return machine, nil
}

// parseLabels reads a host's /var/lib/hop/labels, which is stored data.
func parseLabels(fields Fields) (labels []cluster.Label) {
	for _, line := range fields.Lines("labels") {
		name, boot, _ := strings.Cut(line, " ")
		labels = append(labels, cluster.Label{Name: name, Boot: boot})
	}
	return labels
}

// IsControlPlane is what the host said when it was last read.
func (c *Client) IsControlPlane(node cluster.Node) bool {
	seen, ok := c.proved.Load(node.Name)
	return ok && seen.(cluster.Node).ControlPlane
}

func (c *Client) prove(ctx context.Context, node cluster.Node) error {
	_, isNode := c.proved.Load(node.Name)
	if _, isMember := c.members.Load(node.Name); isNode || isMember {
		return nil
	}
	_, err := c.Read(ctx, node)
	return err
}

// ProveMember fails unless a host runs the member of an external etcd that it is taken for. It gives the member's data folder.
func (c *Client) ProveMember(ctx context.Context, host cluster.Node, member string) (string, error) {
	fields, err := c.askUnproved(ctx, host, Script("etcd-host"))
	switch {
	case err != nil:
		return "", err
	case fields.Word("name") != member:
		return "", fmt.Errorf("the host %s has no systemd unit etcd with the member name %s", c.Destination(ctx, host), member)
	case !path.IsAbs(fields.Word("data")):
		return "", errors.New("its unit etcd names no data folder")
	}
	c.members.Store(host.Name, true)
	return fields.Word("data"), nil
}

// isHostOf does not go by the machine ID, which clones of one image share. Two clusters may well have the same names.
func (c *Client) isHostOf(node cluster.Node, fields Fields) error {
	if boot := node.Object.Status.NodeInfo.BootID; boot != "" && boot == fields.Word("boot") {
		c.identities.Store(node.Name, fields["identity"])
		return nil
	}
	// After a reboot, this spares a kubeconfig that goes through a proxy from having the cluster's authority.
	if before, _ := c.identities.Load(node.Name); before == fields["identity"] && before != "" {
		return nil
	}
	identity, err := cert.ParseCertsPEM([]byte(fields["identity"]))
	if err != nil {
		return errors.New("it has no kubelet with a certificate in /etc/kubernetes/kubelet.conf")
	}
	if name := strings.TrimPrefix(identity[0].Subject.CommonName, "system:node:"); name != node.Name {
		return fmt.Errorf("its kubelet is that of %q", name)
	}
	authorities, _ := cert.ParseCertsPEM(c.Authority)
	if !slices.ContainsFunc(authorities, func(ca *x509.Certificate) bool { return identity[0].CheckSignatureFrom(ca) == nil }) {
		return errors.New("its kubelet's certificate is not from the kubeconfig's authority")
	}
	return nil
}

// ReadFile gives fs.ErrNotExist for a file that is missing.
func (c *Client) ReadFile(ctx context.Context, address, path string) ([]byte, error) {
	known := c.Known(ctx)
	i := slices.IndexFunc(known, func(node cluster.Node) bool { return node.Address == address })
	if i < 0 {
		return nil, fmt.Errorf("the host at %s has not answered", address)
	}
	fields, err := c.Ask(ctx, known[i], Script("files", path))
	if content, found := fields[path]; err != nil || found {
		return []byte(content), err
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

// Logs gives those that can be read, by file name.
func (c *Client) Logs(ctx context.Context, node cluster.Node) map[string][]byte {
	fields, _ := c.Ask(ctx, node, Script("logs", strconv.Itoa(evidence.Lines)))
	logs := map[string][]byte{}
	for name, log := range fields {
		if log != "" {
			logs[node.Name+"_"+name] = []byte(log)
		}
	}
	return logs
}

// Seen is a node as Kubernetes shows it now, with the word of its own API server.
func Seen(ctx context.Context, s *session.Session, node cluster.Node) (cluster.Node, error) {
	nodes, _, err := s.Kube.Nodes(ctx, s.Machines)
	if kube.Transient(err) {
		return cluster.Node{}, errors.New("the Kubernetes API does not answer")
	}
	if nodes = slices.DeleteFunc(nodes, func(other cluster.Node) bool { return other.Name != node.Name }); len(nodes) == 0 {
		return cluster.Node{}, cmp.Or(err, errors.New("its Node is gone"))
	}
	s.Kube.AskAPIServers(ctx, nodes)
	return nodes[0], nil
}
