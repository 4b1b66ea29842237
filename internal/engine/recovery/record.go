package recovery

import (
	"context"
	"errors"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// record rewrites the progress record that came back with the snapshot, in which the backup's hop is still under way.
// The snapshot has that hop's lock too, which this takes over and gives up.
func (r *run) record(ctx context.Context, from *backup.Backup) error {
	held, err := lock.Take(ctx, r.Kube, r.Run, "a restore", r.Awaiting)
	if errors.As(err, new(guard.Finding)) {
		// A hop has begun since, and writes its own.
		return nil
	} else if err != nil {
		return err
	}
	defer held.Release(ctx)
	var records cluster.Progress
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		records, _, err = r.Kube.Progress(ctx)
		return err
	})
	if err != nil {
		return err
	}
	summary := cluster.Summary{Component: cluster.Restore, Phase: cluster.PhaseCompleted, Message: "restored from the backup " + backup.NameOf(from.Folder)}
	for key, record := range records {
		if !record.Unfinished() {
			continue
		}
		record.Phase, record.Paused = cluster.PhaseRunning, "the cluster was restored to a backup from the middle of this hop"
		if err := r.Kube.WriteProgress(ctx, summary, key, &record); err != nil {
			return err
		}
	}
	return r.Kube.WriteProgress(ctx, summary, "", nil)
}
