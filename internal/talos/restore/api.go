package restore

import (
	"context"
	"io"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos"
)

// API is the part of the Talos client that a restore calls.
type API interface {
	talos.Upgrader
	DryRunConfig(ctx context.Context, node string, config []byte) (talos.DryRun, error)
	Specs(context.Context, cluster.Node) (map[cluster.Process]cluster.Spec, error)
	InstalledSinceBoot(ctx context.Context, node string) (bool, error)
	KubeletRuns(ctx context.Context, node string) (bool, error)
	RestartKubelet(ctx context.Context, node string) error
	HasFolder(ctx context.Context, node, path string) (bool, error)
	Volumes(ctx context.Context, node string) ([]cluster.LocalVolume, error)
	HasEtcdPartition(ctx context.Context, node string) (bool, error)
	Reset(ctx context.Context, node string, partitions []string) error
	EtcdService(ctx context.Context, node string) (talos.EtcdService, error)
	CopyEtcdDatabase(ctx context.Context, node string, to io.Writer) error
	RecoverEtcd(ctx context.Context, node string, snapshot func(io.Writer) error) error
}

var _ API = (*talos.Client)(nil)

func apiOf(s *session.Observation) API { return s.Machines.(API) }
