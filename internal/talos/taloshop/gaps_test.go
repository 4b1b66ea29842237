package taloshop_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func rebootBy(mode policy.RebootMode) option {
	return func(r *runner.Request) { r.Policy.Rollout.Reboot = mode }
}

func TestAnEtcdThatTheNextTalosCannotStart(t *testing.T) {
	b := start(t, `
talos: v1.13.11
kubernetes: v1.36.2
configPatches: ["cluster: {etcd: {extraArgs: {experimental-warning-apply-duration: 300ms}}}"]`)
	hop := to("v1.14.2")
	said, err := b.preview(t, hop)
	require.ErrorContains(t, err, "[removed-flag]")
	assert.Contains(t, said, "etcd --experimental-warning-apply-duration")
	assert.NotContains(t, said, "is a guess")
	said, _ = b.preview(t, to("v1.14.40"))
	assert.Contains(t, said, "warn    [unknown-version] etcd: The catalog does not know the etcd of Talos v1.14.40.")

	waived := func(r *runner.Request) {
		r.Policy.Waivers = []policy.Waiver{{Guard: "removed-flag", Component: "talos", Target: "v1.14.2", Reason: "to see it fail"}}
	}
	b.Node("cp-1").SetFaults(scenario.EtcdImageMissing)
	_, err = b.up(t, hop, waived)
	require.ErrorContains(t, err, "cannot pull registry.k8s.io/etcd:3.7.1")
	assert.Empty(t, b.Journal.Entries(journal.Install, journal.Reboot))

	b.Node("cp-1").SetFaults()
	_, err = b.up(t, hop, waived, nodeTimeout(25*time.Second))
	require.ErrorContains(t, err, "hop rolled it back, and it is healthy again on Talos v1.13.11")
}

func TestInstallsAndRebootsThatGoWrong(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 3")
	hop := to("v1.13.11")

	t.Run("an installer that fails late is not run a second time", func(t *testing.T) {
		b.Node("worker-1").SetFaults(scenario.InstallerFailsLate)
		_, err := b.up(t, hop, only("worker-1"))
		require.ErrorContains(t, err, "the next run reboots the node and looks")
		_, err = b.up(t, hop, only("worker-1"), rebootBy(policy.RebootPowerCycle))
		require.NoError(t, err)
		assert.Empty(t, b.Journal.Entries(journal.Install))
		assert.Equal(t, "powercycle", b.Journal.Entries(journal.Reboot)[0].Detail)
	})

	t.Run("a forced reboot gets past a mount that hangs", func(t *testing.T) {
		b.Node("worker-2").SetFaults(scenario.UnmountHangs)
		_, err := b.up(t, hop, only("worker-2"), rebootBy(policy.RebootForce))
		require.NoError(t, err)
	})

	t.Run("any other is said to hang there", func(t *testing.T) {
		b.Node("worker-3").SetFaults(scenario.UnmountHangs)
		_, err := b.up(t, hop, only("worker-3"), nodeTimeout(8*time.Second))
		require.ErrorContains(t, err, "Its shutdown hangs in Talos's task unmountPodMounts")
	})
}

func TestDaemonsThatAShutdownEndedAreReplacedAtOnce(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 1")
	b.Node("worker-1").SetFaults(scenario.SlowShutdown)
	var deleted atomic.Int32
	defer b.Plane.Intercept(func(w plane.Write, next func() int) {
		if next() == http.StatusOK && w.Method == http.MethodDelete && strings.Contains(w.Path, "/pods/kube-proxy-") {
			deleted.Add(1)
		}
	})()

	_, err := b.up(t, to("v1.13.11"), only("worker-1"), nodeTimeout(3*time.Minute))
	require.NoError(t, err)
	assert.EqualValues(t, 1, deleted.Load(), "hop deletes the failed pod, and leaves the one that runs on cp-1")
}

func TestAStagedUpgradeIsAnnounced(t *testing.T) {
	b := start(t, "talos: v1.12.6\nkubernetes: v1.34.3")
	said, err := b.up(t, to("v1.12.11"), rebootBy(policy.RebootForce))
	require.NoError(t, err)
	assert.Contains(t, said, "cp-1 will pull the installer once more while booting")
	assert.Contains(t, said, "so cp-1 will reboot as usual")
}

func TestAStagedRollbackReachesANodeThatIsStillBooting(t *testing.T) {
	b := start(t, "talos: v1.12.6\nkubernetes: v1.34.3\ncontrolPlanes: 3\nnodes: {cp-3: {faults: [etcd-not-rejoining]}}")
	undrained := func(r *runner.Request) {
		r.Policy.Rollout.Drain, r.Policy.Rollout.OnFailure = policy.DrainNone, policy.Stop
	}
	_, err := b.upWith(t, journal.On("cp-3", journal.Boot), func(ctrlC func()) { ctrlC() }, to("v1.12.11"), undrained, only("cp-3"))
	require.Error(t, err)
	require.NoError(t, wait.For(t.Context(), time.Minute, nil, func(ctx context.Context) error {
		_, err := b.session.Machines.Read(ctx, cluster.Node{Address: b.Node("cp-3").Address()})
		return err
	}))
	require.Equal(t, "v1.12.11", b.versions()["cp-3"])

	_, err = b.up(t, to("v1.12.6"), undrained)
	require.NoError(t, err)
	assert.Equal(t, "v1.12.6", b.versions()["cp-3"])
}
