package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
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

func (s site) powerOn(t *testing.T, names ...string) {
	for _, name := range names {
		s.Node(name).PowerOn()
		require.Eventually(t, func() bool { return s.Node(name).State().Up }, time.Minute, 50*time.Millisecond)
	}
}

// stopRestoreAt kills a restore when a change has been made, and not yet answered.
func (s site) stopRestoreAt(t *testing.T, change journal.Match, args ...string) {
	hold := s.Journal.Hold(change)
	defer hold.Release()
	run := s.Background(t, "hop", append([]string{"restore", "--yes"}, args...)...)
	_, err := hold.Wait(run.Context(t))
	require.NoError(t, err, run.Output())
	s.Run(t, "hop", "restore", args[0], "--yes").Fails("[locked]")
	run.Kill()
}

var savedBefore = regexp.MustCompile(`What the cluster had before is in (\S+)\.\n`)

func TestARestore(t *testing.T) {
	queue.Jump(t)
	const volume = "{/var/lib/longhorn/a: b}"
	s := adopted(t, "controlPlanes: 3, workers: 1, nodes: {cp-1: {files: "+volume+"}, cp-2: {etcdPartition: true, files: "+volume+"}}")
	folder, isBack := s.backUpAndLose(t)
	require.NoError(t, s.Node("worker-1").PatchConfig("machine: {nodeLabels: {since: then}}"))

	_ = t.Run("nothing is changed unasked", func(t *testing.T) {
		since := s.Mark()
		s.Run(t, "hop", "restore", folder, "--yes").Fails("etcd has a quorum", "pass --force")
		s.Run(t, "hop", "restore", folder, "--force", "--dry-run").
			Succeeds("cp-1: moves /var/lib/etcd aside", "cp-2: wipes the partition ETCD", "worker-1: goes back in machine.nodeLabels", "ago")
		assert.Equal(t, 3, s.Run(t, "sh", "-c", `echo yes | hop restore "$0" --force`, folder).Fails("type the cluster's name (lab)").Status)
		s.Run(t, "hop", "restore", filepath.Dir(folder)).Fails("is not the folder of a backup")
		s.Run(t, "hop", "restore", folder, "--wipe", "worker-1").Fails("--wipe takes a control plane")
		assert.Empty(t, since())
	}) && t.Run("a lost quorum is named, and this cluster's backup", func(t *testing.T) {
		other := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2}")
		theirs := strings.TrimSpace(other.Run(t, "hop", "backup").Succeeds().Stdout)
		require.NoError(t, os.CopyFS(filepath.Join(filepath.Dir(folder), "20990101T000000Z-on-demand"), os.DirFS(theirs)))
		s.Run(t, "hop", "restore", theirs, "--yes", "--force").Fails("[wrong-cluster]", "The backup is of another cluster")

		s.Node("cp-2").PowerOff()
		s.Node("cp-3").PowerOff()
		s.Set(t, "talosVersion", "v1.13.9")
		s.Preview(t).Fails("etcd has lost its quorum", "cp-1: its etcd sees no leader", "cp-2: the node does not answer", "hop restore "+folder)
		s.Set(t, "talosVersion", "v1.13.5")
		s.Run(t, "hop", "restore", folder, "--yes").Fails("Most control planes are unreachable (cp-2, cp-3)")
		require.NoError(t, s.EraseEtcd("cp-3"))
		s.powerOn(t, "cp-3")
	}) && t.Run("it goes on after a kill, without the node that is gone", func(t *testing.T) {
		since := s.Mark()
		for _, event := range []journal.Event{journal.Try, journal.Reboot, journal.Bootstrap} {
			s.stopRestoreAt(t, journal.On("", event), folder)
		}
		s.Run(t, "sh", "-c", `echo " lab" | hop restore "$0"`, folder).Succeeds("What was written since stays", "The stopped restore is finished")
		isBack(t)
		assert.Len(t, since(journal.Bootstrap), 1)
		assert.Equal(t, []string{"worker-1"}, s.Journal.Nodes(journal.RestartKubelet))
		assert.NotContains(t, string(s.Node("worker-1").State().Config), "since: then")
	}) && t.Run("what it saved first is a backup, without hop's pod", func(t *testing.T) {
		saved, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*-before-restore*", "machine-configs", "cp-1.yaml"))
		require.NoError(t, err)
		for _, config := range saved {
			text, err := os.ReadFile(config)
			require.NoError(t, err)
			assert.NotContains(t, string(text), "hop-move-etcd")
		}
		require.NotEmpty(t, saved)
		s.Run(t, "hop", "restore", filepath.Dir(filepath.Dir(saved[0])), "--force", "--dry-run").Succeeds("before a restore", "worker-1: goes back in machine.nodeLabels")
	}) && t.Run("the volumes are kept", func(t *testing.T) {
		s.powerOn(t, "cp-2")
		s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("etcd is healthy on cp-1, cp-2, cp-3", "The cluster is restored")
		for _, reset := range s.Journal.Entries(journal.Reset) {
			assert.Equal(t, "cp-2 ETCD", reset.Node+" "+reset.Detail)
		}
		s.NeedTools(t, "talosctl")
		for _, name := range []string{"cp-1", "cp-2"} {
			assert.Equal(t, "b", s.Run(t, "talosctl", "--nodes", s.Node(name).Address(), "read", "/var/lib/longhorn/a").Succeeds().Stdout)
			assert.NotContains(t, string(s.Node(name).State().StoredConfig), "hop-move-etcd")
		}
		s.Preview(t, "--expect-no-changes").Succeeds().HasNoWarning()
	})
}

// unadopted is a cluster without a stack's first update.
func unadopted(t *testing.T, scenario string) site {
	t.Parallel()
	return site{harness.Start(t, "{timings: {boot: 300ms}, "+scenario+"}")}
}

func TestARestoreOfAContainer(t *testing.T) {
	s := unadopted(t, "talos: v1.13.5, kubernetes: v1.36.2, defaults: {platform: container}")
	folder, isBack := s.backUpAndLose(t)

	run := s.Background(t, "hop", "restore", folder, "--yes", "--force")
	run.WaitFor(t, "Stop the containers of cp-1, and only then start them again")
	s.Node("cp-1").PowerOff()
	s.Node("cp-1").PowerOn()
	run.Wait(t).Succeeds("etcd's old data is in /var/lib/etcd-before-restore-")
	isBack(t)

	run = s.Background(t, "hop", "restore", folder, "--yes", "--force", "--wipe", "cp-1")
	run.WaitFor(t, "empty the folder lib/etcd")
	s.Node("cp-1").PowerOff()
	require.NoError(t, s.EraseEtcd("cp-1"))
	s.Node("cp-1").PowerOn()
	run.Wait(t).Succeeds()
	assert.Empty(t, s.Journal.Entries(journal.Reset, journal.Shutdown))

	s.Node("cp-1").PowerOff()
	require.NoError(t, s.EraseEtcd("cp-1"))
	s.powerOn(t, "cp-1")
	s.Run(t, "hop", "restore", folder, "--yes").Succeeds("No control plane has data that restores", "The cluster is restored")
	configs, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*-remains", "machine-configs", "cp-1.yaml"))
	require.NoError(t, err)
	assert.Len(t, configs, 1)
}

func TestARestoreWhereTheKubeletDoesNotRun(t *testing.T) {
	const (
		longhorn = "/var/lib/longhorn/longhorn-disk.cfg: x, /var/lib/longhorn/replicas/pvc-shared-"
		claim    = "/opt/local-path-provisioner/pvc-1_shop_db"
		alone    = "/var/lib/longhorn/replicas/pvc-alone-0badcafe"
	)
	s := unadopted(t, "talos: v1.13.5, kubernetes: v1.36.2, workers: 1, nodes: {worker-1: {files: {"+longhorn+"22222222/head: x}}, "+
		"cp-1: {files: {"+longhorn+"11111111/head: x, "+alone+"/head: x, "+claim+"/rows: x}}}")
	node := s.Node("cp-1")
	breakKubelet := func() {
		require.NoError(t, node.PatchConfig("machine: {kubelet: {image: 'ghcr.io/siderolabs/kubelet:v1.36.1'}}"))
		require.Eventually(t, func() bool {
			object, err := s.Kube().CoreV1().Nodes().Get(t.Context(), "cp-1", metav1.GetOptions{})
			return err == nil && !(cluster.Node{Object: *object}).Ready()
		}, time.Minute, 50*time.Millisecond)
	}
	node.SetFaults(scenario.ComponentFails("kubelet"))
	good, isBack := s.backUpAndLose(t)
	breakKubelet()
	s.Run(t, "hop", "restore", good, "--yes", "--force").Succeeds("cp-1: moves /var/lib/etcd aside", "The cluster is restored")
	isBack(t)

	breakKubelet()
	broken, isBack := s.backUpAndLose(t)
	since := s.Mark()
	refused := s.Run(t, "hop", "restore", broken, "--yes", "--force").Fails("[data-loss]", claim, alone, "--wipe cp-1")
	assert.NotContains(t, refused.Output, "pvc-shared")
	assert.Empty(t, since())
	assert.Empty(t, s.Journal.Entries(journal.Reset))

	node.SetFaults()
	s.Run(t, "hop", "restore", broken, "--yes", "--force", "--wipe", "cp-1").Succeeds(alone, "cp-1: wiping EPHEMERAL", "The cluster is restored")
	isBack(t)
}

func TestAStoppedRestoreLosesNothingUnsaid(t *testing.T) {
	s := unadopted(t, "talos: v1.13.5, kubernetes: v1.36.2")
	folder, isBack := s.backUpAndLose(t)
	configMaps := s.Kube().CoreV1().ConfigMaps("default")
	write := func(name string) {
		require.Eventually(t, func() bool {
			_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			return err == nil || apierrors.IsAlreadyExists(err)
		}, time.Minute, 100*time.Millisecond)
	}
	has := func(name string) bool {
		_, err := configMaps.Get(t.Context(), name, metav1.GetOptions{})
		require.True(t, err == nil || apierrors.IsNotFound(err), err)
		return err == nil
	}

	saved := false
	s.stopRestoreAt(t, func(e journal.Entry) bool {
		saved = saved || e.Event == journal.Snapshot
		return saved && e.Event == journal.Pull
	}, folder, "--force")
	write("between-the-runs")
	s.stopRestoreAt(t, journal.On("", journal.Try), folder, "--force")
	// That run's pod has frozen etcd, so the next one can take no snapshot.
	require.Eventually(t, func() bool { return len(s.Journal.Entries(journal.MoveEtcd)) > 0 }, time.Minute, 50*time.Millisecond)
	said := s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("The cluster is restored").Stdout
	isBack(t)
	require.False(t, has("between-the-runs"))
	s.Run(t, "hop", "restore", savedBefore.FindStringSubmatch(said)[1], "--yes", "--force").Succeeds()
	require.True(t, has("between-the-runs"), "the restore is taken back")

	s.stopRestoreAt(t, journal.On("", journal.Bootstrap), folder, "--force")
	write("after-etcd-was-back")
	s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("The cluster is restored")
	assert.False(t, has("after-etcd-was-back"))
}

func TestARestoreWhenEtcdDoesNotStartAfterATalosHop(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{"v1.12.6": "v1.12.12", "v1.13.5": "v1.13.9", "v1.14.2": "v1.14.3"} {
		t.Run(from, func(t *testing.T) {
			s := unadopted(t, "kubernetes: v1.35.9, talos: "+from)
			s.Node("cp-1").SetFaults(scenario.EtcdNotRejoining)
			s.Set(t, "talosVersion", to)
			run, release := s.upUntil(t, func(e journal.Entry) bool { return e.Event == journal.Boot && e.Version == to })
			run.Kill()
			release()
			require.Eventually(t, func() bool { return s.Run(t, "hop", "status").Stdout != "" }, time.Minute, 100*time.Millisecond)
			folder, _ := s.recoveryPage(t)

			// The backend may have lived in the cluster.
			s.Run(t, "env", "PULUMI_BACKEND_URL=file://"+filepath.Join(t.TempDir(), "gone"), "hop", "restore", folder, "--yes").
				Succeeds("the project cannot be read", "cp-1 runs Talos "+from, "The cluster is restored")
			status := s.Run(t, "hop", "status").Succeeds("idle: restored from the backup "+filepath.Base(folder), "set Talos "+from+" and Kubernetes v1.35.9")
			assert.NotContains(t, status.Output, "pulumi up")
			s.leavesNothing(t)
		})
	}
}

func TestARestoreBootsTheInstallThatAHopLeftOnAWorker(t *testing.T) {
	s := unadopted(t, "talos: v1.13.5, kubernetes: v1.35.9, workers: 2")
	folder, isBack := s.backUpAndLose(t)
	s.SetYAML(t, "{talosVersion: v1.13.9, rollout: {only: [worker-1]}}")
	run, release := s.upUntil(t, journal.On("worker-1", journal.Install))
	run.Kill()
	release()

	since := s.Mark()
	said := s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("worker-1: reboots into the Talos that was installed", "The cluster is restored")
	isBack(t)
	assert.NotContains(t, said.Output, "worker-2:")
	assert.Len(t, since(journal.Reboot), 2, "the control plane and that worker")
	assert.Regexp(t, `worker-1 +v1.13.9 `, s.Run(t, "hop", "status").Succeeds().Stdout)
}

func TestARestoreFromTheMiddleOfAHop(t *testing.T) {
	queue.Jump(t)
	s := unadopted(t, "talos: v1.13.11, kubernetes: v1.35.9, controlPlanes: 3")
	s.SetYAML(t, "{talosVersion: v1.14.2, rollout: {only: [cp-1]}}")
	run, release := s.upUntil(t, journal.On("cp-1", journal.Uncordon))
	run.Kill()
	release()
	require.NoError(t, s.Settle(t.Context()))
	folder, isBack := s.backUpAndLose(t)

	s.Run(t, "hop", "restore", folder, "--yes", "--force").Succeeds("recovered on cp-2", "etcd is healthy on cp-1, cp-2, cp-3")
	isBack(t)
	s.Run(t, "hop", "status").Succeeds("paused: Talos v1.13.11 -> v1.14.2", "restored to a backup from the middle of this hop", "set Talos v1.13.11")

	s.Node("cp-3").PowerOff()
	folder, _ = s.backUpAndLose(t)
	s.Node("cp-2").PowerOff()
	s.Run(t, "hop", "restore", folder, "--yes").Fails("Most control planes are unreachable (cp-2, cp-3)")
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
	restore().Succeeds("cp-1 runs Talos v1.12.6")
	isBack(t)
}

func TestARestoreWhereOneNodeRebootsSooner(t *testing.T) {
	s := unadopted(t, "talos: v1.13.11, kubernetes: v1.35.9, controlPlanes: 3")
	folder, isBack := s.backUpAndLose(t)
	slow := []*journal.Hold{s.Journal.Hold(journal.On("cp-2", journal.Reboot)), s.Journal.Hold(journal.On("cp-3", journal.Reboot))}
	run := s.Background(t, "hop", "restore", folder, "--yes", "--force")

	require.Eventually(t, func() bool { return len(s.Journal.Entries(journal.Boot)) > 0 }, 3*time.Minute, 50*time.Millisecond)
	assert.Never(t, func() bool { return !s.Plane.Member("cp-1").Empty() }, 8*time.Second, 50*time.Millisecond, "cp-1 has joined the old etcd")
	for _, hold := range slow {
		hold.Release()
	}

	run.Wait(t).Succeeds("etcd is healthy on cp-1, cp-2, cp-3")
	isBack(t)
	assert.Len(t, s.Journal.Entries(journal.Reboot), 3)
}
