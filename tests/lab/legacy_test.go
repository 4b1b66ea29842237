package lab_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// The cases share one lab, and run in order.
func TestTalosBeforeLifecycle(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, quickBoot+`
talos: v1.12.9
kubernetes: v1.35.2
controlPlanes: 3
workers: 1
unpinnedImages: true
dualStack: true
workloads: [{kind: App, name: database, minAvailable: 1}]
configPatches: ["cluster: {apiServer: {extraArgs: {v: '4'}}}"]
nodes:
  cp-3: {talos: v1.12.8}
`)
	runCases(t, l, []labCase{
		{"routing", routing},
		{"roles", roles},
		{"extraArgs have other field numbers", oldExtraArgs},
		{"apply modes", applyModes},
		{"connection faults", connectionFaults},
		{"snapshot faults", snapshotFaults},
		{"the node's own drain overrides a budget", ownDrain},
		{"a staged upgrade does not drain", stagedUpgrade},
		{"a good reply and a ready node prove nothing", failedUpgrades},
		{"unpinned images follow Talos", unpinnedImages},
		{"preserve skips the etcd check from 1.12.9", etcdCheck},
		{"the referee objects to rebooting two of three", twoOfThree},
	})
}

type labCase struct {
	name string
	run  func(*testing.T, *lab.Lab)
}

func runCases(t *testing.T, l *lab.Lab, cases []labCase) {
	for _, c := range cases {
		if !t.Run(c.name, func(t *testing.T) { c.run(t, l) }) {
			return
		}
	}
}

func routing(t *testing.T, l *lab.Lab) {
	cp, worker := drive(t, l, "cp-1"), drive(t, l, "worker-1")

	reply, err := cp.api().MachineClient.Version(client.WithNode(cp.ctx, "127.0.0.13"), &emptypb.Empty{})
	require.NoError(t, err)
	assert.Equal(t, "v1.12.8", reply.GetMessages()[0].GetVersion().GetTag())
	assert.Nil(t, reply.GetMessages()[0].GetMetadata())

	fanOut := client.WithNodes(cp.ctx, cp.Address(), worker.Address())
	statuses, err := cp.api().MachineClient.EtcdStatus(fanOut, &emptypb.Empty{})
	require.NoError(t, err, "one node's failure comes back inside a good reply")
	assert.Equal(t, cp.Address(), statuses.GetMessages()[0].GetMetadata().GetHostname())
	assert.Equal(t, "3.6.8", statuses.GetMessages()[0].GetMemberStatus().GetProtocolVersion())
	assert.Contains(t, statuses.GetMessages()[1].GetMetadata().GetError(), "only available on control plane nodes")

	_, err = safe.StateListAll[*cluster.Member](fanOut, cp.api().COSI)
	assert.ErrorContains(t, err, "one-2-many proxying is not supported")
	_, err = worker.api().Version(client.WithNode(cp.ctx, cp.Address()))
	assert.ErrorContains(t, err, "no request forwarding")
	_, err = cp.api().Version(client.WithNode(cp.ctx, worker.Endpoint()))
	assert.ErrorContains(t, err, "invalid target")
	_, err = cp.pull(installer("v1.13.9"))
	assert.Equal(t, codes.Unimplemented, client.StatusCode(err))

	member, err := safe.StateGetByID[*cluster.Member](cp.ctx, cp.api().COSI, "worker-1")
	require.NoError(t, err)
	require.Len(t, member.TypedSpec().Addresses, 2)
	hostname, err := cp.api().MachineClient.Hostname(client.WithNode(cp.ctx, member.TypedSpec().Addresses[1].String()), &emptypb.Empty{})
	require.NoError(t, err)
	assert.Equal(t, "worker-1", hostname.GetMessages()[0].GetHostname())

	events, err := cp.api().Events(client.WithNode(cp.ctx, worker.Address()))
	require.NoError(t, err)
	_, err = events.Recv()
	require.NoError(t, err)
	cp.rebooting(cp.reboot)
	_, err = last(events.Recv)
	assert.Equal(t, codes.Unavailable, client.StatusCode(err), "a stream breaks with its endpoint")
	cp.awaitReady()
}

func roles(t *testing.T, l *lab.Lab) {
	as := func(lifetime time.Duration, r role.Role) *client.Client {
		path, err := l.IssueTalosconfig(lifetime, r)
		require.NoError(t, err)
		talosconfig, err := clientconfig.Open(path)
		require.NoError(t, err)
		return labtest.TalosClient(t, l, client.WithConfig(talosconfig))
	}
	ctx, reader := t.Context(), as(time.Hour, role.Reader)

	info, err := safe.StateGetByID[*cluster.Info](ctx, reader.COSI, cluster.InfoID)
	require.NoError(t, err)
	assert.Equal(t, l.ClusterID(), info.TypedSpec().ClusterID)
	_, err = safe.StateGetByID[*config.MachineConfig](ctx, reader.COSI, config.ActiveID)
	assert.ErrorContains(t, err, "not authorized")
	assert.ErrorContains(t, reader.Reboot(ctx), "not authorized")
	assert.ErrorContains(t, as(time.Hour, role.Operator).Rollback(ctx), "not authorized")
	_, err = as(time.Hour, role.EtcdBackup).Version(ctx)
	assert.ErrorContains(t, err, "not authorized")
	_, err = as(-time.Minute, role.Admin).Version(ctx)
	assert.Equal(t, codes.Unavailable, client.StatusCode(err), "an expired certificate looks like a reboot")
}

func oldExtraArgs(t *testing.T, l *lab.Lab) {
	cp := drive(t, l, "cp-1")
	apiServer, err := safe.StateGetByID[*k8s.APIServerConfig](cp.ctx, cp.api().COSI, k8s.APIServerID)
	require.NoError(t, err)
	assert.Empty(t, apiServer.TypedSpec().ExtraArgs)
	pod, err := l.Kube().CoreV1().Pods("kube-system").Get(cp.ctx, "kube-apiserver-cp-1", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Contains(t, pod.Spec.Containers[0].Command, "--v=4")
}

func applyModes(t *testing.T, l *lab.Lab) {
	const live, needsReboot = "machine: {sysctls: {vm.swappiness: '7'}}", "machine: {env: {A: b}}"
	w := drive(t, l, "worker-1")
	original := w.State().Config
	try := func(timeout time.Duration) {
		_, err := w.apply(&machine.ApplyConfigurationRequest{Mode: machine.ApplyConfigurationRequest_TRY, TryModeTimeout: durationpb.New(timeout)}, live)
		require.NoError(t, err)
	}

	try(time.Millisecond)
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, original, w.State().Config) })
	try(time.Hour)
	swappiness, err := w.read("/proc/sys/vm/swappiness")
	require.NoError(t, err)
	assert.Equal(t, "7\n", swappiness)
	assert.Equal(t, original, w.State().StoredConfig)

	assert.ErrorContains(t, w.applyNow(needsReboot), "can't be applied in immediate mode")
	_, err = w.apply(&machine.ApplyConfigurationRequest{Mode: machine.ApplyConfigurationRequest_STAGED}, needsReboot)
	require.NoError(t, err)
	assert.Contains(t, string(w.State().StoredConfig), "A: b")
	require.NoError(t, w.applyNow(live))
	assert.NotContains(t, string(w.State().StoredConfig), "A: b", "patching the active config discards what was staged")

	w.rebooting(func() error {
		_, err := w.apply(&machine.ApplyConfigurationRequest{}, live)
		return err
	})
	w.awaitReady()
}

func connectionFaults(t *testing.T, l *lab.Lab) {
	cp, w := drive(t, l, "cp-1"), drive(t, l, "worker-1")
	version := func(timeout time.Duration) codes.Code {
		ctx, cancel := context.WithTimeout(client.WithNode(cp.ctx, w.Address()), timeout)
		defer cancel()
		_, err := cp.api().Version(ctx)
		return client.StatusCode(err)
	}
	w.SetFaults(scenario.ConnectionsStall)
	assert.Equal(t, codes.DeadlineExceeded, version(300*time.Millisecond))
	w.SetFaults(scenario.ConnectionsDrop)
	assert.Equal(t, codes.Unavailable, version(patience))
	w.SetFaults()
	assert.Equal(t, codes.OK, version(patience))
}

func snapshotFaults(t *testing.T, l *lab.Lab) {
	cp := drive(t, l, "cp-2")
	defer cp.SetFaults()
	for _, fault := range []scenario.Fault{scenario.SnapshotTruncated, scenario.SnapshotCorrupt} {
		cp.SetFaults(fault)
		stream, err := cp.api().EtcdSnapshot(cp.ctx, &machine.EtcdSnapshotRequest{})
		require.NoError(t, err)
		snapshot, err := io.ReadAll(stream)
		require.NoError(t, err, fault)
		assert.Equal(t, 32, len(snapshot)%512, fault)
		assert.False(t, intact(snapshot), fault)
	}
}

func ownDrain(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-1")
	_, err := l.Kube().CoreV1().Nodes().Patch(w.ctx, w.Name(), types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	require.NoError(t, err)

	w.rebooting(w.upgrade("v1.12.10"))
	w.awaitReady()

	assert.Equal(t, "v1.12.10", w.State().Version)
	for _, eviction := range l.Journal.Entries(journal.Evict) {
		assert.NotContains(t, eviction.Pod, "database")
	}
	assert.True(t, w.kubernetesNode().Spec.Unschedulable, "Talos never lifts another's cordon")
	_, err = l.Kube().CoreV1().Nodes().Patch(w.ctx, w.Name(), types.MergePatchType, []byte(`{"spec":{"unschedulable":false}}`), metav1.PatchOptions{})
	require.NoError(t, err)
}

func stagedUpgrade(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-1")
	w.rebooting(w.upgrade("v1.12.11", client.WithUpgradeStage(true)))
	w.awaitReady()
	assert.Equal(t, "v1.12.11", w.State().Version)
	assert.Equal(t, []journal.Event{journal.Pull, journal.Reboot, journal.Install, journal.Boot}, eventsBut(l, ""))
}

func failedUpgrades(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-1")
	defer w.SetFaults()
	for _, fault := range []scenario.Fault{scenario.BootFallback, scenario.InstallerFails} {
		w.SetFaults(fault)
		w.rebooting(w.upgrade("v1.13.9"))
		w.awaitReady()
		assert.Equal(t, "v1.12.11", w.State().Version, fault)
	}
	w.SetFaults(scenario.ImageMissing)
	assert.ErrorContains(t, w.upgrade("v1.13.9")(), "error validating installer image")
}

func unpinnedImages(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-1")
	w.rebooting(w.upgrade("v1.13.9"))
	w.awaitReady()
	assert.Equal(t, "v1.36.3", w.kubernetesNode().Status.NodeInfo.KubeletVersion)
	assert.Equal(t, []referee.Rule{referee.Skew}, dismiss(l))
}

func etcdCheck(t *testing.T, l *lab.Lab) {
	newer, older := drive(t, l, "cp-2"), drive(t, l, "cp-3")
	require.NoError(t, l.StopNode("cp-1"))
	assert.ErrorContains(t, newer.upgrade("v1.12.11")(), "is not healthy")
	assert.ErrorContains(t, older.upgrade("v1.12.11", client.WithUpgradePreserve(true))(), "is not healthy")
	assert.Empty(t, l.Objections(), "a node that the test stops is not the run's doing")

	newer.rebooting(newer.upgrade("v1.12.11", client.WithUpgradePreserve(true), client.WithUpgradeStage(true)))
	assert.Equal(t, []referee.Rule{referee.Quorum}, dismiss(l))
	require.NoError(t, l.StartNode("cp-1"))
	require.NoError(t, l.Talos.WaitReady(newer.ctx))
}

func twoOfThree(t *testing.T, l *lab.Lab) {
	first, second := drive(t, l, "cp-1"), drive(t, l, "cp-2")
	booting := l.Journal.Hold(journal.On("cp-1", journal.Boot))
	defer booting.Release()
	require.NoError(t, first.reboot())
	_, err := booting.Wait(first.ctx)
	require.NoError(t, err)
	assert.Empty(t, l.Objections())

	second.rebooting(second.reboot)
	assert.Equal(t, []referee.Objection{
		{Rule: referee.Quorum, Message: "cp-2 was taken down, leaving 1 of 3 etcd members; quorum needs 2"},
		{Rule: referee.Unavailable, Message: "control planes cp-1, cp-2 were down together"},
	}, l.Referee.Dismiss())
}
