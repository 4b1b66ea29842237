package lab_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	configpb "github.com/siderolabs/talos/pkg/machinery/api/resource/config"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/referee"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// The cases share one lab, and run in order.
func TestTalosWithLifecycle(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, quickBoot+`
talos: v1.13.5
kubernetes: v1.36.2
cilium: {version: 1.18.10}
workers: 3
nodes:
  worker-3: {talos: v1.14.2, secureBoot: true}
`)
	runCases(t, l, []labCase{
		{"the installer only installs", onlyInstalls},
		{"a second install loses the way back", secondInstall},
		{"a rollback cures a node that stays unready", notReadyAfterUpgrade},
		{"a component fails at a new version", componentFails},
		{"etcd stays away, or moves one way", etcdAfterUpgrade},
		{"Secure Boot refuses an unsigned image", secureBoot},
		{"1.14 has documents and no reboot mode", documents},
		{"a rollback leaves a config that does not load", rollbackStrandsConfig},
		{"a node never returns, or under a new name", lostNodes},
		{"a reset is a wipe", reset},
	})
}

func onlyInstalls(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-1")
	assert.ErrorContains(t, w.rollBack(), `cannot rollback to "", label does not exist`)
	_, err := w.runInstaller(installer("v1.13.9"))
	assert.ErrorContains(t, err, "not found in containerd store")
	_, err = w.pull("ghcr.io/siderolabs/installer:v1.14.2")
	assert.Equal(t, codes.NotFound, client.StatusCode(err))
	w.SetFaults(scenario.InstallerFails)
	assert.EqualValues(t, 1, w.install("v1.13.9"), "a failure comes with gRPC OK")
	w.SetFaults()

	l.Journal.Clear()
	assert.Zero(t, w.install("v1.13.9"))
	assert.Equal(t, []journal.Event{journal.Pull, journal.Install}, eventsBut(l, ""))
	assert.Equal(t, "v1.13.5", w.State().Version)
	assert.Equal(t, "v1.13.9", w.State().NextVersion)
	assert.Empty(t, w.metaKeys(), "installed but not booted cannot be read from the node")
}

func secondInstall(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-1")
	assert.Zero(t, w.install("v1.13.9"))
	assert.Equal(t, []referee.Rule{referee.SecondInstall}, dismiss(l))
	w.rebooting(w.reboot)
	w.rebooting(w.rollBack)
	w.awaitReady()
	assert.Equal(t, "v1.13.9", w.State().Version)
}

func notReadyAfterUpgrade(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-2")
	w.SetFaults(scenario.NotReadyAfterUpgrade)
	defer w.SetFaults()
	assert.Zero(t, w.install("v1.14.2"))
	w.rebooting(w.reboot)
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, w.State().BootID, w.kubernetesNode().Status.NodeInfo.BootID) })
	assert.False(t, kubelet.NodeReady(w.kubernetesNode()))
	assert.Equal(t, []string{"0x06"}, w.metaKeys())

	w.rebooting(w.rollBack)
	w.awaitReady()
	assert.Equal(t, "v1.13.5", w.State().Version)
	assert.Empty(t, w.metaKeys())
}

func componentFails(t *testing.T, l *lab.Lab) {
	cp := drive(t, l, "cp-1")
	cp.SetFaults(scenario.ComponentFails("kube-scheduler"))
	defer cp.SetFaults()
	api := cp.api()
	for _, step := range []struct {
		version string
		ready   bool
	}{{"v1.36.3", false}, {"v1.36.2", true}} {
		image := "registry.k8s.io/kube-scheduler:" + step.version
		require.NoError(t, cp.applyNow("cluster: {scheduler: {image: '"+image+"'}}"))
		eventually(t, func(c *assert.CollectT) {
			pod, err := l.Kube().CoreV1().Pods("kube-system").Get(cp.ctx, "kube-scheduler-cp-1", metav1.GetOptions{})
			require.NoError(c, err)
			assert.Equal(c, image, pod.Spec.Containers[0].Image)
			assert.Equal(c, corev1.PodRunning, pod.Status.Phase)
			assert.Equal(c, step.ready, kubelet.PodReady(pod))
			assert.Equal(c, step.ready, cp.State().Ready)
			status, err := safe.StateGetByID[*k8s.StaticPodStatus](cp.ctx, api.COSI, "kube-system/kube-scheduler-cp-1")
			require.NoError(c, err)
			assert.Equal(c, !step.ready, strings.Contains(fmt.Sprint(status.TypedSpec().PodStatus), "CrashLoopBackOff"))
		})
	}
	assert.ErrorContains(t, cp.applyNow("cluster: {scheduler: {image: 'kube-scheduler:v1.37.0'}}"), "image is not valid")
}

func etcdAfterUpgrade(t *testing.T, l *lab.Lab) {
	cp := drive(t, l, "cp-1")
	staysAway := func() {
		eventually(t, func(c *assert.CollectT) {
			kubelets, err := cp.api().ServiceInfo(cp.ctx, "kubelet")
			require.NoError(c, err)
			assert.Len(c, kubelets, 1, "the kubelet starts after etcd was tried")
		})
		_, err := cp.api().EtcdStatus(cp.ctx)
		assert.ErrorContains(t, err, "failed to create etcd client")
	}
	cp.SetFaults(scenario.EtcdNotRejoining)
	assert.Zero(t, cp.install("v1.14.2"))
	cp.rebooting(cp.reboot)
	staysAway()

	cp.SetFaults()
	cp.awaitReady()
	status, err := cp.api().EtcdStatus(cp.ctx)
	require.NoError(t, err)
	assert.Equal(t, "3.7.1", status.GetMessages()[0].GetMemberStatus().GetProtocolVersion())
	assert.Equal(t, "3.7.0", status.GetMessages()[0].GetMemberStatus().GetStorageVersion())

	cp.rebooting(cp.rollBack)
	staysAway()
	cp.rebooting(cp.rollBack)
	cp.awaitReady()
	assert.Equal(t, "v1.14.2", cp.State().Version, "a second rollback switches forward again")
}

func secureBoot(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-3")
	assert.ErrorContains(t, w.rollBack(), "previous UKI not found")
	assert.Zero(t, w.install("v1.14.3"))
	w.rebooting(w.reboot)
	w.awaitReady()
	assert.Equal(t, "v1.14.2", w.State().Version)
}

const kubeletDocument = `
machine: {kubelet: {$patch: delete}}
---
{apiVersion: v1alpha1, kind: KubeletConfig, image: "ghcr.io/siderolabs/kubelet:v1.36.3"}
`

func documents(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-2")
	assert.ErrorContains(t, w.applyNow(kubeletDocument), `"KubeletConfig" "v1alpha1": not registered`)
	w.rebooting(w.rollBack)
	require.Equal(t, "v1.14.2", w.State().Version)

	_, err := w.apply(&machine.ApplyConfigurationRequest{}, kubeletDocument)
	assert.Equal(t, codes.Unimplemented, client.StatusCode(err))
	require.NoError(t, w.applyNow("machine: {env: {A: b}}"))
	require.NoError(t, w.applyNow(kubeletDocument))
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "v1.36.3", w.kubernetesNode().Status.NodeInfo.KubeletVersion)
	})

	_, err = safe.StateGetByID[*config.MachineConfig](w.ctx, w.api().COSI, config.ActiveID)
	assert.ErrorContains(t, err, "not registered", "machinery cannot even read such a config")
	id := resource.NewMetadata(config.NamespaceName, config.MachineConfigType, config.ActiveID, resource.VersionUndefined)
	raw, err := w.api().COSI.Get(w.ctx, id, state.WithGetUnmarshalOptions(state.WithSkipProtobufUnmarshal()))
	require.NoError(t, err)
	wire, err := raw.(*protobuf.Resource).Marshal()
	require.NoError(t, err)
	var spec configpb.MachineConfigSpec
	require.NoError(t, spec.UnmarshalVT(wire.GetSpec().GetProtoSpec()))
	assert.Equal(t, w.State().Config, spec.GetYamlMarshalled())
}

func rollbackStrandsConfig(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-2")
	assert.EqualValues(t, 1, w.install("v1.13.9"), "the older installer refuses the config")
	require.NoError(t, w.rollBack())
	eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, l.Objections()) })
	assert.Equal(t, []referee.Rule{referee.Unbootable}, dismiss(l))
	assert.False(t, w.State().Up)
	require.NoError(t, l.StopNode(w.Name()))
}

func lostNodes(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-1")
	w.SetFaults(scenario.NeverReturns, scenario.RenamedAfterBoot)
	require.NoError(t, w.reboot())
	eventually(t, func(c *assert.CollectT) { assert.False(c, w.State().Up) })
	assert.Never(t, func() bool { return w.State().Up }, 3*l.Scenario.Timings.Boot, l.Scenario.Timings.Boot)

	w.rebooting(func() error { return l.StartNode(w.Name()) })
	w.awaitReady()
	assert.Equal(t, "worker-1-renamed", w.kubernetesNode().Name)
	old, err := l.Kube().CoreV1().Nodes().Get(w.ctx, "worker-1", metav1.GetOptions{})
	require.NoError(t, err)
	assert.False(t, kubelet.NodeReady(old))
}

func reset(t *testing.T, l *lab.Lab) {
	w := drive(t, l, "worker-3")
	require.NoError(t, w.api().Reset(w.ctx, false, true))
	assert.Equal(t, []referee.Rule{referee.Wipe}, dismiss(l))
	assert.EqualError(t, l.StopNode("worker-9"), `no node is called "worker-9"; the lab has cp-1, worker-1, worker-2, worker-3`)
}
