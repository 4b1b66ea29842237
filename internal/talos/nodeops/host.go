package nodeops

import (
	"context"
	"slices"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// HostOf looks on a node for the files that a config needs. One that cannot be read may well be there.
func HostOf(ctx context.Context, client talos.Upgrader, node cluster.Node, config *machineconfig.Config) machineconfig.Host {
	missing := slices.DeleteFunc(config.NeededFiles(), func(path string) bool {
		there, err := client.HasFile(ctx, node.Address, path)
		return there || err != nil
	})
	return machineconfig.Host{Missing: missing, Extended: len(node.Talos.Extensions) > 0}
}
