package talosdriver

import (
	"context"
	"iter"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

func (m machines) CiliumNode(ctx context.Context, node cluster.Node) (guard.CiliumNode, error) {
	config, err := machineconfig.Parse(node.Config)
	if err != nil {
		return guard.CiliumNode{}, err
	}
	mark, err := m.ReadFile(ctx, node.Address, guard.SrcValidMarkFile)
	if err != nil {
		return guard.CiliumNode{}, err
	}
	hasBTF, err := m.HasFile(ctx, node.Address, guard.BTFFile)
	return guard.CiliumNode{
		Name: node.Name, ForwardsDNS: config.ForwardsKubeDNSToHost(), HasBTF: hasBTF,
		SrcValidMark: strings.TrimSpace(string(mark)) == "1" || config.Sysctl(guard.SrcValidMark) == "1",
	}, err
}

// InlineManifests yields none for a config that cannot be read, which has a finding of its own.
func (machines) InlineManifests(node cluster.Node) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			return
		}
		for _, manifest := range config.InlineManifests() {
			if !yield(manifest.Name, manifest.Contents) {
				return
			}
		}
	}
}
