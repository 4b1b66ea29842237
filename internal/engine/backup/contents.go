package backup

import (
	"bytes"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// DiagnosticsFile begins with a table of the nodes.
const DiagnosticsFile = "diagnostics.txt"

// ListedNodes needs no key. It is empty for a backup of 0.1.0 or 0.2.0.
func (m Manifest) ListedNodes() (nodes []cluster.Node) {
	for _, saved := range m.Nodes {
		node := cluster.Node{Name: saved.Name, Address: saved.Address, ControlPlane: saved.ControlPlane}
		node.OS.Version, _ = version.Parse(saved.OSVersion)
		if kubernetes, err := version.Parse(saved.Kubernetes); err == nil {
			node.Runs = map[cluster.Process]cluster.Running{cluster.Kubelet: {Version: kubernetes}}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// File gives one of the backup's files in clear.
func (b *Backup) File(name string) ([]byte, error) {
	var content bytes.Buffer
	if err := b.read(name, &content); err != nil {
		return nil, fmt.Errorf("%s: %w", b.stored(name), err)
	}
	return content.Bytes(), nil
}

// ReadNodes gives the cluster's nodes as they were, with the config of each that answered.
func (b *Backup) ReadNodes() (nodes []cluster.Node, err error) {
	if nodes = b.ListedNodes(); nodes == nil {
		diagnostics, err := b.File(DiagnosticsFile)
		if err != nil {
			return nil, err
		}
		nodes = report.DiagnosedNodes(string(diagnostics))
	}
	for i, node := range nodes {
		if name := ConfigFile(node.Name); b.Files[name] != "" && err == nil {
			nodes[i].Config, err = b.File(name)
		}
	}
	return nodes, err
}

// Snapshot streams etcd's snapshot in clear.
func (b *Backup) Snapshot(to io.Writer) error { return b.read(SnapshotFile, to) }

// Recipients are the public keys of the identities that the backup was unlocked with.
func (b *Backup) Recipients() (keys []string) {
	for _, identity := range b.identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			keys = append(keys, identity.Recipient().String())
		case *age.HybridIdentity:
			keys = append(keys, identity.Recipient().String())
		}
	}
	return keys
}
