package talosdriver

import (
	"context"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

func (m machines) Restart(ctx context.Context, node cluster.Node, mode policy.RebootMode) error {
	return m.Reboot(ctx, node.Address, mode)
}

func (machines) NextBoot(_ context.Context, node cluster.Node) ([]guard.Finding, error) {
	return talosguard.PlainReboot(node), nil
}
