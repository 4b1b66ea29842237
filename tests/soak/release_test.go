package soak_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

// TestAHopThatAReleaseBeganIsFinished builds each release from git history, and kills its provider at points spread
// over a hop. This checkout must verify the backups that the release took, finish its hop, and restore the last backup.
// The sample is one Talos hop on one node.
func TestAHopThatAReleaseBeganIsFinished(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	t.Parallel()
	kinds, size, parts := kinds, fiveNodes, 4
	if !full {
		kinds, size, parts = []kind{talosLifecycle}, oneNode, 2
	}
	for _, kind := range kinds {
		for _, version := range toolstest.Releases {
			t.Run(kind.name+"/"+version, func(t *testing.T) {
				t.Parallel()
				dir := toolstest.Release(t, version)
				require.NoError(t, stack.Build(t.Context(), dir))
				r := released{setup{kind, size}.start(t), version}
				r.Up(t).Succeeds()
				r.firstRun = []string{"--cwd", dir, "--config-file", r.StackFile()}
				r.finishAndRestore(t, parts)
			})
		}
	}
}

// released is a rig whose first runs are those of a released version.
type released struct {
	*rig
	version string
}

func (r released) finishAndRestore(t *testing.T, parts int) {
	secrets := r.Kube().CoreV1().Secrets("default")
	kept, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	points := r.recordChanges(t)
	r.Run(t, "hop", "backup", "--verify", r.firstBackup(t)).Succeeds("It is whole")
	r.takeOver(t)

	key := r.EncryptBackups(t)
	var backup string
	for part := 1; part < parts; part++ {
		point := points[len(points)*part/parts]
		require.True(t, r.strike(t, kill, point), "the release never came to %s", point)
		if len(r.backups(t)) > 0 {
			backup = r.firstBackup(t)
			r.Run(t, "hop", "backup", "--verify", backup, "--identity", key).Succeeds("It is whole")
		}
		r.takeOver(t)
	}
	if r.kind.name != talosLifecycle.name {
		return
	}
	require.NoError(t, secrets.Delete(t.Context(), kept.Name, metav1.DeleteOptions{}))
	r.Run(t, "hop", "restore", backup, "--identity", key, "--yes", "--force").Succeeds("before talos", "The cluster is restored")
	_, err = secrets.Get(t.Context(), kept.Name, metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, r.kind.target(r.hops-1), r.Node("cp-1").State().Version)
}

func (r released) firstBackup(t *testing.T) string {
	snapshots := slices.Sorted(maps.Keys(r.backups(t)))
	require.NotEmpty(t, snapshots)
	return filepath.Join(r.Workspace.BackupDir(), filepath.Dir(snapshots[0]))
}

// recordChanges lists the release's changes as far as it comes.
func (r released) recordChanges(t *testing.T) []string {
	r.next(t)
	tp := newTap(r.Lab, "")
	defer tp.release()
	if result := r.Up(t, r.firstRun...); result.Status != 0 && r.version == "0.1.0" {
		// It takes the scheduler's exits, while the API server restarts, for a crash loop.
		// It then undoes that scheduler, which is not this checkout's doing.
		result.Fails("kube-scheduler on", "it has exited")
		r.failedAt = time.Now()
	} else {
		result.Succeeds()
	}
	tp.release()
	return tp.points
}

func (r released) takeOver(t *testing.T) {
	if r.version == "0.1.0" && r.kind.arrives == nil {
		// It did not write down the steps that need no reboot, so their hooks are not owed.
		require.NoError(t, os.RemoveAll(r.hookLog))
	}
	r.resume(t)
}
