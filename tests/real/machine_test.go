package real_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/realtalos"
	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
)

// A container cannot be upgraded, so the control plane is one that is there already.
const withMachine = `
talos: v1.13.9
kubernetes: v1.34.3
workers: 1
nodes:
  cp-1: {configPatches: ["cluster: {allowSchedulingOnControlPlanes: true}"]}
  worker-1: {vm: true, talos: v1.13.8}
`

// TestTalosHops goes up and down between the two tags. An emulated node takes long to install, so HOP_REAL_ROUNDS
// repeats the hops on the same one.
func TestTalosHops(t *testing.T) {
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("HOP_REAL_ROUNDS"), "1"))
	require.NoError(t, err)
	s := start(t, withMachine, "{talosVersion: v1.13.8, rollout: {only: [worker-1]}}")
	require.NoError(t, s.Real.PublishApp(t.Context(), "addon:v1.1.0"))
	require.NoError(t, charts.Addon(s.Charts, "addon", "1.1.0"))
	config, err := s.RESTConfig()
	require.NoError(t, err)
	require.NoError(t, charts.InstallAddon(t.Context(), config, s.Charts, "addon", "default", "1.1.0", nil))

	for range rounds {
		inTurn(t,
			step{"a hop with a drain", s.drainedHop},
			step{"a hop that is killed between install and reboot", s.killedHop},
			step{"a broken image is rolled back", s.brokenImage},
		)
	}
	inTurn(t, step{"extraKernelArgs are kept", s.kernelArgs}, step{"a config that takes a reboot, which is forced", s.forcedReboot})
}

func (s site) worker() lab.Member { return s.nodes[1] }

func (s site) bootID(t *testing.T) string {
	return s.talosctl(t, s.worker(), "read", "/proc/sys/kernel/random/boot_id")
}

func (s site) requireWorkerOn(t *testing.T, version string) {
	t.Helper()
	require.Contains(t, s.talosctl(t, s.worker(), "version", "--short"), version)
	node := s.kubectl(t, "get", "node", "worker-1", "--output=wide", "--no-headers")
	require.Equal(t, "Ready", strings.Fields(node)[1], "it is ready and uncordoned")
	require.Contains(t, node, "Talos ("+version+")")
}

func (s site) addonNode(t *testing.T) string {
	s.kubectl(t, "rollout", "status", "deployment/addon", "--timeout=5m")
	return s.kubectl(t, "get", "pods", "--selector=app=addon", "--output=jsonpath={.items[*].spec.nodeName}")
}

func (s site) drainedHop(t *testing.T) {
	s.kubectl(t, "cordon", "cp-1")
	s.kubectl(t, "delete", "pods", "--selector=app=addon")
	require.Equal(t, "worker-1", s.addonNode(t))
	s.kubectl(t, "uncordon", "cp-1")

	s.Set(t, "talosVersion", image.Talos)
	s.Preview(t).Succeeds("Talos v1.13.8 -> v1.13.9")
	s.Up(t).Succeeds("Talos v1.13.8 -> v1.13.9 is done")
	s.requireWorkerOn(t, image.Talos)
	assert.Equal(t, "cp-1", s.addonNode(t))
}

// killedHop freezes the provider while the installer works, and kills it once that is through.
func (s site) killedHop(t *testing.T) {
	before, backup := s.bootID(t), strings.TrimSpace(s.Run(t, "hop", "backup").Succeeds().Stdout)
	s.Set(t, "talosVersion", image.OlderTalos)
	s.SetYAML(t, "waivers: [{guard: unexpected-downgrade, component: talos, target: "+image.OlderTalos+", reason: meant}]")
	up := s.StartUp(t)
	require.Eventually(t, func() bool {
		record, err := s.Kube().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "hop-status", metav1.GetOptions{})
		return err == nil && strings.Contains(fmt.Sprint(record.Data), `"step":"install"`)
	}, 15*time.Minute, 100*time.Millisecond, "hop should begin to install")
	time.Sleep(2 * time.Second)
	up.SuspendProvider(t)
	api := labtest.TalosClient(t, s.Lab)
	require.True(t, s.installing(t, api))
	require.Eventually(t, func() bool { return !s.installing(t, api) }, 5*time.Minute, time.Second)
	require.True(t, up.KillProvider())
	up.Wait(t).Fails()
	require.Equal(t, before, s.bootID(t))

	s.Run(t, "hop", "restore", backup, "--force", "--dry-run").Succeeds("worker-1: reboots into the Talos that was installed")
	s.Preview(t).Succeeds("installed, not booted")
	s.Up(t).Succeeds("was left at its install", "is done")
	s.requireWorkerOn(t, image.OlderTalos)
	s.Run(t, "hop", "restore", backup, "--force", "--dry-run").Succeeds("worker-1: stays on " + image.OlderTalos)
}

// installing asks for an image that cannot exist, which a node that is installing turns down for that reason.
func (s site) installing(t *testing.T, api *client.Client) bool {
	stream, err := api.LifecycleClient.Upgrade(client.WithNode(t.Context(), s.worker().Address), &machine.LifecycleServiceUpgradeRequest{
		Containerd: &common.ContainerdInstance{Driver: common.ContainerDriver_CRI, Namespace: common.ContainerdNamespace_NS_SYSTEM},
		Source:     &machine.InstallArtifactsSource{ImageName: "lab.invalid/none:none"},
	})
	if err == nil {
		_, err = stream.Recv()
	}
	return client.StatusCode(err) == codes.FailedPrecondition
}

func (s site) brokenImage(t *testing.T) {
	require.NoError(t, s.Real.PublishInstaller(t.Context(), image.Release{Version: image.Talos, Broken: true}))
	s.SetYAML(t, "{talosVersion: v1.13.9, talosInstallerRepository: "+realtalos.BrokenFactory+", rollout: {only: [worker-1], timeouts: {node: 3m}}}")
	s.Up(t).Fails("was not healthy again within 3m", "hop rolled it back, and it is healthy again on Talos v1.13.8")
	s.requireWorkerOn(t, image.OlderTalos)

	s.SetYAML(t, "{talosVersion: v1.13.8, talosInstallerRepository: null, rollout: {only: [worker-1]}}")
	s.Up(t).Succeeds()
}

func (s site) kernelArgs(t *testing.T) {
	s.SetYAML(t, `{talosVersion: v1.13.9, machineConfigNodePatches: {worker-1: ["machine: {install: {extraKernelArgs: [hop.example=kept]}}"]}}`)
	s.Up(t).Succeeds("machine.install.extraKernelArgs are kept on worker-1", "Talos v1.13.8 -> v1.13.9 is done")
	s.requireWorkerOn(t, image.Talos)
	assert.Contains(t, s.talosctl(t, s.worker(), "read", "/proc/cmdline"), "hop.example=kept")
}

func (s site) forcedReboot(t *testing.T) {
	before := s.bootID(t)
	s.SetYAML(t, `{rollout: {only: [worker-1], reboot: force}, machineConfigNodePatches: {worker-1: ["machine: {files: [{op: create, path: /var/shop.conf, content: open, permissions: 0o644}]}"]}}`)
	s.Up(t).Succeeds("worker-1: needs a reboot", "is done")
	assert.NotEqual(t, before, s.bootID(t))
	assert.Contains(t, s.talosctl(t, s.worker(), "read", "/var/shop.conf"), "open")
	s.requireWorkerOn(t, image.Talos)
}
