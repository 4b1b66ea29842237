package talos

import (
	"context"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Of is the client behind a session's machines, which must run Talos.
func Of(machines driver.Machines) *Client { return machines.(interface{ API() *Client }).API() }

// API lets Of find the client in a driver that embeds it.
func (c *Client) API() *Client { return c }

// Upgrader is the part of the client that a Talos hop calls.
type Upgrader interface {
	Config(ctx context.Context, node string) (active, staged []byte, err error)
	ApplyConfig(ctx context.Context, node string, config []byte, mode Mode) error
	HasFile(ctx context.Context, node, path string) (bool, error)
	PullImage(ctx context.Context, node cluster.Node, image string, store Store) error
	PullInstaller(ctx context.Context, node cluster.Node, image string) (string, error)
	Install(ctx context.Context, node, image string) error
	Installing(ctx context.Context, node string) (bool, error)
	Upgrade(ctx context.Context, node string, upgrade LegacyUpgrade) error
	Reboot(ctx context.Context, node string, mode policy.RebootMode) error
	Rollback(ctx context.Context, node string) error
	EnableEtcdDowngrade(ctx context.Context, node string, to version.Line) error
	CancelEtcdDowngrade(ctx context.Context, node string) error
}

// UpgraderOf is Of, for that part.
func UpgraderOf(machines driver.Machines) Upgrader { return machines.(Upgrader) }
