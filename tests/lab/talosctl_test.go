package lab_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

func talosctlFor(t *testing.T, l *lab.Lab) func(t *testing.T, args ...string) string {
	program := toolstest.Program(t, "talosctl", "talosctl")
	return func(t *testing.T, args ...string) string {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		command := exec.CommandContext(ctx, program, args...)
		command.Env = []string{"HOME=" + l.Dir, "TALOSCONFIG=" + l.Talosconfig}
		out, err := command.CombinedOutput()
		require.NoError(t, err, "talosctl %v:\n%s", args, out)
		return string(out)
	}
}

func TestTalosctl(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, `
talos: v1.11.6
kubernetes: v1.34.0
workers: 1
nodes:
  cp-1: {extensions: [iscsi-tools], files: {/etc/motd: welcome}}
`)
	talosctl := talosctlFor(t, l)
	const cp, worker = "127.0.0.11", "127.0.1.1"

	t.Run("reads", func(t *testing.T) {
		assert.Regexp(t, `(?s)NODE: +127.0.0.11\s+Tag: +v1.11.6.*NODE: +127.0.1.1\s+Tag: +v1.11.6`, talosctl(t, "-n", cp+","+worker, "version"))
		assert.Contains(t, talosctl(t, "-n", worker, "get", "mc", "v1alpha1", "-o", "yaml"), "type: worker")
		assert.Regexp(t, `(?s)iscsi-tools.*schematic +[0-9a-f]{64}`, talosctl(t, "-n", cp, "get", "extensions"))
		assert.Equal(t, "welcome", talosctl(t, "-n", cp, "read", "/etc/motd"))
		assert.Regexp(t, `3\.6\.5 +3\.6\.0`, talosctl(t, "-n", cp, "etcd", "status"))
		assert.Contains(t, talosctl(t, "-n", cp, "health", "--server=false"), "waiting for all k8s nodes to report schedulable: OK")
		assert.Empty(t, l.Journal.Entries())
	})

	t.Run("apply-config --dry-run", func(t *testing.T) {
		before := l.Node("worker-1").State().Config
		file := filepath.Join(t.TempDir(), "worker.yaml")
		require.NoError(t, os.WriteFile(file, before, 0o600))
		assert.Contains(t, talosctl(t, "-n", worker, "apply-config", "--dry-run", "-f", file), "No changes.")
		out := talosctl(t, "-n", worker, "apply-config", "--dry-run", "-f", file, "-p", "machine: {env: {A: b}}")
		assert.Regexp(t, `(?s)with a reboot \(skipped in dry-run\).*\+ +A: b`, out)
		assert.Equal(t, before, l.Node("worker-1").State().StoredConfig)
		assert.Empty(t, l.Journal.Entries())
	})

	t.Run("etcd snapshot", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "db")
		assert.Contains(t, talosctl(t, "-n", cp, "etcd", "snapshot", file), "total keys")
		snapshot, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.True(t, intact(snapshot))
		assert.Equal(t, []string{"cp-1"}, l.Journal.Nodes(journal.Snapshot))
	})

	// A patch, because a kubelet of a new minor restarts the only API server, and talosctl does not wait for that.
	t.Run("upgrade-k8s", func(t *testing.T) {
		talosctl(t, "-n", cp, "upgrade-k8s", "--to", "1.34.1")
		assert.Equal(t, map[string]string{
			"kube-apiserver": "v1.34.1", "kube-controller-manager": "v1.34.1", "kube-scheduler": "v1.34.1", "kubelet": "v1.34.1",
		}, l.Node("cp-1").State().Kubernetes)
		node, err := l.Kube().CoreV1().Nodes().Get(t.Context(), "worker-1", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "v1.34.1", node.Status.NodeInfo.KubeletVersion)
		proxy, err := l.Kube().AppsV1().DaemonSets("kube-system").Get(t.Context(), "kube-proxy", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "registry.k8s.io/kube-proxy:v1.34.1", proxy.Spec.Template.Spec.Containers[0].Image)
	})

	t.Run("upgrade --wait", func(t *testing.T) {
		for _, n := range l.Nodes() {
			l.Journal.Clear()
			before := n.State()
			talosctl(t, "-n", n.Address(), "upgrade", "--wait", "--image", installer("v1.12.6"))
			after := n.State()
			assert.Equal(t, "v1.12.6", after.Version)
			assert.NotEqual(t, before.BootID, after.BootID)
			assert.Empty(t, after.Extensions, "another schematic drops the extensions")
			assert.Equal(t, before.InstallImage, after.InstallImage, "upgrading leaves the config alone")
			assert.Equal(t, []journal.Event{journal.Pull, journal.Cordon, journal.Install, journal.Reboot, journal.Boot, journal.Uncordon},
				eventsBut(l, journal.Evict))
		}
	})
}
