package spec

import (
	"context"

	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/kubeadm"
	kubeadmrestore "github.com/hop-cluster/hop/internal/kubeadm/restore"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos"
	talosrestore "github.com/hop-cluster/hop/internal/talos/restore"
)

// Restore takes a cluster back to a backup, in the way of its distribution. wipe names nodes of a Talos cluster.
func Restore(ctx context.Context, conn *session.Session, request recovery.Request, wipe []string) (recovery.Result, error) {
	_, ofKubeadm := request.Backup.Files[kubeadm.EtcdFile]
	made := map[bool]string{true: kubeadm.Name, false: talos.Name}[ofKubeadm]
	switch {
	case conn.Machines.Name() != made:
		return recovery.Result{}, guard.Finding{
			Guard: guard.WrongCluster, Level: guard.Refuse, Next: "Run this in that cluster's project, or pass its credentials as flags.",
			Seen: "The backup is of a " + made + " cluster, and hop has no way to the machines of one.",
		}
	case !ofKubeadm:
		return talosrestore.Restore{Request: request, Wipe: wipe}.Run(ctx, conn)
	case len(wipe) > 0:
		return recovery.Result{}, conn.Require(talos.Name, "--wipe")
	}
	return kubeadmrestore.Run(ctx, conn, request)
}
