package soak_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// lastRelease is the commit of 0.1.0.
const lastRelease = "79c7935"

// TestAHopThatTheLastReleaseBeganIsFinished kills that release's provider at points spread over a hop.
func TestAHopThatTheLastReleaseBeganIsFinished(t *testing.T) {
	if !full {
		t.Skip("builds the last release from git history, so only make soak runs it")
	}
	release := buildLastRelease(t)
	const parts = 4
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			r := setup{kind, fiveNodes}.start(t)
			r.Up(t).Succeeds()
			r.firstRun = []string{"--cwd", release, "--config-file", r.StackFile()}
			points := r.record(t)
			for part := 1; part < parts; part++ {
				point := points[len(points)*part/parts]
				require.True(t, r.strike(t, kill, point), "the release never came to %s", point)
				r.resume(t)
			}
		})
	}
}

func buildLastRelease(t *testing.T) (dir string) {
	root, err := tools.Root()
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, tools.Run(exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", `git -C "$0" archive "$1" | tar -x -C "$2"`, root, lastRelease, dir)))
	require.NoError(t, stack.Build(t.Context(), dir))
	return dir
}
