package e2e_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/queue"
)

func TestInstalledHopWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	queue.Jump(t)
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2}")
	// The checkout's bin/ is on PATH.
	h.Workspace.Setenv("PULUMI_IGNORE_AMBIENT_PLUGINS", "true")

	t.Run("from an archive", func(t *testing.T) {
		dist, unpacked := t.TempDir(), t.TempDir()
		h.Run(t, "scripts/dist", "0.3.0", dist, "host").Succeeds()
		archive := filepath.Join(dist, "pulumi-resource-hop-v0.3.0-linux-"+runtime.GOARCH+".tar.gz")
		h.Run(t, "env", "-C", dist, "sha256sum", "--check", "pulumi-resource-hop-v0.3.0-checksums.txt").Succeeds(filepath.Base(archive))
		h.Pulumi(t, "plugin", "install", "resource", "hop", "0.3.0", "--file", archive).Succeeds()
		h.Pulumi(t, "package", "get-schema", "hop").Succeeds("hop:index:Cluster")
		h.Run(t, "tar", "-xzf", archive, "-C", unpacked).Succeeds()
		hopFromAnEmptyFolder(t, h, filepath.Join(unpacked, "hop"), "v1.13.9")
	})

	h.Pulumi(t, "plugin", "rm", "resource", "hop", "--yes").Succeeds()

	t.Run("from a clone", func(t *testing.T) {
		if _, err := os.Stat(filepath.Join(h.Workspace.Root, ".git")); err != nil {
			t.Skip("this checkout is no git repository")
		}
		// Go's build cache serves a clone only if it is where the last one was.
		clone, prefix := filepath.Join(h.Workspace.Root, "bin", "clone"), t.TempDir()
		require.NoError(t, os.RemoveAll(clone))
		h.Run(t, "git", "clone", "--quiet", "file://"+h.Workspace.Root, clone).Succeeds()
		// A first build can take longer than the harness waits for a command.
		build := h.Background(t, "make", "-C", clone, "install", "PREFIX="+prefix)
		<-build.Done()
		build.Wait(t).Succeeds()
		require.NoError(t, os.RemoveAll(clone))
		hopFromAnEmptyFolder(t, h, filepath.Join(prefix, "bin", "hop"), "v1.13.11")
	})
}

func hopFromAnEmptyFolder(t *testing.T, h *harness.Harness, command, talos string) {
	s, dir := h.Newcomer(t, command)
	s.LogIn(t)
	s.Run(t, "hop", "init").Succeeds()
	s.Preview(t).Succeeds("nothing to change in the cluster")

	since, plan := h.Mark(), "Talos "+h.Node("cp-1").State().Version+" -> "+talos
	s.Pulumi(t, "config", "set", "talosVersion", talos).Succeeds()
	s.Preview(t).Succeeds(plan)
	assert.Empty(t, since())

	s.Up(t).Succeeds(plan)
	assert.Equal(t, talos, h.Node("cp-1").State().Version)
	assert.Len(t, since(journal.Reboot), 1)
	assert.FileExists(t, filepath.Join(dir, ".hop", "backups", ".gitignore"))
}
