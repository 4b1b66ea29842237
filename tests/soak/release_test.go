package soak_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// TestAHopThatTheLastReleaseBeganIsFinished kills that release's provider at points spread over a hop, and
// at last restores a backup that it took.
func TestAHopThatTheLastReleaseBeganIsFinished(t *testing.T) {
	if !full {
		t.Skip("builds the last release from git history, so only make soak runs it")
	}
	t.Parallel()
	release := buildLastRelease(t)
	const parts = 4
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			r := setup{kind, fiveNodes}.start(t)
			r.Up(t).Succeeds()
			r.firstRun = []string{"--cwd", release, "--config-file", r.StackFile()}
			points := r.recordRelease(t)
			for part := 1; part < parts; part++ {
				point := points[len(points)*part/parts]
				require.True(t, r.strike(t, kill, point), "the release never came to %s", point)
				r.takeOver(t)
			}
			if kind.name == talosLifecycle.name {
				r.Run(t, "hop", "restore", filepath.Dir(filepath.Join(r.Workspace.BackupDir(), slices.Min(slices.Collect(maps.Keys(r.backups(t)))))), "--yes", "--force").
					Succeeds("before talos", "The cluster is restored")
			}
		})
	}
}

// recordRelease lists the release's changes as far as it comes. It gives a Kubernetes hop up at the first scheduler,
// whose exits while the API server restarts it takes for a crash loop.
func (r *rig) recordRelease(t *testing.T) []string {
	r.next(t)
	tp := newTap(r.Lab, "")
	defer tp.release()
	if result := r.Up(t, r.firstRun...); result.Status != 0 {
		result.Fails("kube-scheduler on", "it has exited")
	}
	tp.release()
	r.takeOver(t)
	return tp.points
}

// takeOver owes no hook of the release's, which did not write down the steps that need no reboot.
func (r *rig) takeOver(t *testing.T) {
	if r.kind.arrives == nil {
		require.NoError(t, os.RemoveAll(r.hookLog))
	}
	r.resume(t)
}

func buildLastRelease(t *testing.T) (dir string) {
	dir = t.TempDir()
	require.NoError(t, tools.UnpackLastRelease(t.Context(), dir))
	require.NoError(t, stack.Build(t.Context(), dir))
	return dir
}
