package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/owners"
)

// These tests take Cilium's published charts where CILIUM_CHART_DIR has them, and otherwise the lab's.

const ownedSecret = "planted-in-a-secret"

// ownedLab is two nodes whose Cilium is Flux's or Argo CD's, and a stack that escorts it.
type ownedLab struct {
	ciliumLab
	*owners.Owners
	catalog string
}

func startOwned(t *testing.T, scenario string) ownedLab {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.12.6, kubernetes: v1.33.4, workers: 1, "+scenario+"}")
	o := ownedLab{ciliumLab: ciliumLab{h}, Owners: owners.Start(t, h.Lab)}
	require.NoError(t, h.AddCilium("1.18.10", "1.18.12", "1.19.6"))
	o.catalog = o.file(t, "newest.yaml", ciliumNewest)
	h.SetYAML(t, "{talosVersion: null, talosInstallVersion: null, kubeVersion: null, ciliumValues: null, ciliumRepository: null, ciliumVersion: 1.18.10}")
	h.Set(t, "hop:catalogFile", o.catalog)
	return o
}

func (o ownedLab) merge(t *testing.T, manifest string) {
	t.Helper()
	require.NoError(t, o.Plane.Apply(t.Context(), []byte(manifest)))
}

// agents reports whether both nodes have a ready agent of a version.
func (o ownedLab) agents(t *testing.T, version string) bool {
	pods, err := o.Kube().CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: "k8s-app=cilium"})
	return err == nil && len(pods.Items) == 2 && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return !kubelet.PodReady(&pod) || !strings.Contains(pod.Spec.Containers[0].Image, ":v"+version)
	})
}

func (o ownedLab) awaitAgents(t *testing.T, version string) {
	t.Helper()
	require.Eventually(t, func() bool { return o.agents(t, version) }, 3*time.Minute, 200*time.Millisecond)
	o.AwaitRound()
	require.NoError(t, o.Settle(t.Context()))
}

func (o ownedLab) check(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return o.Run(t, "hop", append([]string{"check", "--catalog", o.catalog}, args...)...)
}

func talosValues(t *testing.T) string {
	text, err := json.Marshal(charts.TalosValues())
	require.NoError(t, err)
	return string(text)
}

// helmRelease leaves the release's name and the place of its record to Flux's defaults.
func helmRelease(version, values string) string {
	return fmt.Sprintf(`
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cilium, namespace: default}
spec:
  targetNamespace: kube-system
  chart: {spec: {chart: cilium, version: %s, sourceRef: {kind: HelmRepository, name: charts}}}
  valuesFrom:
    - {kind: ConfigMap, name: talos}
    - {kind: Secret, name: token, valuesKey: token, targetPath: extraConfig.token}
  values: {%s}
`, version, values)
}

func startUnderFlux(t *testing.T) ownedLab {
	o := startOwned(t, "")
	o.merge(t, fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts, namespace: default}, spec: {url: %q}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: talos, namespace: default}, data: {values.yaml: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: default}, stringData: {token: %s}}
---`, o.Repository, talosValues(t), ownedSecret)+helmRelease("1.18.10", ""))
	o.awaitAgents(t, "1.18.10")
	return o
}

func TestCiliumThatFluxOwns(t *testing.T) {
	o := startUnderFlux(t)

	t.Run("without appliedBy it is refused, and the route marks it", func(t *testing.T) {
		o.Set(t, "ciliumVersion", "1.18.12")
		o.Preview(t).Fails("[foreign-owner]", "Flux HelmRelease default/cilium manages it", "appliedBy: owner")
		o.Run(t, "hop", "route", "--cilium", "1.18.12").Succeeds("raise it through Flux", "set ciliumAppliedBy to owner")
		o.SetYAML(t, "{ciliumAppliedBy: owner, ciliumVersion: 1.18.10}")
		o.Up(t).Succeeds("Cilium 1.18.10: nothing to change")
	})

	t.Run("a check judges a version", func(t *testing.T) {
		result := o.check(t, "--cilium", "1.18.12").Succeeds("Cilium 1.18.10 -> 1.18.12: release kube-system/kube-system-cilium\n", "in DaemonSet cilium: cilium-agent", "The check passed")
		assert.NotContains(t, result.Output, "Changed by hand")
		assert.Equal(t, 1, o.check(t, "--cilium", "1.20.0").Fails("refuse  [minor-skip]").Status)
	})

	t.Run("a check judges a pull request", func(t *testing.T) {
		o.check(t, "--file", o.file(t, "patch.yaml", helmRelease("1.18.12", ""))).Succeeds("Cilium 1.18.10 -> 1.18.12", "The check passed")
		datapath := o.file(t, "datapath.yaml", helmRelease("1.18.12", "tunnelProtocol: geneve"))
		result := o.check(t, "--file", datapath, "--markdown").
			Fails("hop: do not merge", `block   [datapath-change] tunnel-protocol`, `from "vxlan" to "geneve"`)
		assert.Equal(t, 1, result.Status)

		talconfig := func(name string) harness.Result {
			return o.check(t, "--file", o.file(t, "talconfig.yaml", "{clusterName: "+name+", talosVersion: v1.14.2, kubernetesVersion: v1.33.4}"))
		}
		talconfig("lab").Fails("Talos v1.12.6 -> v1.14.2", "[minor-skip]", "Kubernetes v1.33.4: nothing to change")
		talconfig("other").Succeeds("which is for the cluster other")
		o.check(t, "--file", o.file(t, "kept.yaml", helmRelease("1.18.12", "")+"  upgrade: {preserveValues: true}")).Fails("[version-skew]")

		rotated := o.file(t, "secret.yaml", helmRelease("1.18.10", "")+"---\n{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: another-planted-one}}")
		assert.NotContains(t, o.check(t, "--file", rotated, "--json").Succeeds("extraConfig.token").Output, "planted")
	})

	t.Run("the workflow judges the folders that a pull request touches", func(t *testing.T) {
		repository := t.TempDir()
		commit := func(path, text string) {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(repository, path)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(repository, path), []byte(text), 0o600))
			o.Run(t, "sh", "-c", `cd "$0" && git init -q && git add . && git -c user.name=hop -c user.email=hop@example.com commit -qm change`, repository).Succeeds()
		}
		workflow := func() harness.Result {
			return o.Run(t, "sh", "-c", `cd "$0" && RUNNER_TEMP="$2" bash -eo pipefail "$1"; status=$?; cat "$2/check.md"; exit $status`,
				repository, workflowStep(t, "flux.yml", "check", "Check"), t.TempDir())
		}
		commit("kubernetes/the cni/release.yaml", helmRelease("1.18.10", ""))
		commit("kubernetes/web/service.yaml", "kind: Service")
		workflow().Succeeds("The files decide no Helm release")
		commit("kubernetes/the cni/release.yaml", helmRelease("1.18.10", "tunnelProtocol: geneve"))
		workflow().Fails("hop: do not merge", "[datapath-change]")

		commit("kubernetes/the cni/release.yaml", helmRelease("1.18.10", ""))
		commit("kubernetes/the cni/helm/values.yaml", talosValues(t))
		commit("kubernetes/the cni/kustomization.yaml", "{resources: [release.yaml], generatorOptions: {disableNameSuffixHash: true}, configMapGenerator: [{name: talos, files: [helm/values.yaml]}]}")
		workflow().Succeeds("As in the cluster already: cilium")
		commit("kubernetes/the cni/helm/values.yaml", `{"tunnelProtocol": "geneve", `+talosValues(t)[1:])
		workflow().Fails("hop: do not merge", "[datapath-change]")
		commit("kubernetes/the cni/release.yaml", strings.Replace(helmRelease("1.19.6", ""), "name: cilium", "name: cni", 1))
		workflow().Fails("not judged", "[reinstall]", "the files give its chart to another owner")
	})

	t.Run("Git gets there first", func(t *testing.T) {
		o.merge(t, helmRelease("1.18.12", ""))
		o.awaitAgents(t, "1.18.12")
		o.Set(t, "ciliumVersion", "1.18.12")
		o.Up(t).Succeeds("has done that, and hop only verifies it", "Cilium 1.18.10 -> 1.18.12 is done")
		o.Preview(t, "--expect-no-changes").Succeeds()
	})

	t.Run("a route escorts a minor", func(t *testing.T) {
		run := o.Background(t, "hop", "route", "--cilium", "1.19.6", "--run", "--yes")
		run.WaitFor(t, "Ready for the change in Git: set spec.chart.spec.version of Flux HelmRelease default/cilium to 1.19.6")
		assert.True(t, o.agents(t, "1.18.12"))
		o.merge(t, helmRelease("1.19.6", ""))
		result := run.Wait(t).Succeeds("The pre-flight passed", "Backed up to", "has applied 1.19.6", "The route is done")
		assert.True(t, o.agents(t, "1.19.6"))
		assert.NotContains(t, result.Output, ownedSecret)
		assert.Equal(t, "1.19.6", o.Outputs(t)["ciliumVersion"])
	})
}

func TestCiliumThatArgoOwns(t *testing.T) {
	// As often, Helm installed it first, and its record has stayed.
	o := startOwned(t, "cilium: {version: 1.18.10}")
	o.file(t, "in-git.yaml", talosValues(t))
	application := func(version, helm string) string {
		return fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: cni, namespace: default}
spec:
  destination: {server: "https://kubernetes.default.svc", namespace: kube-system}
  source: {repoURL: %q, chart: cilium, targetRevision: %s, helm: {releaseName: cilium, %s}}
  syncPolicy: {automated: {}}`, o.Repository, version, helm)
	}
	inline := "valuesObject: " + talosValues(t)
	o.merge(t, application("1.18.12", "valueFiles: [in-git.yaml]"))
	o.awaitAgents(t, "1.18.12")

	t.Run("values in Git are named, and taken to stay", func(t *testing.T) {
		o.check(t, "--cilium", "1.19.6").Succeeds("Cilium 1.18.12 -> 1.19.6", "warn    [values-unseen] Argo CD Application default/cni: hop cannot see the file in-git.yaml")
		proposal := application("1.19.6", "valueFiles: [in-git.yaml], parameters: [{name: tunnelProtocol, value: geneve}]")
		o.check(t, "--file", o.file(t, "app.yaml", proposal)).Fails("block   [datapath-change] tunnel-protocol")
	})

	t.Run("a values file is read at the synced commit and in the pull request", func(t *testing.T) {
		repository := t.TempDir()
		write := func(name, text string) {
			require.NoError(t, os.WriteFile(filepath.Join(repository, name), []byte(text), 0o600))
		}
		inflating := func(version string) {
			write("cni/kustomization.yaml", fmt.Sprintf("helmCharts: [{name: cilium, repo: %q, version: %s, releaseName: cilium, valuesFile: values.yaml}]", o.Repository, version))
		}
		require.NoError(t, os.Mkdir(filepath.Join(repository, "cni"), 0o700))
		inflating("1.18.12")
		write("cni/values.yaml", talosValues(t))
		commit := o.Run(t, "sh", "-c", `cd "$0" && git init -q && git add . && git -c user.name=hop -c user.email=hop@example.com commit -qm first && git rev-parse HEAD`, repository).Succeeds().Stdout
		// The stand-in knows no Git, so it is held while the Application says what Argo CD would.
		o.Together(func() {
			o.merge(t, fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: inflated, namespace: default},
spec: {destination: {name: in-cluster, namespace: kube-system}, source: {path: cni}}, status: {sync: {status: Synced, revision: %q, comparedTo: {source: {path: cni}}}}}`, strings.TrimSpace(commit)))
			check := func() harness.Result { return o.check(t, "--file", filepath.Join(repository, "cni")) }
			check().Succeeds("As in the cluster already: inflated")
			inflating("1.19.6")
			check().Succeeds("Cilium 1.18.12 -> 1.19.6")
			write("cni/values.yaml", `{"tunnelProtocol": "geneve", `+talosValues(t)[1:])
			check().Fails("block   [datapath-change] tunnel-protocol")
			applications := schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}
			require.NoError(t, o.Plane.Dynamic().Resource(applications).Namespace("default").Delete(t.Context(), "inflated", metav1.DeleteOptions{}))
		})
	})

	o.merge(t, application("1.18.12", inline))
	o.SetYAML(t, "{ciliumAppliedBy: owner, ciliumVersion: 1.18.12}")
	o.Up(t).Succeeds("Cilium 1.18.12: nothing to change")
	o.Set(t, "ciliumVersion", "1.19.6")
	escort := func(t *testing.T, version string) harness.Result {
		run := o.StartUp(t)
		run.WaitFor(t, "Ready for the change in Git: set targetRevision of Argo CD Application default/cni to "+version)
		o.merge(t, application(version, inline))
		return run.Wait(t)
	}

	t.Run("a failure says what to revert, and the revert is escorted too", func(t *testing.T) {
		defer o.Fleet.AddRule(kubelet.Rule{Selector: "k8s-app=cilium", Image: ":v1.19.6", Fail: true, Logs: "no datapath"})()
		escort(t, "1.19.6").Fails("keeps crashing", "It was not rolled back", "The logs that should say why",
			"To go back, revert targetRevision of Argo CD Application default/cni to 1.18.12 in Git")
		o.Set(t, "ciliumVersion", "1.18.12")
		escort(t, "1.18.12").Succeeds("This is a rollback")
		assert.True(t, o.agents(t, "1.18.12"))
	})

	t.Run("a hook merges a minor", func(t *testing.T) {
		merge := filepath.Join(t.TempDir(), "merge")
		o.Set(t, "ciliumVersion", "1.19.6")
		o.SetYAML(t, fmt.Sprintf(`hooks: [{at: beforeHop, command: [sh, -c, 'touch "$0"; while [ -e "$0" ]; do sleep .1; done', %q]}]`, merge))
		assert.NotContains(t, o.Preview(t).Succeeds("in DaemonSet cilium: cilium-agent").Output, "Changed by hand")
		run := o.StartUp(t)
		require.Eventually(t, func() bool { _, err := os.Stat(merge); return err == nil }, 5*time.Minute, 100*time.Millisecond)
		o.merge(t, application("1.19.6", inline))
		require.NoError(t, os.Remove(merge))
		run.Wait(t).Succeeds("The pre-flight passed", "has applied 1.19.6", "Cilium 1.18.12 -> 1.19.6 is done")
		assert.True(t, o.agents(t, "1.19.6"))
		assert.Len(t, o.revisions(t, "kube-system", "cilium"), 1)
	})
}
