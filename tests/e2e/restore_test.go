package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/queue"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// backUpAndLose takes a backup, and then deletes a Secret that is in it. The result asserts that the Secret is back.
func (s site) backUpAndLose(t *testing.T) (folder string, isBack func(*testing.T)) {
	secrets := s.Kube().CoreV1().Secrets("default")
	kept, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "kept-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	folder = strings.TrimSpace(s.Run(t, "hop", "backup").Succeeds().Stdout)
	require.NoError(t, secrets.Delete(t.Context(), kept.Name, metav1.DeleteOptions{}))
	return folder, func(t *testing.T) {
		_, err := secrets.Get(t.Context(), kept.Name, metav1.GetOptions{})
		require.NoError(t, err)
	}
}

func TestARestore(t *testing.T) {
	queue.Jump(t)
	s := adopted(t, "controlPlanes: 3, workers: 1, nodes: {cp-2: {etcdPartition: true, files: {/var/lib/longhorn/a: b}}}")
	folder, isBack := s.backUpAndLose(t)
	require.NoError(t, s.Node("worker-1").PatchConfig("machine: {nodeLabels: {since: then}}"))

	_ = t.Run("nothing is wiped unasked", func(t *testing.T) {
		since := s.Mark()
		s.Run(t, "hop", "restore", folder, "--yes").Fails("etcd has a quorum", "pass --force")
		s.Run(t, "hop", "restore", folder, "--force", "--dry-run").
			Succeeds("cp-2: partition EPHEMERAL and ETCD", "and /var/lib/longhorn", "worker-1: goes back in machine.nodeLabels", "ago")
		assert.Equal(t, 3, s.Run(t, "sh", "-c", `echo yes | hop restore "$0" --force`, folder).Fails("type the cluster's name (lab)").Status)
		s.Run(t, "hop", "restore", filepath.Dir(folder)).Fails("is not the folder of a backup")
		assert.Empty(t, since())
	}) && t.Run("a lost quorum is named, and the way back", func(t *testing.T) {
		s.Node("cp-2").PowerOff()
		s.Node("cp-3").PowerOff()
		s.Set(t, "talosVersion", "v1.13.9")
		s.Preview(t).Fails("etcd has lost its quorum", "cp-1: its etcd sees no leader", "cp-2: the node does not answer", "hop restore "+folder)
		s.Set(t, "talosVersion", "v1.13.5")
		s.Run(t, "hop", "restore", folder, "--yes").Fails("Most control planes do not answer (cp-2, cp-3)")
		require.NoError(t, s.EraseEtcd("cp-3"))
		s.Node("cp-3").PowerOn()
		require.Eventually(t, func() bool { return s.Node("cp-3").State().Up }, time.Minute, 50*time.Millisecond)
	}) && t.Run("it goes on after a kill, without the node that is gone", func(t *testing.T) {
		since := s.Mark()
		for _, event := range []journal.Event{journal.Reset, journal.Bootstrap} {
			hold := s.Journal.Hold(journal.On("", event))
			run := s.Background(t, "sh", "-c", `echo " lab" | hop restore "$0"`, folder)
			_, err := hold.Wait(run.Context(t))
			require.NoError(t, err, run.Output())
			s.Run(t, "hop", "restore", folder, "--yes").Fails("[locked]")
			run.Kill()
			hold.Release()
		}
		s.Run(t, "hop", "restore", folder, "--yes").Succeeds("nothing more is wiped", "The cluster is restored")
		isBack(t)
		assert.Len(t, since(journal.Bootstrap), 1)
		assert.Equal(t, []string{"worker-1"}, s.Journal.Nodes(journal.RestartKubelet))
		assert.NotContains(t, string(s.Node("worker-1").State().Config), "since: then")
	}) && t.Run("what it saved first is a backup", func(t *testing.T) {
		saved, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*-before-restore"))
		require.NoError(t, err)
		require.Len(t, saved, 1)
		s.Run(t, "hop", "restore", saved[0], "--force", "--dry-run").Succeeds("worker-1: goes back in machine.nodeLabels")
	}) && t.Run("a partition of etcd's own is wiped too", func(t *testing.T) {
		s.Node("cp-2").PowerOn()
		require.Eventually(t, func() bool { return s.Node("cp-2").State().Up }, time.Minute, 50*time.Millisecond)
		s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("etcd is healthy on cp-1, cp-2, cp-3")
		s.Preview(t, "--expect-no-changes").Succeeds().HasNoWarning()
	})
}

func TestARestoreOfAContainer(t *testing.T) {
	s := adopted(t, "defaults: {platform: container}")
	folder, isBack := s.backUpAndLose(t)

	other := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2}")
	other.Run(t, "hop", "restore", folder, "--yes", "--force").Fails("[wrong-cluster]", "The backup is of another cluster")
	assert.Empty(t, other.Journal.Entries())

	run := s.Background(t, "hop", "restore", folder, "--yes", "--force")
	run.WaitFor(t, "empty the folder lib/etcd")
	s.Node("cp-1").PowerOff()
	require.NoError(t, s.EraseEtcd("cp-1"))
	s.Node("cp-1").PowerOn()
	run.Wait(t).Succeeds()
	isBack(t)
	assert.Empty(t, s.Journal.Entries(journal.Reset, journal.Shutdown))

	s.Node("cp-1").PowerOff()
	require.NoError(t, s.EraseEtcd("cp-1"))
	s.Node("cp-1").PowerOn()
	require.Eventually(t, func() bool { return s.Node("cp-1").State().Up }, time.Minute, 50*time.Millisecond)
	s.Run(t, "hop", "restore", folder, "--yes").Succeeds("No control plane has data that restores", "The cluster is restored")
	configs, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*-remains", "machine-configs", "cp-1.yaml"))
	require.NoError(t, err)
	assert.Len(t, configs, 1)
}

func TestARestoreFromAnotherTalos(t *testing.T) {
	t.Parallel()
	s := site{harness.Start(t, "{talos: v1.12.6, kubernetes: v1.35.9, timings: {boot: 300ms}}")}
	s.Up(t).Succeeds()
	node := s.Node("cp-1")
	folder, isBack := s.backUpAndLose(t)
	restore := func() harness.Result { return s.Run(t, "hop", "restore", folder, "--yes", "--force") }

	s.Set(t, "talosVersion", "v1.12.12")
	run, release := s.upUntil(t, journal.On("", journal.Snapshot))
	restore().Fails("[locked]", "nothing was changed")
	release()
	run.Wait(t).Succeeds()

	s.Set(t, "talosVersion", "v1.13.11")
	s.Up(t).Succeeds()
	node.SetFaults(scenario.ImageMissing)
	restore().Fails("cannot pull", "nothing was changed")
	node.SetFaults()

	s.Set(t, "talosVersion", "v1.14.2")
	s.Up(t).Succeeds()
	restore().Fails("[minor-skip]")
	assert.Empty(t, s.Journal.Entries(journal.Reset))

	s.Set(t, "talosVersion", "v1.13.11")
	s.waiveAsPrinted(t, s.Preview(t).Fails("[unexpected-downgrade]"))
	s.Up(t).Succeeds()
	restore().Succeeds("cp-1 runs Talos v1.12.6 again")
	isBack(t)
}

func TestARunThatDiesWhileItTriesAConfig(t *testing.T) {
	s := adopted(t, "workers: 1")
	worker := s.Node("worker-1")
	s.Set(t, "machineConfigNodePatches", map[string][]string{"worker-1": {"machine: {nodeLabels: {tried: once}}"}})
	s.killAt(t, journal.On("worker-1", journal.Try))
	s.Preview(t).Succeeds("+ machine.nodeLabels")
	s.Up(t).Succeeds()
	assert.Contains(t, string(worker.State().StoredConfig), "tried: once")

	s.Set(t, "machineConfigNodePatches", map[string][]string{"worker-1": {
		"machine: {env: {MODE: new}}", "{apiVersion: v1alpha1, kind: BlackholeRouteConfig, name: 192.0.2.0/24}",
	}})
	s.killAt(t, journal.On("worker-1", journal.Try))
	assert.NotContains(t, string(worker.State().StoredConfig), "MODE", "only the network part was tried")
	s.Up(t).Succeeds("the change to its network is tried first")
	assert.Regexp(t, `(?s)MODE.*192\.0\.2\.0/24`, string(worker.State().Config))
	assert.Len(t, s.Journal.Entries(journal.Reboot), 1)
}
