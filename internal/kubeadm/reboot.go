package kubeadm

import (
	"context"
	"errors"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Restart reboots a node's host. With force, systemd does not wait for services to stop.
func (c *Client) Restart(ctx context.Context, node cluster.Node, mode policy.RebootMode) error {
	if err := c.prove(ctx, node); err != nil {
		return err
	}
	_, err := c.Change(ctx, node, Script("reboot", string(mode)), nil)
	if errors.As(err, new(ssh.Unreachable)) {
		return driver.Unanswered{Err: err}
	}
	return err
}

// NextBoot blocks on what works on a host only because it was started before something changed.
func (c *Client) NextBoot(ctx context.Context, node cluster.Node) ([]guard.Finding, error) {
	fields, err := c.Ask(ctx, node, Script("next-boot"))
	if problems := fields.Lines("problems"); err == nil && len(problems) > 0 {
		return []guard.Finding{{
			Guard: guard.NextBoot, Level: guard.Block, Subject: node.Name, Next: "Repair that first.",
			Seen: "It may not come back from a reboot as a working node: " + strings.Join(problems, "; ") + ".",
		}}, nil
	}
	return nil, err
}
