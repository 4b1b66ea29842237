package backup

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// DiagnosticsFile begins with a table of the nodes.
const DiagnosticsFile = "diagnostics.txt"

// ReadNodes gives the cluster's nodes as they were, with the config of each that answered.
func (b *Backup) ReadNodes() (nodes []cluster.Node, err error) {
	for _, saved := range b.Nodes {
		node := cluster.Node{Name: saved.Name, Address: saved.Address, ControlPlane: saved.ControlPlane}
		node.OS.Version, _ = version.Parse(saved.OSVersion)
		if kubernetes, err := version.Parse(saved.Kubernetes); err == nil {
			node.Runs = map[cluster.Process]cluster.Running{cluster.Kubelet: {Version: kubernetes}}
		}
		nodes = append(nodes, node)
	}
	if nodes == nil {
		var diagnostics strings.Builder
		if err := b.read(DiagnosticsFile, &diagnostics); err != nil {
			return nil, fmt.Errorf("%s: %w", b.stored(DiagnosticsFile), err)
		}
		nodes = report.DiagnosedNodes(diagnostics.String())
	}
	for i, node := range nodes {
		if name := ConfigFile(node.Name); b.Files[name] != "" {
			var text bytes.Buffer
			if err := b.read(name, &text); err != nil {
				return nil, fmt.Errorf("%s: %w", b.stored(name), err)
			}
			nodes[i].Config = text.Bytes()
		}
	}
	return nodes, nil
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
