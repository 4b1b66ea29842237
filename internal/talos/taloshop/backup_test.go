package taloshop_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func TestBackups(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.36.2\ncontrolPlanes: 3\nworkers: 1\ncilium: {version: 1.18.12}")
	hop := to("v1.13.11")
	backups := func() []string {
		folders, err := filepath.Glob(filepath.Join(b.settings.BackupDir, "[0-9]*"))
		require.NoError(t, err)
		return folders
	}

	t.Run("a bloated etcd is backed up, and then defragmented, leader last", func(t *testing.T) {
		etcd := b.Plane.Member("cp-1").Client()
		for range 12 {
			_, err := etcd.Put(t.Context(), "bloat", strings.Repeat("x", 1<<20))
			require.NoError(t, err)
		}
		deleted, err := etcd.Delete(t.Context(), "bloat")
		require.NoError(t, err)
		_, err = etcd.Compact(t.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical())
		require.NoError(t, err)
		var leader string
		require.Eventually(t, func() bool {
			c, err := b.session.Observe(t.Context())
			if err != nil {
				return false
			}
			leader = c.Etcd.Leader()
			for _, member := range c.Etcd.Members {
				if member.DBSize-member.DBSizeInUse < 10<<20 {
					return false
				}
			}
			return true
		}, time.Minute, 100*time.Millisecond)

		said, err := b.up(t, hop, only(leader))
		require.NoError(t, err)
		require.Contains(t, said, "of it free: defragment after the backup")
		require.Len(t, b.Journal.Nodes(journal.Defrag), 3)
		require.Equal(t, leader, b.Journal.Nodes(journal.Defrag)[2])
		var order []journal.Event
		for _, entry := range b.Journal.Entries(journal.Snapshot, journal.Defrag, journal.Install, journal.Forfeit, journal.Reboot) {
			order = append(order, entry.Event)
		}
		require.Equal(t, []journal.Event{journal.Snapshot, journal.Defrag, journal.Defrag, journal.Defrag, journal.Install, journal.Forfeit, journal.Reboot}, order)

		require.Len(t, backups(), 1)
		for _, name := range []string{
			"etcd.snapshot", "manifest.json", "RECOVERY.md", "REPORT.md", "diagnostics.txt", "machine-configs/cp-3.yaml",
			"machine-configs/worker-1.yaml", "helm/kube-system/cilium.values.yaml", "cilium/cilium-config.yaml",
		} {
			info, err := os.Stat(filepath.Join(backups()[0], name))
			require.NoError(t, err)
			require.Equal(t, os.FileMode(0o600), info.Mode(), name)
		}
	})

	for _, fault := range []scenario.Fault{scenario.SnapshotTruncated, scenario.SnapshotCorrupt} {
		t.Run(string(fault)+" stops the hop, and spares the earlier backup", func(t *testing.T) {
			before := backups()
			for _, node := range b.Nodes() {
				node.SetFaults(fault)
			}
			_, err := b.up(t, hop)
			require.ErrorContains(t, err, "the backup failed, and no hop runs without one")
			require.ErrorContains(t, err, "cut short or damaged")
			require.Empty(t, b.Journal.Entries(journal.Cordon, journal.Install, journal.Reboot))
			require.Equal(t, before, backups())
			require.FileExists(t, filepath.Join(before[0], "etcd.snapshot"))
			require.Contains(t, b.tidy(t)["hop.talos"], `"phase":"Completed"`, "a hop that never began keeps the way back")
		})
	}
}
