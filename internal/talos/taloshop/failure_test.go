package taloshop_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func TestAFailingNodeStopsTheHop(t *testing.T) {
	for _, flow := range []struct{ name, from, to string }{{"legacy", "v1.12.6", "v1.12.12"}, {"lifecycle", "v1.13.5", "v1.13.11"}} {
		t.Run(flow.name, func(t *testing.T) {
			b := start(t, "talos: "+flow.from+"\nkubernetes: v1.35.4\nworkers: 2")
			hop, worker := to(flow.to), b.Node("worker-1")
			untouched := map[string]string{"cp-1": flow.from, "worker-1": flow.from, "worker-2": flow.from}
			workersFirst := func(r *runner.Request) {
				r.Policy.Rollout.Order, r.Policy.Rollout.Skip = policy.WorkersFirst, []string{"worker-2"}
			}

			t.Run("an image that one node cannot pull", func(t *testing.T) {
				worker.SetFaults(scenario.ImageMissing)
				_, err := b.up(t, hop)
				require.ErrorContains(t, err, "worker-1: cannot pull factory.talos.dev/metal-installer/")
				require.ErrorContains(t, err, "Nothing that runs was changed")
				require.Empty(t, b.Journal.Entries(journal.Cordon, journal.Install, journal.Reboot, journal.ApplyConfig))
			})

			t.Run("a failed installer", func(t *testing.T) {
				worker.SetFaults(scenario.InstallerFails)
				_, err := b.up(t, hop, workersFirst)
				require.ErrorContains(t, err, "installer")
				require.Equal(t, untouched, b.versions())
				require.Equal(t, "Failed", b.tidy(t)["phase"])
			})

			t.Run("a boot fallback is no success, and is not rolled forward", func(t *testing.T) {
				worker.SetFaults(scenario.BootFallback)
				_, err := b.up(t, hop, workersFirst)
				require.ErrorContains(t, err, "worker-1: it rebooted, but fell back to the image that it ran before (Talos "+flow.from+")")
				require.Empty(t, b.Journal.Entries(journal.Rollback))
				require.Equal(t, untouched, b.versions())
				require.Equal(t, flow.from, b.tidy(t)["currentVersion"])
			})

			t.Run("a node that does not turn ready is rolled back", func(t *testing.T) {
				worker.SetFaults(scenario.NotReadyAfterUpgrade)
				_, err := b.up(t, hop, workersFirst, nodeTimeout(8*time.Second))
				require.ErrorContains(t, err, "hop rolled it back, and it is healthy again on Talos "+flow.from)
				require.Equal(t, []string{"worker-1"}, b.Journal.Nodes(journal.Rollback))
				require.Equal(t, untouched, b.versions())
				b.tidy(t)
			})

			t.Run("with onFailure stop it stays cordoned, and the old version is the way back", func(t *testing.T) {
				stop := func(r *runner.Request) { r.Policy.Rollout.OnFailure = policy.Stop }
				_, err := b.up(t, hop, workersFirst, nodeTimeout(6*time.Second), stop)
				require.ErrorContains(t, err, "It was left as it is, since rollout.onFailure is stop")
				require.Equal(t, []string{"worker-1"}, b.cordoned(t))
				require.Equal(t, flow.to, worker.State().Version)

				said, err := b.up(t, to(flow.from))
				require.NoError(t, err)
				require.Contains(t, said, "warn    [node-unhealthy] worker-1")
				require.Equal(t, untouched, b.versions())
				require.NotContains(t, b.Journal.Nodes(journal.Reboot), "cp-1")
				require.Equal(t, "Completed", b.tidy(t)["phase"])
			})

			t.Run("going forward again is no rollback", func(t *testing.T) {
				worker.SetFaults(scenario.DiskFull)
				said, err := b.preview(t, hop)
				require.ErrorContains(t, err, "[headroom]")
				require.NotContains(t, said, "this is a rollback")
			})
		})
	}
}

func TestControlPlaneFailures(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.36.2\ncontrolPlanes: 3\nendpoint: cp-1")
	hop := to("v1.13.11")

	t.Run("a member that does not rejoin etcd is rolled back", func(t *testing.T) {
		b.Node("cp-2").SetFaults(scenario.EtcdNotRejoining)
		defer b.Node("cp-2").SetFaults()
		_, err := b.up(t, hop, only("cp-2"), nodeTimeout(10*time.Second))
		require.ErrorContains(t, err, "hop rolled it back")
		require.Equal(t, "v1.13.5", b.Node("cp-2").State().Version)
	})

	t.Run("a failed nodeFile check is rolled back", func(t *testing.T) {
		const btf = "/sys/kernel/btf/vmlinux"
		check := func(r *runner.Request) {
			r.Policy.Checks = []policy.Check{{Name: "btf", Timeout: time.Minute, NodeFile: &policy.NodeFileCheck{Path: btf}}}
		}
		node := b.Node("cp-2")
		node.SetFile(btf, "types")
		restore := b.Journal.Hold(journal.On("cp-2", journal.Rollback))
		go func() {
			defer restore.Release()
			if _, err := restore.Wait(t.Context()); err == nil {
				node.SetFile(btf, "types")
			}
		}()
		_, err := b.upWith(t, journal.On("cp-2", journal.Install), func(func()) { node.RemoveFile(btf) }, hop, only("cp-2"), check)
		require.ErrorContains(t, err, `check "btf"`)
		require.ErrorContains(t, err, "hop rolled it back")
		require.Equal(t, "v1.13.5", node.State().Version)
	})

	brief := func(r *runner.Request) { r.Policy.Rollout.Timeouts.Gate = 8 * time.Second }
	t.Run("another control plane dies between install and reboot", func(t *testing.T) {
		_, err := b.upWith(t, journal.On("cp-2", journal.Install), func(func()) { b.Node("cp-3").PowerOff() }, hop, only("cp-2"), brief)
		require.ErrorContains(t, err, "cp-2 was not rebooted")
		require.ErrorContains(t, err, "would leave etcd 1 healthy of 3 members, and quorum needs 2")
		require.Empty(t, b.Journal.Entries(journal.Reboot))
		require.Equal(t, "v1.13.11", b.Node("cp-2").State().NextVersion)
	})

	t.Run("or while the reboot is being written down", func(t *testing.T) {
		b.Node("cp-3").PowerOn()
		require.NoError(t, b.Node("cp-3").WaitReady(t.Context()))
		defer b.Plane.Intercept(func(w plane.Write, next func() int) {
			if next(); strings.HasSuffix(w.Path, "/hop-status") && strings.Contains(b.progress(t)["hop.talos"], `"step":"reboot"`) {
				b.Node("cp-3").PowerOff()
			}
		})()
		_, err := b.up(t, hop, only("cp-2"), brief)
		require.ErrorContains(t, err, "cp-2 was not rebooted")
		require.Empty(t, b.Journal.Entries(journal.Reboot))
	})

	t.Run("the next run boots what is installed, and the endpoint's own node goes too", func(t *testing.T) {
		b.Node("cp-3").PowerOn()
		require.NoError(t, b.Node("cp-3").WaitReady(t.Context()))
		_, err := b.up(t, hop)
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"cp-1", "cp-3"}, b.Journal.Nodes(journal.Install))
		require.Equal(t, "cp-2", b.Journal.Nodes(journal.Reboot)[0])
		require.Equal(t, map[string]string{"cp-1": "v1.13.11", "cp-2": "v1.13.11", "cp-3": "v1.13.11"}, b.versions())
		b.tidy(t)
	})

	t.Run("a control plane that is down refuses the next hop", func(t *testing.T) {
		b.Node("cp-1").PowerOff()
		said, err := b.preview(t, to("v1.14.2"))
		require.ErrorContains(t, err, "[etcd-quorum]")
		require.Contains(t, said, "refuse  [etcd-quorum] cp-2: Rebooting it would leave etcd 1 healthy of 3 members")
	})
}

func TestTheRoleIsTheMachineTypeAndNotTheLabel(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.36.2\ncontrolPlanes: 2\nworkers: 1")
	for node, value := range map[string]string{"worker-1": `""`, "cp-2": "null"} {
		label := []byte(`{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":` + value + `}}}`)
		_, err := b.Kube().CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType, label, metav1.PatchOptions{})
		require.NoError(t, err)
	}

	said, err := b.up(t, to("v1.13.11"))
	require.ErrorContains(t, err, "[etcd-quorum]")
	require.Contains(t, said, "cp-2: Rebooting it would leave etcd 1 healthy of 2 members")
	require.NotContains(t, said, "[etcd-quorum] worker-1")
	require.NotContains(t, said, "remove-member")
	require.Empty(t, b.Journal.Entries())
}
