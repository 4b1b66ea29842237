package charthop_test

import (
	"context"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
)

const (
	agents    = "k8s-app=cilium"
	operators = "io.cilium/app=operator"
	hubble    = "hubble: {relay: {enabled: true}, ui: {enabled: true}}"
)

// The cases follow each other on one node, where the operator's second replica can never be scheduled.
func TestCiliumUpdates(t *testing.T) {
	r := start(t, "cilium: {version: 1.18.13, values: {"+hubble+"}}")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"a failed pre-flight", updatePreflightFails}, {"a patch", updatePatch}, {"config alone", updateConfig},
		{"a failed check", updateCheckFails}, {"a rendering that changed", updateRenderChanged}, {"Ctrl-C", updateCancelled},
		{"a pre-flight left behind", updatePreflightLeft}, {"a half-applied revision", updateHalfApplied}, {"an image set by hand", updateStrayAgents},
		{"resuming into a rollback", updateResumesAndRollsBack}, {"a crash loop", updateCrashes}, {"stop, and the way back", updateStopsAndReturns},
		{"a workload that was unhealthy before", updateBesideASickWorkload},
	} {
		if !t.Run(test.name, func(t *testing.T) { test.run(t, r) }) {
			return
		}
	}
}

func TestARevisionThatHelmNeverHeardOfIsNotLeftPending(t *testing.T) {
	r := start(t, "cilium: {version: 1.18.13}")
	var dropped atomic.Bool
	r.Plane.Intercept(func(w plane.Write, next func() int) {
		if next()/100 == 2 && w.Method == http.MethodPost && strings.HasSuffix(w.Path, "/secrets") && !dropped.Swap(true) {
			r.Plane.Front(w.Front).Drop()
		}
	})
	r.apply(t, r.cilium(t, "1.18.12", ""), waive("unexpected-downgrade", "cilium", "1.18.12")).fails("hop rolled it back")
	assert.Equal(t, []string{"1.18.13 superseded", "1.18.12 failed", "1.18.13 deployed"}, r.history(t, system, "cilium", 3))
}

func (r *rig) runs(t *testing.T, selector, tag string) {
	t.Helper()
	images := slices.Collect(maps.Values(r.pods(t, selector)))
	require.Len(t, images, 1)
	assert.True(t, strings.HasSuffix(images[0], ":"+tag), "%s runs %s", selector, images[0])
}

func (r *rig) config(t *testing.T) map[string]string {
	t.Helper()
	config, err := r.Kube().CoreV1().ConfigMaps(system).Get(t.Context(), "cilium-config", metav1.GetOptions{})
	require.NoError(t, err)
	return config.Data
}

func (r *rig) authority(t *testing.T) map[string][]byte {
	t.Helper()
	secret, err := r.Kube().CoreV1().Secrets(system).Get(t.Context(), "cilium-ca", metav1.GetOptions{})
	require.NoError(t, err)
	return secret.Data
}

// onWrite calls act once, just before the first write whose path has the given part.
func (r *rig) onWrite(t *testing.T, part string, act func()) {
	var once sync.Once
	t.Cleanup(r.Plane.Intercept(func(w plane.Write, next func() int) {
		if strings.Contains(w.Path, part) {
			once.Do(act)
		}
		next()
	}))
}

func updatePreflightFails(t *testing.T, r *rig) {
	// Its removal outlasts a lost request.
	var lost atomic.Bool
	defer r.Plane.Intercept(func(w plane.Write, next func() int) {
		if w.Method != http.MethodDelete || !strings.Contains(w.Path, "/daemonsets/") || lost.Swap(true) {
			next()
		}
	})()
	defer r.Fleet.AddRule(kubelet.Rule{Selector: "k8s-app=cilium-pre-flight-check-deployment", Fail: true, Logs: "default/bad is invalid"})()
	r.apply(t, r.cilium(t, "1.18.18", "")).fails("[cilium-policy]", "default/bad is invalid", "Nothing that runs was changed")
	assert.True(t, lost.Load())
	assert.Empty(t, r.history(t, system, "cilium-preflight", 9))
	assert.Equal(t, []string{"1.18.13 deployed"}, r.history(t, system, "cilium", 9))
}

func updatePatch(t *testing.T, r *rig) {
	r.define(t, "cilium.io", "CiliumNetworkPolicy", "ciliumnetworkpolicies", "v2")
	r.create(t, `{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: kept, namespace: default}, spec: {ingress: [{}]}}`)
	authority, values := r.authority(t), r.last(t, system, "cilium").Config

	hop := r.cilium(t, "1.18.18", "")
	done := r.apply(t, hop).passes("The pre-flight passed", "Stopped the old cilium-operator").outcome
	r.runs(t, agents, "v1.18.18")
	r.runs(t, operators, "v1.18.18")
	r.runs(t, "k8s-app=hubble-relay", "v1.18.18")
	assert.Equal(t, authority, r.authority(t))
	assert.Equal(t, values, r.last(t, system, "cilium").Config)
	assert.Empty(t, r.history(t, system, "cilium-preflight", 9))
	assert.Empty(t, r.pending(t, hop))

	for file, text := range map[string]string{
		"helm/kube-system/cilium.values.yaml": "hostRoot: /sys/fs/cgroup", "helm/kube-system/cilium.manifest.yaml": "cilium:v1.18.13",
		"cilium/ciliumnetworkpolicies.yaml": "name: kept", "cilium/cilium-config.yaml": "routing-mode: tunnel",
	} {
		saved, err := os.ReadFile(filepath.Join(done.Last.Backup, file))
		require.NoError(t, err)
		assert.Contains(t, string(saved), text)
	}
}

func updateConfig(t *testing.T, r *rig) {
	before, envoy := r.pods(t, agents), r.pods(t, "k8s-app=cilium-envoy")
	r.apply(t, r.cilium(t, "1.18.18", "{debug: {enabled: true}, "+hubble+"}")).passes("DaemonSet cilium: hop restarts it, as only cilium-config changes")
	assert.NotEqual(t, before, r.pods(t, agents))
	assert.Equal(t, envoy, r.pods(t, "k8s-app=cilium-envoy"), "Envoy's config is the same")
}

func updateCheckFails(t *testing.T, r *rig) {
	var during map[string]string
	r.onWrite(t, "/daemonsets/cilium", func() { during = r.pods(t, agents) })
	r.apply(t, r.cilium(t, "1.18.18", "{debug: {enabled: false}, "+hubble+"}"), func(p *policy.Policy) {
		p.Rollout.Timeouts.Gate = 2 * time.Second
		p.Checks = []policy.Check{{Name: "debugging", Timeout: time.Minute, Object: &policy.ObjectCheck{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: system, Name: "cilium-config", Expression: `object.data.debug == "true"`,
		}}}
	}).fails("debugging", "hop rolled it back, and every pod is ready again as in revision 3 (1.18.18)")
	assert.Equal(t, "true", r.config(t)["debug"])
	assert.NotEqual(t, during, r.pods(t, agents))

	r.apply(t, r.cilium(t, "1.18.18", "")).passes("There is nothing to apply")
}

func updateRenderChanged(t *testing.T, r *rig) {
	// The chart looks this Secret up, and it changes between the comparison and the upgrade.
	r.onWrite(t, "/configmaps", func() {
		r.patch(t, "/api/v1/namespaces/kube-system/secrets/hubble-server-certs", `{data: {tls.key: cm90YXRlZA==}}`)
	})
	revision := r.last(t, system, "cilium").Version
	r.apply(t, r.cilium(t, "1.18.18", "{debug: {enabled: true}, extraConfig: {a: b}, "+hubble+"}")).fails(
		"Secret kube-system/hubble-server-certs no longer renders as it was compared", "is still at 1.18.18")
	assert.Equal(t, revision, r.last(t, system, "cilium").Version)
}

func updateCancelled(t *testing.T, r *rig) {
	ctx, cancel := context.WithCancel(t.Context())
	r.onWrite(t, "/configmaps/cilium-config", cancel)
	before := r.pods(t, agents)
	hop := r.cilium(t, "1.18.18", "{debug: {enabled: true}, extraConfig: {a: b}, "+hubble+"}")
	do(ctx, t, r.session.Apply, hop).fails("interrupted")
	assert.Equal(t, []string{"1.18.18 deployed"}, r.history(t, system, "cilium", 1), "the apply that had begun was finished")
	assert.Equal(t, before, r.pods(t, agents))

	revision := r.last(t, system, "cilium").Version
	r.apply(t, hop).passes("Restarting DaemonSet kube-system/cilium")
	assert.NotEqual(t, before, r.pods(t, agents), "the restart was still owed")
	assert.Equal(t, revision, r.last(t, system, "cilium").Version)
}

func updatePreflightLeft(t *testing.T, r *rig) {
	hop := r.cilium(t, "1.18.18", "")
	left := r.last(t, system, "cilium")
	left.Name, left.Version, left.Manifest, left.Labels = "cilium-preflight", 1, "", nil
	left.SetStatus(release.StatusUninstalled, "Uninstallation complete")
	store := r.helm(t, system).Releases
	require.NoError(t, store.Create(left))
	assert.Empty(t, r.pending(t, hop))
	r.preview(t, r.cilium(t, "1.19.12", "")).fails("[foreign-owner] kube-system/cilium-preflight")

	left.Labels = map[string]string{"hop-revision": "1"}
	require.NoError(t, store.Update(left))
	r.apply(t, hop).passes("Removed the pre-flight that an interrupted hop left behind")
	assert.Empty(t, r.history(t, system, "cilium-preflight", 9))
}

func updateResumesAndRollsBack(t *testing.T, r *rig) {
	defer r.Fleet.AddRule(kubelet.Rule{Selector: agents, Image: "v1.19.7", NeverReady: true})()
	ctx, cancel := context.WithCancel(t.Context())
	r.onWrite(t, "/configmaps/cilium-config", cancel)
	hop := r.cilium(t, "1.19.7", "")
	do(ctx, t, r.session.Apply, hop).fails("interrupted")

	r.apply(t, hop, impatient).fails("There is nothing to apply", "hop rolled it back", "(1.18.18).")
	r.runs(t, agents, "v1.18.18")
	r.runs(t, operators, "v1.18.18")
}

func updateHalfApplied(t *testing.T, r *rig) {
	half := r.last(t, system, "cilium")
	half.Version++
	half.Labels = map[string]string{"hop-revision": strconv.Itoa(half.Version)}
	half.Config = map[string]any{"extraConfig": map[string]any{"stray": "key"}}
	half.Manifest = strings.Replace(half.Manifest, "\n  debug:", "\n  stray: key\n  debug:", 1)
	half.SetStatus(release.StatusPendingUpgrade, "Preparing upgrade")
	require.NoError(t, r.helm(t, system).Releases.Create(half))
	r.patch(t, configPath, `{data: {stray: key}}`)

	r.apply(t, r.cilium(t, "1.18.18", "")).passes("left pending-upgrade by an interrupted hop")
	assert.Equal(t, []string{"1.18.18 superseded", "1.18.18 failed", "1.18.18 deployed"}, r.history(t, system, "cilium", 3))
	assert.NotContains(t, r.config(t), "stray")
}

func updateStrayAgents(t *testing.T, r *rig) {
	r.patch(t, agentPath, `{spec: {template: {spec: {containers: [{name: cilium-agent, image: "quay.io/cilium/cilium:v1.18.13"}]}}}}`)
	hop := r.cilium(t, "1.18.18", "")
	require.Eventually(t, func() bool { return slices.Equal(r.pending(t, hop), []string{"the agent on cp-1 runs 1.18.13"}) }, time.Minute, 100*time.Millisecond)
	r.apply(t, hop).passes("Changed by hand")
	r.runs(t, agents, "v1.18.18")
}

func updateStopsAndReturns(t *testing.T, r *rig) {
	defer r.Fleet.AddRule(kubelet.Rule{Selector: agents, Image: "v1.19.12", Fail: true})()
	stopped := r.apply(t, r.cilium(t, "1.19.12", ""), func(p *policy.Policy) {
		p.Rollout.OnFailure, p.Rollout.Timeouts.Node = policy.Stop, 3*time.Second
	}).fails("0 of 1 pods are ready", "CrashLoopBackOff", "rollout.onFailure is stop").outcome
	assert.Equal(t, "1.18.18", stopped.Current.String(), "1.19.12 was never seen to run")

	r.Node("cp-1").RemoveFile(guard.BTFFile)
	r.preview(t, r.cilium(t, "1.20.3", "")).fails("[cilium-talos] BTF", `set upgradeCompatibility: "1.19"`, "change envoy-xds-mode")

	r.Node("cp-1").SetFile(guard.SrcValidMarkFile, "1\n")
	r.apply(t, r.cilium(t, "1.18.18", "")).passes("this is a rollback", "warn    [cilium-talos] src_valid_mark").omits("pre-flight")
	r.runs(t, agents, "v1.18.18")
	assert.NotContains(t, r.config(t), "policy-deny-response")
}

func updateBesideASickWorkload(t *testing.T, r *rig) {
	r.Node("cp-1").SetFile(guard.SrcValidMarkFile, "0\n")
	defer r.Fleet.AddRule(kubelet.Rule{Selector: "k8s-app=hubble-ui", NeverReady: true})()
	require.Eventually(t, func() bool {
		ui, err := r.Kube().AppsV1().Deployments(system).Get(t.Context(), "hubble-ui", metav1.GetOptions{})
		return err == nil && ui.Status.AvailableReplicas == 0
	}, time.Minute, 100*time.Millisecond)

	r.apply(t, r.cilium(t, "1.18.19", "")).passes("[workload-unhealthy]", "hubble-ui was not ready before the hop, so hop does not wait for it")
	r.runs(t, agents, "v1.18.19")
}

func updateCrashes(t *testing.T, r *rig) {
	defer r.Fleet.AddRule(kubelet.Rule{Selector: agents, Image: "v1.19.12", Fail: true, Logs: "level=fatal msg=why"})()
	failed := r.apply(t, r.cilium(t, "1.19.12", "")).fails("keeps crashing on cp-1", "hop rolled it back")
	r.runs(t, agents, "v1.18.18")

	_, folder, _ := strings.Cut(failed.err.Error(), "The logs that should say why are in ")
	folder, _, _ = strings.Cut(folder, "\n")
	logs, err := filepath.Glob(filepath.Join(folder, "kube-system_cilium-*_cilium-agent.log"))
	require.NoError(t, err)
	require.Len(t, logs, 1)
	log, err := os.ReadFile(logs[0])
	require.NoError(t, err)
	assert.Equal(t, "level=fatal msg=why", string(log))
}
