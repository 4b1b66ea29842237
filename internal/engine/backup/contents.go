package backup

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// DiagnosticsFile begins with a table of the nodes.
const DiagnosticsFile = "diagnostics.txt"

// Nodes are the cluster's nodes as they were: name, address, Talos, and the config of each that answered.
func (b *Backup) Nodes() (nodes []cluster.Node, err error) {
	var diagnostics strings.Builder
	if err := b.read(DiagnosticsFile, &diagnostics); err != nil {
		return nil, fmt.Errorf("%s: %w", b.stored(DiagnosticsFile), err)
	}
	for _, node := range report.DiagnosedNodes(diagnostics.String()) {
		if name := configFile(node.Name); b.Files[name] != "" {
			var text bytes.Buffer
			if err := b.read(name, &text); err != nil {
				return nil, fmt.Errorf("%s: %w", b.stored(name), err)
			}
			config, err := machineconfig.Parse(text.Bytes())
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.stored(name), err)
			}
			node.Config, node.ControlPlane = text.Bytes(), config.ControlPlane()
		}
		nodes = append(nodes, node)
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
