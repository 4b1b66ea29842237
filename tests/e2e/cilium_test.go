package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

const (
	ciliumHubble = "hubble: {relay: {enabled: true}, ui: {enabled: true}}"
	ciliumStrict = "enabled: true, cidr: 10.244.0.0/16"
	// ciliumNewest makes the versions that these tests hop between the newest of their minors.
	ciliumNewest = `components: {cilium: {releases: {"1.18": {newest: 1.18.12}, "1.19": {newest: 1.19.6}, "1.20": {newest: 1.20.0}}}}`
)

// ciliumLab is one node with Cilium, and a stack that manages nothing else.
type ciliumLab struct{ *harness.Harness }

// Where a lab takes Cilium's charts from, as a key of its scenario.
const (
	ownCharts       = "ownCharts: true"
	publishedCharts = "ownCharts: false"
)

func startCilium(t *testing.T, source, version, values string) ciliumLab {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.12.6, kubernetes: v1.33.4, "+source+", cilium: {version: "+version+", values: {"+values+"}}}")
	c := ciliumLab{h}
	h.SetYAML(t, "{talosVersion: null, talosInstallVersion: null, kubeVersion: null}")
	h.Set(t, "hop:catalogFile", c.file(t, "newest.yaml", ciliumNewest))
	return c
}

func needPublishedCharts(t *testing.T, versions ...string) {
	for _, version := range versions {
		folder := os.Getenv(scenario.PublishedVariable)
		_, err := os.Stat(charts.Archive(folder, "cilium", version))
		if folder != "" && os.Getenv("CI") == "true" {
			require.NoError(t, err)
		} else if folder == "" || err != nil {
			t.Skipf("needs Cilium's published charts %s: set %s to a folder that has them", strings.Join(versions, ", "), scenario.PublishedVariable)
		}
	}
}

func (c ciliumLab) file(t *testing.T, name, text string) string {
	path := filepath.Join(c.Dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c ciliumLab) revisions(t *testing.T, namespace, name string) []*release.Release {
	helm, err := charts.Helm(c.Plane.Admin(), namespace)
	require.NoError(t, err)
	all, _ := helm.Releases.History(name)
	releaseutil.SortByRevision(all)
	return all
}

// runs holds the release, and the ready pods of the agent and the operator, to a version.
func (c ciliumLab) runs(t *testing.T, version string) {
	t.Helper()
	all := c.revisions(t, "kube-system", "cilium")
	last := all[len(all)-1]
	require.Equal(t, version+" deployed", last.Chart.Metadata.Version+" "+last.Info.Status.String())
	assert.Empty(t, c.revisions(t, "kube-system", "cilium-preflight"))
	for _, selector := range []string{"k8s-app=cilium", "io.cilium/app=operator"} {
		pods, err := c.Kube().CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: selector, FieldSelector: "spec.nodeName=cp-1"})
		require.NoError(t, err)
		require.Len(t, pods.Items, 1)
		assert.Contains(t, pods.Items[0].Spec.Containers[0].Image, ":v"+version)
		assert.True(t, kubelet.PodReady(&pods.Items[0]), selector)
	}
}

func (c ciliumLab) hop(t *testing.T, version string, says ...string) {
	t.Helper()
	c.Set(t, "ciliumVersion", version)
	c.Up(t).Succeeds(says...)
	c.runs(t, version)
}

func (c ciliumLab) authority(t *testing.T) map[string][]byte {
	secret, err := c.Kube().CoreV1().Secrets("kube-system").Get(t.Context(), "cilium-ca", metav1.GetOptions{})
	require.NoError(t, err)
	return secret.Data
}

func TestCiliumRouteOnTheLabsChart(t *testing.T) {
	ciliumRoute(t, ownCharts)
}

func TestCiliumRouteOnPublishedCharts(t *testing.T) {
	needPublishedCharts(t, "1.17.18", "1.18.12", "1.19.6", "1.20.0")
	ciliumRoute(t, publishedCharts)
}

func ciliumRoute(t *testing.T, source string) {
	c := startCilium(t, source, "1.17.18", ciliumHubble+", encryption: {enabled: true, type: wireguard, strictMode: {"+ciliumStrict+"}}")
	authority := c.authority(t)

	// Charts up to 1.17 make new certificates on every rendering.
	c.Up(t).Succeeds("nothing to change")
	c.Preview(t, "--expect-no-changes").Succeeds()
	require.Len(t, c.revisions(t, "kube-system", "cilium"), 1)

	c.hop(t, "1.18.12", "The pre-flight passed")
	c.Set(t, "ciliumVersion", "1.19.6")
	assert.NotContains(t, c.Preview(t).Succeeds().Output, "Changed by hand", "a restart by the last hop is nobody's edit")
	c.hop(t, "1.19.6")

	c.Set(t, "ciliumVersion", "1.20.0")
	c.Preview(t).Fails("[values-removed] encryption.strictMode.enabled", "Set encryption.strictMode.egress.enabled in its place",
		"[datapath-change] enable-encryption-strict-mode-egress", `set upgradeCompatibility: "1.19"`)
	c.badInput(t)

	values, err := chartutil.ReadValues([]byte("{" + ciliumHubble + ", encryption: {enabled: true, type: wireguard, strictMode: {egress: {" + ciliumStrict + "}}}}"))
	require.NoError(t, err)
	c.Set(t, "ciliumValues", chartutil.MergeTables(values, charts.TalosValues()))
	heal := c.Fleet.AddRule(kubelet.Rule{Selector: "k8s-app=cilium", Image: "v1.20.0", NeverReady: true})
	c.SetYAML(t, "{rollout: {timeouts: {node: 8s}}}")
	c.Up(t).Fails("DaemonSet kube-system/cilium: 0 of 1 pods are ready", "hop rolled it back, and every pod is ready again as in revision 3 (1.19.6)")
	c.runs(t, "1.19.6")
	assert.Contains(t, c.Export(t), `"currentVersion": "1.19.6"`)

	heal()
	c.Set(t, "rollout", nil)
	c.hop(t, "1.20.0")
	c.Preview(t, "--expect-no-changes").Succeeds()
	c.Preview(t, "--expect-no-changes").Succeeds()

	c.SetYAML(t, "waivers: [{guard: unexpected-downgrade, component: cilium, target: 1.19.6, reason: meant}]")
	c.hop(t, "1.19.6", "this is a rollback")
	assert.Equal(t, authority, c.authority(t))
}

func (c ciliumLab) badInput(t *testing.T) {
	c.Set(t, "ciliumValuesFiles", []string{c.file(t, "broken.yaml", "hubble:\n  relay: enabled: true\n")})
	c.Preview(t).Fails("broken.yaml: line 2", "near key relay")
	c.Set(t, "ciliumValuesFiles", []string{c.file(t, "mistyped.yaml", "upgradeCompatibility: 1.17\n")})
	c.Preview(t).Fails("mistyped.yaml: upgradeCompatibility: got number")
	c.Set(t, "ciliumValuesFiles", nil)

	path := charts.Archive(c.Charts, "cilium", "1.20.0")
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, sound[:len(sound)/2], 0o600))
	c.Preview(t).Fails("cilium-1.20.0.tgz is not a valid chart archive")
	require.NoError(t, os.WriteFile(path, sound, 0o600))
}

func TestCiliumDiffOnPublishedCharts(t *testing.T) {
	needPublishedCharts(t, "1.18.10", "1.18.12", "1.19.6")
	c := startCilium(t, publishedCharts, "1.18.10", ciliumHubble+", kubeProxyReplacement: true, k8sServiceHost: localhost, k8sServicePort: 7445")
	c.hop(t, "1.18.12", "Cilium 1.18.10 -> 1.18.12")

	c.Set(t, "ciliumVersion", "1.19.6")
	since := c.Mark()
	preview := c.Preview(t).Succeeds("Cilium 1.18.12 -> 1.19.6").Output
	assert.Empty(t, since())
	t.Logf("the whole preview takes %d lines", strings.Count(preview, "\n"))
	assert.LessOrEqual(t, strings.Count(preview, "\n"), 250)

	c.hop(t, "1.19.6")
	revisions := c.revisions(t, "kube-system", "cilium")
	assertShowsEveryChange(t, preview, revisions[1].Manifest, revisions[2].Manifest)
}

func TestChartsThroughTheRootProgram(t *testing.T) {
	c := startCilium(t, ownCharts, "1.18.10", "operator: {replicas: 1}")
	c.Up(t).Succeeds()

	t.Run("a version that does not exist", func(t *testing.T) {
		c.Set(t, "ciliumVersion", "1.18.99")
		result := c.Up(t).Fails("has no chart cilium 1.18.99: set a version that exists")
		assert.Less(t, result.Took, 15*time.Second)
		assert.Contains(t, c.Export(t), `"currentVersion": "1.18.10"`)
	})

	t.Run("killed in the middle of Helm's apply", func(t *testing.T) {
		c.Set(t, "ciliumVersion", "1.18.12")
		var once sync.Once
		reached, killed := make(chan struct{}), make(chan struct{})
		defer c.Plane.Intercept(func(w plane.Write, next func() int) {
			if strings.HasSuffix(w.Path, "/daemonsets/cilium") {
				once.Do(func() { close(reached); <-killed })
			}
			next()
		})()
		up := c.StartUp(t)
		select {
		case <-reached:
		case <-up.Done():
		}
		up.KillProvider()
		close(killed)
		up.Wait(t).Fails()
		require.Equal(t, release.StatusPendingUpgrade, c.revisions(t, "kube-system", "cilium")[1].Info.Status)

		c.hop(t, "1.18.12", "Revision 2 was left pending-upgrade by an interrupted hop")
	})

	t.Run("add-ons in order, with a secret", func(t *testing.T) {
		for _, name := range []string{"base", "top"} {
			require.NoError(t, charts.Addon(c.Charts, name, "1.2.0", "1.3.0"))
			values := map[string]any{"podAnnotations": map[string]any{"key": "old-marker"}}
			require.NoError(t, charts.InstallAddon(t.Context(), c.Plane.Admin(), c.Charts, name, name, "1.2.0", values))
		}
		require.NoError(t, c.Settle(t.Context()))
		c.Set(t, "addons", []map[string]any{
			{"chart": "top", "version": "1.3.0", "repository": c.Charts, "dependsOn": []string{"base"},
				"values": map[string]any{"podAnnotations": map[string]any{"key": c.Secret(t, "new-marker")}}},
			{"chart": "base", "version": "1.3.0", "repository": c.Charts},
		})
		output := c.Pulumi(t, "up", "--yes", "--diff").Succeeds("pod.metadata.annotations.key: [secret] -> [secret]").Output
		assert.NotContains(t, output+c.Export(t), "marker")

		base, top := c.revisions(t, "base", "base")[1], c.revisions(t, "top", "top")[1]
		assert.True(t, base.Info.LastDeployed.Before(top.Info.LastDeployed))
		assert.Contains(t, top.Manifest, "new-marker")
		c.Preview(t, "--expect-no-changes").Succeeds()
	})
}
