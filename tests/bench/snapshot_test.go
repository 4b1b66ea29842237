package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

func TestLargeSnapshot(t *testing.T) {
	rounds(t)
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2}")
	etcd, megabyte := h.Plane.Member("cp-1").Client(), strings.Repeat("x", 1e6)
	for i := range 1000 {
		_, err := etcd.Put(t.Context(), fmt.Sprint("ballast-", i), megabyte)
		require.NoError(t, err)
	}
	h.Set(t, "talosVersion", "v1.13.11")
	used := measure(t, h, "up", "--yes", "--skip-preview")

	snapshots, err := filepath.Glob(filepath.Join(h.Workspace.BackupDir(), "*", "etcd.snapshot"))
	require.NoError(t, err)
	require.Len(t, snapshots, 1)
	snapshot, err := os.Stat(snapshots[0])
	require.NoError(t, err)
	fmt.Printf("\n%s\n  a hop with a snapshot of %d MB: provider %.1f s, %d MB anonymous, %d MB with mapped files\n",
		t.Name(), snapshot.Size()/1e6, used.inside.Seconds(), used.anonymous, used.resident)
}
