package kubehop_test

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane/planetest"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

// lastApplied is an object as `kubectl apply` leaves it when given a version of its API.
func lastApplied(apiVersion string) []byte {
	return []byte(`
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata:
  name: fast
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion": "storage.k8s.io/` + apiVersion + `"}'}
driverName: example.com
parameters: {iops: "1000"}`)
}

func TestHopOnOneNodeWithDocuments(t *testing.T) {
	o := start(t, `{talos: v1.14.2, kubernetes: v1.36.5}`)
	node := o.Node("cp-1")
	require.Contains(t, o.configs("cp-1")["cp-1"], "kind: KubeAPIServerConfig")
	oldCoreDNS := o.coreDNSImage(t)

	o.then(t, "what the target has removed blocks", func(t *testing.T) {
		clean := node.State().Config
		require.NoError(t, node.PatchConfig(`
{apiVersion: v1alpha1, kind: KubeControllerManagerConfig, extraArgs: {concurrent-service-syncs: "2"}}
---
{apiVersion: v1alpha1, kind: KubeAPIServerConfig, extraArgs: {apiserver-count: "1"}}
---
{apiVersion: v1alpha1, kind: KubeletConfig, config: {featureGates: {SidecarContainers: true}}}`))
		require.NoError(t, o.Plane.Apply(t.Context(), lastApplied("v1beta1")))

		output, err := o.preview(t, "v1.37.1")
		require.Error(t, err)
		assert.Contains(t, output, "block   [removed-flag] kube-controller-manager --concurrent-service-syncs: It is set on cp-1.")
		assert.Contains(t, output, "block   [removed-flag] kubelet feature gate SidecarContainers")
		assert.Contains(t, output, "warn    [removed-flag] kube-apiserver --apiserver-count")
		assert.Regexp(t, `block   \[removed-api\] storage.k8s.io/v1beta1 VolumeAttributesClass: .* fast \(by kubectl apply\)`, output)

		o.restore(t, "cp-1", clean)
		require.NoError(t, o.Plane.Apply(t.Context(), lastApplied("v1")))
	})

	require.NoError(t, node.PatchConfig(`{apiVersion: v1alpha1, kind: KubeCoreDNSConfig, image: "registry.k8s.io/coredns/coredns:v1.99.0"}`))
	before := o.configs("cp-1")

	o.then(t, "the only API server is put back", func(t *testing.T) {
		node.SetFaults(scenario.ComponentFails("kube-apiserver"))
		defer node.SetFaults()
		outcome, _, err := o.try(t, "v1.37.1")
		require.ErrorContains(t, err, "kube-apiserver on cp-1 did not come up at v1.37.1: its kube-apiserver has exited")
		assert.ErrorContains(t, err, "hop rolled it back, and it runs v1.36.5 again")
		assert.ErrorContains(t, err, "To go back, set the version to v1.36.5.")
		assert.Equal(t, before, o.configs("cp-1"))
		assert.EqualValues(t, "Failed", outcome.Last.Phase)
	})

	o.then(t, "the way back has nothing left to move", func(t *testing.T) {
		outcome, _ := o.hop(t, "v1.36.5", skipManifests)
		assert.Empty(t, outcome.Pending)
		assert.Empty(t, o.Journal.Entries(journal.ApplyConfig, journal.Pull))
	})

	o.then(t, "onFailure stop leaves a component as it is, for the next run to put back", func(t *testing.T) {
		node.SetFaults(scenario.ComponentFails("kube-controller-manager"))
		defer node.SetFaults()
		_, _, err := o.try(t, "v1.37.1", rollout(func(r *policy.Rollout) { r.OnFailure = policy.Stop }))
		require.ErrorContains(t, err, "It was left as it is, since rollout.onFailure is stop")
		assert.Contains(t, o.configs("cp-1")["cp-1"], "kube-controller-manager:v1.37.1")

		_, _, err = o.try(t, "v1.37.1")
		require.ErrorContains(t, err, "hop rolled it back, and it runs v1.36.5 again")
	})

	o.then(t, "without the manifests kube-proxy still moves", func(t *testing.T) {
		outcome, _ := o.hop(t, "v1.37.1", skipManifests)
		assert.Equal(t, map[string]string{"cp-1": "v1.37.1"}, outcome.Nodes)
		assert.Equal(t, "registry.k8s.io/kube-proxy:v1.37.1", o.proxyImage(t))
		assert.Equal(t, oldCoreDNS, o.coreDNSImage(t))
		o.assertOnlyTagsChanged(t, before, "v1.36.5", "v1.37.1")
	})
}

// inlineCilium is what is left in a config of the Cilium that the cluster was bootstrapped with.
const inlineCilium = `
cluster:
  inlineManifests:
    - name: cilium
      contents: |
        {apiVersion: v1, kind: ConfigMap, metadata: {name: cilium-config, namespace: kube-system}, data: {ipam: from-bootstrap}}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: leftover, namespace: kube-system}, data: {key: MARKER}}`

func TestHopBesideHelmWithUnpinnedImages(t *testing.T) {
	o := start(t, `
talos: v1.13.9
kubernetes: v1.36.3
unpinnedImages: true
cilium: {version: 1.20.0}
configPatches: ["cluster: {proxy: {disabled: false, image: registry.k8s.io/kube-proxy:v1.36.2}}"]`)
	released, withoutInline := o.configMap(t, "cilium-config"), o.Node("cp-1").State().Config
	const inventory, ciliumKey = "talos-bootstrap-manifests-inventory", "kube-system_cilium-config__ConfigMap"

	o.then(t, "a kube-proxy that does not come up is put back", func(t *testing.T) {
		before := o.configs("cp-1")
		defer o.Fleet.AddRule(kubelet.Rule{Image: "kube-proxy:v1.36.3", Fail: true})()
		_, _, err := o.try(t, "v1.36.3", rollout(func(r *policy.Rollout) { r.Timeouts.Node = 8 * time.Second }))
		require.ErrorContains(t, err, "kube-proxy did not come up at v1.36.3")
		assert.ErrorContains(t, err, "hop rolled it back, and it runs v1.36.2 again")
		assert.Equal(t, "registry.k8s.io/kube-proxy:v1.36.2", o.proxyImage(t))
		assert.Equal(t, before, o.configs("cp-1"))
	})

	o.then(t, "the bootstrap Cilium is not put back over the release", func(t *testing.T) {
		require.NoError(t, o.Node("cp-1").PatchConfig(inlineCilium))
		planetest.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, o.configMap(t, inventory), ciliumKey) })
		_, output := o.hop(t, "v1.36.3")
		assert.Contains(t, output, "leave alone ConfigMap kube-system/cilium-config: Helm release kube-system/cilium manages it")
		assert.Equal(t, released, o.configMap(t, "cilium-config"))
	})

	o.then(t, "an afterNode hook that failed is called again", func(t *testing.T) {
		o.restore(t, "cp-1", withoutInline)
		hook := func(command ...string) option {
			return func(r *runner.Request) { r.Policy.Hooks = []policy.Hook{{At: policy.AfterNode, Command: command}} }
		}
		_, _, err := o.try(t, "v1.36.5", hook("false"))
		require.ErrorContains(t, err, "afterNode")

		called := filepath.Join(t.TempDir(), "called")
		outcome, output := o.hop(t, "v1.36.5", hook("touch", called))
		assert.FileExists(t, called)
		assert.Equal(t, []string{"kube-proxy"}, moved(output), "the step of that hook is not made again")
		assert.Equal(t, "v1.36.5", outcome.Current.Tag())
		assert.Contains(t, o.configs("cp-1")["cp-1"], "registry.k8s.io/kube-scheduler:v1.36.5")
		assert.NotContains(t, output, "MARKER")
	})

	o.then(t, "that hop pruned the inline manifest, but not Helm's part of it", func(t *testing.T) {
		_, err := o.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), "leftover", metav1.GetOptions{})
		assert.True(t, apierrors.IsNotFound(err))
		assert.Equal(t, released, o.configMap(t, "cilium-config"))
		assert.NotContains(t, o.configMap(t, inventory), ciliumKey, "a later talosctl would prune it")
	})
}

func TestTalosctlTakesOverAfterAHop(t *testing.T) {
	o := start(t, `{talos: v1.12.6, kubernetes: v1.34.12}`)
	talosctl := toolstest.Program(t, "talosctl", "talosctl")
	setCoreDNS := func(tag string) {
		require.NoError(t, o.Node("cp-1").PatchConfig("cluster: {coreDNS: {image: 'registry.k8s.io/coredns/coredns:"+tag+"'}}"))
	}

	o.then(t, "hop updates CoreDNS and keeps its edited Corefile", func(t *testing.T) {
		o.editCorefile(t, "kubectl-edit", nil)
		setCoreDNS("v1.98.0")
		shown, err := o.preview(t, "v1.35.8")
		require.NoError(t, err)
		assert.Regexp(t, `update Deployment kube-system/coredns: image \S+ -> registry.k8s.io/coredns/coredns:v1.98.0\n`, shown)
		assert.Contains(t, shown, "leave alone ConfigMap kube-system/coredns: kubectl-edit changed data.Corefile")
		assert.NotContains(t, o.coreDNSImage(t), "v1.98.0")

		_, output := o.hop(t, "v1.35.8")
		assert.Equal(t, []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet"}, kinds(output))
		assert.Contains(t, o.coreDNSImage(t), "v1.98.0")
		assert.Contains(t, o.configMap(t, "coredns")["Corefile"], "policy sequential")
	})

	o.then(t, "talosctl makes the next hop", func(t *testing.T) {
		command := exec.CommandContext(t.Context(), talosctl, "-n", o.Node("cp-1").Address(), "upgrade-k8s", "--to", "1.35.9")
		command.Env = []string{"HOME=" + o.Dir, "TALOSCONFIG=" + o.Talosconfig}
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.NotContains(t, o.configMap(t, "coredns")["Corefile"], "policy sequential", "this is what hop does not do")
		require.NoError(t, o.Settle(t.Context()))

		outcome, _ := o.hop(t, "v1.35.9")
		assert.False(t, outcome.Touched)
	})
}
