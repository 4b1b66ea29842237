package kubehop_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/workloads"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func TestHopOnThreeControlPlanes(t *testing.T) {
	o := start(t, `
talos: v1.13.9
kubernetes: v1.34.12
controlPlanes: 3
workers: 3
maxUnavailable: 2
nodes:
  cp-1: {configPatches: ["cluster: {apiServer: {image: 'mirror.example.com:5000/k8s/kube-apiserver:v1.34.12'}}"]}
  worker-1: {configPatches: ["machine: {kubelet: {image: 'mirror.example.com:5000/kubelet:v1.34.12-slim'}}"]}
`)
	require.NoError(t, o.Workloads.Install(t.Context(), workloads.ArgoCD{Version: "3.5.0"}))
	o.editCorefile(t, "kustomize-controller", map[string]string{
		"kustomize.toolkit.fluxcd.io/name": "dns", "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
	})
	before := o.configs("cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3")
	argoRestarts := func() int64 {
		controller, err := o.Kube().AppsV1().StatefulSets("argocd").Get(t.Context(), "argocd-application-controller", metav1.GetOptions{})
		require.NoError(t, err)
		return controller.Generation - 1
	}
	skipWorker := rollout(func(r *policy.Rollout) { r.Skip = []string{"worker-3"} })

	o.then(t, "adopting changes nothing", func(t *testing.T) {
		outcome, _ := o.hop(t, "v1.34.12")
		assert.False(t, outcome.Touched)
		assert.Equal(t, "v1.34.12", outcome.Nodes["cp-1"])
		assert.Empty(t, o.Journal.Entries())
	})

	o.then(t, "leaving out a control plane would break the skew policy", func(t *testing.T) {
		output, err := o.preview(t, "v1.35.9", rollout(func(r *policy.Rollout) { r.Skip = []string{"cp-3"} }))
		require.ErrorContains(t, err, "[version-skew]")
		assert.Contains(t, output, "[version-skew] cp-3: Its kube-apiserver would be at v1.34.12")
	})

	o.then(t, "a full disk blocks", func(t *testing.T) {
		o.Node("worker-2").SetFaults(scenario.DiskFull)
		output, err := o.preview(t, "v1.35.9")
		require.Error(t, err)
		assert.Contains(t, output, "[headroom] worker-2")
	})

	o.then(t, "a missing image stops the hop before its first change", func(t *testing.T) {
		o.Node("worker-2").SetFaults(scenario.ImageMissing)
		defer o.Node("worker-2").SetFaults()
		_, _, err := o.try(t, "v1.35.9")
		require.ErrorContains(t, err, "worker-2: cannot pull")
		assert.Empty(t, o.Journal.Entries(journal.ApplyConfig))
	})

	o.then(t, "a scheduler that does not come up is put back", func(t *testing.T) {
		o.Node("cp-2").SetFaults(scenario.ComponentFails("kube-scheduler"))
		defer o.Node("cp-2").SetFaults()
		outcome, _, err := o.try(t, "v1.35.9", skipWorker)
		require.ErrorContains(t, err, "kube-scheduler on cp-2 did not come up at v1.35.9: its kube-scheduler has exited")
		assert.ErrorContains(t, err, "hop rolled it back, and it runs v1.34.12 again; kube-controller-manager went back with it")
		assert.ErrorContains(t, err, "it goes on from here. There is no going back to v1.34.12")
		assert.Equal(t, "v1.34.12", outcome.Current.Tag())
		assert.Contains(t, outcome.Nodes["cp-2"], "kube-apiserver v1.35.9, kube-controller-manager v1.34.12, kube-scheduler v1.34.12")
		assert.Contains(t, o.configs("cp-2")["cp-2"], "kube-scheduler:v1.34.12")
		assert.Equal(t, "v1.34.12", outcome.Nodes["worker-1"])
		assert.Zero(t, argoRestarts())
	})

	o.then(t, "the next run goes on from there", func(t *testing.T) {
		calls := filepath.Join(t.TempDir(), "calls")
		note := []string{"sh", "-c", `echo "$HOP_EVENT $HOP_NODE" >> "$0"`, calls}
		outcome, output := o.hop(t, "v1.35.9", skipWorker, func(r *runner.Request) {
			r.Policy.Hooks = []policy.Hook{{At: policy.BeforeNode, Command: note}, {At: policy.AfterNode, Command: note}}
		})
		assert.Equal(t, []string{"kube-controller-manager", "kube-scheduler", "kubelet"}, kinds(output))
		assert.EqualValues(t, 1, argoRestarts(), "the API servers moved in the run before")

		var want strings.Builder
		for _, component := range moved(output) {
			if node, ok := strings.CutPrefix(component, "kubelet on "); ok {
				want.WriteString("beforeNode " + node + "\nafterNode " + node + "\n")
			}
		}
		got, err := os.ReadFile(calls)
		require.NoError(t, err)
		assert.Equal(t, want.String(), string(got))
		assert.Subset(t, moved(output), []string{"kubelet on cp-2", "kubelet on worker-1", "kubelet on worker-2"})
		for _, node := range []string{"cp-1", "cp-2", "cp-3"} {
			assert.Contains(t, outcome.Nodes[node], "kubelet v1.35.9")
		}

		assert.Equal(t, "v1.34.12", outcome.Nodes["worker-3"])
		assert.Contains(t, o.proxyImage(t), ":v1.34.12", "its DaemonSet would touch the skipped node")
		assert.NotContains(t, o.Journal.Nodes(journal.Pull), "worker-3")
		assert.Empty(t, o.Journal.Entries(journal.Cordon, journal.Evict, journal.Reboot))
	})

	o.then(t, "a kubelet that does not come up is put back", func(t *testing.T) {
		o.Node("worker-3").SetFaults(scenario.ComponentFails("kubelet"))
		defer o.Node("worker-3").SetFaults()
		_, _, err := o.try(t, "v1.35.9", rollout(func(r *policy.Rollout) { r.Timeouts.Node = 6 * time.Second }))
		require.ErrorContains(t, err, "kubelet on worker-3 did not come up at v1.35.9")
		assert.ErrorContains(t, err, "hop rolled it back")
		assert.Equal(t, before["worker-3"], o.configs("worker-3")["worker-3"])
	})

	o.then(t, "a late worker is finished, and keeps its staged config", func(t *testing.T) {
		address := o.Node("worker-3").Address()
		staged := strings.Replace(before["worker-3"], "\nmachine:\n", "\nmachine:\n    env: {STAGED: \"yes\"}\n", 1)
		require.NotEqual(t, before["worker-3"], staged)
		require.NoError(t, runnertest.ByHand(t, o.Lab).ApplyConfig(t.Context(), address, []byte(staged), talos.Staged))

		outcome, output := o.hop(t, "v1.35.9")
		assert.Equal(t, []string{"kubelet on worker-3"}, moved(output))
		assert.Equal(t, "v1.35.9", outcome.Current.Tag())
		assert.EqualValues(t, 1, argoRestarts())

		_, stagedNow, err := talos.Of(o.session.Machines).Config(t.Context(), address)
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(staged, ":v1.34.12", ":v1.35.9"), string(stagedNow))
		o.assertOnlyTagsChanged(t, before, "v1.34.12", "v1.35.9")

		assert.Contains(t, output, "leave alone ConfigMap kube-system/coredns: Flux Kustomization flux-system/dns manages it")
		assert.Contains(t, o.configMap(t, "coredns")["Corefile"], "policy sequential")
	})

	waiver := func(r *runner.Request) {
		r.Policy.Waivers = []policy.Waiver{{Guard: "unexpected-downgrade", Component: "kubernetes", Target: "v1.35.8", Reason: "a regression"}}
	}
	drained := rollout(func(r *policy.Rollout) { r.DrainKubelets, r.MaxUnavailable = true, 2 })

	o.then(t, "a patch downgrade starts at the kubelets, drained and two at a time", func(t *testing.T) {
		// Ctrl-C comes once the kubelets and kube-proxy are through.
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		edits := 0
		scheduler := o.Journal.Hold(func(e journal.Entry) bool {
			if e.Event == journal.ApplyConfig && e.Node == "cp-2" {
				edits++
			}
			return edits == 3
		})
		go func() {
			_, _ = scheduler.Wait(ctx)
			interrupt()
			scheduler.Release()
		}()
		r, log := request(t, "v1.35.8", []option{waiver, drained})
		_, err := o.session.Apply(ctx, r)
		require.ErrorContains(t, err, "interrupted at the control plane on cp-2")
		assert.Regexp(t, `kubelet: cp-., cp-., cp-., worker-. \+ worker-., worker-.\n`, log.String())
		assert.Len(t, o.Journal.Entries(journal.Cordon), 6)
		assert.Len(t, o.Journal.Entries(journal.Uncordon), 6)

		outcome, rest := o.hop(t, "v1.35.8", waiver, drained)
		order := kinds(log.String() + rest)
		require.Len(t, order, 5)
		assert.Equal(t, []string{"kubelet", "kube-proxy"}, order[:2])
		// The second run starts with those of cp-2's pods that are not up yet, which may be any of the three.
		assert.ElementsMatch(t, []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}, order[2:])
		assert.Equal(t, "v1.35.8", outcome.Current.Tag())
		assert.Len(t, o.Journal.Entries(journal.Cordon), 6, "no finished node is drained again")
		assert.EqualValues(t, 1, argoRestarts())
	})
}

func TestAWorkerFarBehindCatchesUpAlone(t *testing.T) {
	o := start(t, `{talos: v1.13.9, kubernetes: v1.35.9, workers: 1, nodes: {worker-1: {kubernetes: v1.32.13}}}`)

	output, err := o.preview(t, "v1.36.5", rollout(func(r *policy.Rollout) { r.Skip = []string{"worker-1"} }))
	require.Error(t, err)
	assert.Contains(t, output, "[version-skew] worker-1: Its kubelet would be at v1.32.13")

	outcome, output := o.hop(t, "v1.33.13", rollout(func(r *policy.Rollout) { r.Only = []string{"worker-1"} }))
	assert.Equal(t, []string{"kubelet on worker-1"}, moved(output))
	assert.Equal(t, "v1.35.9", outcome.Nodes["cp-1"])
	assert.Contains(t, o.proxyImage(t), ":v1.35.9")

	_, err = o.Kube().CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "gpu"},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{OSImage: "Ubuntu 24.04 LTS", KubeletVersion: "v1.32.4+k3s1"}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	output, err = o.preview(t, "v1.36.5", rollout(func(r *policy.Rollout) { r.Skip = []string{"worker-1"} }))
	require.Error(t, err)
	assert.Contains(t, output, "[version-skew] gpu: Its kubelet would be at v1.32.4")
	assert.Contains(t, output, "hop does not upgrade this node, as it runs another system than the cluster's own.")
}
