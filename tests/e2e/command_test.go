package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// The subtests follow one operator from an empty stack to the end of a route, so each builds on the one before.
func TestHopCommand(t *testing.T) {
	const secret = "planted-client-secret"
	t.Parallel()
	// Its Cilium is newer than any that is published.
	h := harness.Start(t, `
ownCharts: true
talos: v1.13.5
kubernetes: v1.36.8
workers: 1
cilium: {version: 1.20.3, values: {operator: {replicas: 1}, upgradeCompatibility: "1.20", azure: {clientSecret: `+secret+`}}}`)
	valuesFile := filepath.Join(h.Workspace.Root, "cilium-values."+h.StackName()+".yaml")
	t.Cleanup(func() { _ = os.Remove(valuesFile) })
	read := func(t *testing.T, path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	const configured = "cluster-upgrade:talosVersion: "

	t.Run("init", func(t *testing.T) {
		h.SetYAML(t, "{talosVersion: v1.13.0, talosInstallVersion: null, kubeVersion: null, ciliumVersion: null}")
		before := read(t, h.StackFile())
		h.Run(t, "hop", "init").Fails("has other values for talosVersion; pass --force")
		require.Equal(t, before, read(t, h.StackFile()))

		result := h.Run(t, "hop", "init", "--force").Succeeds("talosVersion: v1.13.5", "kubeVersion: v1.36.8", "ciliumVersion: 1.20.3")
		assert.Contains(t, read(t, valuesFile), `upgradeCompatibility: "1.20"`)
		assert.NotContains(t, result.Output+read(t, valuesFile)+read(t, h.StackFile()), secret)

		since := h.Mark()
		h.Up(t).Succeeds("Cilium 1.20.3: nothing to change")
		assert.Empty(t, since())
	})

	t.Run("drift", func(t *testing.T) {
		h.SetYAML(t, `{talosVersion: v1.13.14, machineConfigNodePatches: {worker-1: ["machine: {sysctls: {vm.swappiness: '7'}}"]}}`)
		result := h.Run(t, "hop", "drift").Fails("cp-1: runs another version\n  Talos is v1.13.5, and the config says v1.13.14", "vm.swappiness")
		assert.Equal(t, 2, result.Status)

		h.SetYAML(t, "{talosVersion: v1.13.5}")
		require.NoError(t, h.Node("worker-1").PatchConfig("machine: {sysctls: {vm.swappiness: '7'}}"))
		h.Run(t, "hop", "drift").Succeeds("worker-1: in sync")
		h.Set(t, "machineConfigNodePatches", nil)

		assert.Equal(t, 1, h.Run(t, "hop", "drift").Fails("no machine config was compared").Status)
		h.Run(t, "hop", "drift", "--versions").Succeeds()
	})

	t.Run("review", func(t *testing.T) {
		h.Set(t, "talosVersion", "v1.14.1")
		result := h.Run(t, "sh", "-c", "pulumi preview --json | hop review").
			Fails("## lab · hop: do not merge", `### Talos v1.13.5 -\> v1.14.1`, "  block   [known-bad] ")
		assert.Equal(t, 1, result.Status)
	})

	t.Run("a route that lacks a waiver does not start", func(t *testing.T) {
		since, before := h.Mark(), read(t, h.StackFile())
		result := h.Run(t, "hop", "route", "--kubernetes", "1.37.4", "--run", "--yes").
			Fails(`{guard: addon-window, component: kubernetes, target: "v1.37.4", subject: "cilium"`, "nothing was changed")
		assert.Equal(t, 3, result.Status)
		assert.Empty(t, since())
		assert.Equal(t, before, read(t, h.StackFile()))
	})

	t.Run("nor does one beside an edit that it does not cover", func(t *testing.T) {
		h.Run(t, "hop", "route", "--cilium", "1.20.6", "--run", "--yes").Fails("talosVersion is v1.14.1, but Talos v1.13.5 runs")
	})

	t.Run("a no puts the config back", func(t *testing.T) {
		since := h.Mark()
		result := h.Run(t, "sh", "-c", "echo n | hop route --talos 1.14.9 --run").Fails("Talos v1.13.5 -> v1.13.14: 2 nodes", "not confirmed")
		assert.Equal(t, 3, result.Status)
		assert.Empty(t, since())
		assert.Contains(t, read(t, h.StackFile()), configured+"v1.14.1")
	})

	t.Run("it stops at a failure and goes on from there", func(t *testing.T) {
		args := []string{"route", "--talos", "1.13.14", "--cilium", "1.20.6", "--run", "--yes", "--json"}
		h.Node("worker-1").SetFaults(scenario.InstallerFails)
		assert.Equal(t, 1, h.Run(t, "hop", args...).Fails("stopped at hop 1 of 2").Status)
		assert.Contains(t, read(t, h.StackFile()), configured+"v1.13.14")

		planned := h.YAMLStack(t, `
variables: {route: {fn::invoke: {function: "hop:planRoute", arguments: {to: {talos: v1.14.9}}}}}
outputs: {text: "${route.text}"}`)
		planned.Up(t).Succeeds()
		assert.Contains(t, planned.Outputs(t)["text"], "It was begun and not finished", "planRoute begins where the command does")

		h.Node("worker-1").SetFaults()
		var printed struct {
			Hops []struct {
				To   string
				Done bool
			}
		}
		require.NoError(t, json.Unmarshal([]byte(h.Run(t, "hop", args...).Succeeds("It was begun and not finished").Stdout), &printed))
		require.Len(t, printed.Hops, 2)
		assert.True(t, printed.Hops[1].Done)
		assert.Equal(t, []string{"cp-1", "worker-1", "worker-1"}, h.Journal.Nodes(journal.Reboot), "one reboot shows what the failed installer left")
		assert.Equal(t, "1.20.6", h.Outputs(t)["ciliumVersion"])

		exports, err := filepath.Glob(filepath.Join(h.Workspace.BackupDir(), "*", "stack-export.json"))
		require.NoError(t, err)
		require.Len(t, exports, 3, "one with each backup")
		assert.Contains(t, read(t, exports[0]), "hop:index:TalosVersion")
		assert.NotContains(t, read(t, exports[0]), secret)
	})

	t.Run("Ctrl-C waits for the hop to clean up", func(t *testing.T) {
		hold := h.Journal.Hold(journal.On("cp-1", journal.Cordon))
		run := h.Background(t, "hop", "route", "--talos", "1.14.9", "--run", "--yes")
		_, err := hold.Wait(t.Context())
		require.NoError(t, err)
		run.Interrupt()
		hold.Release()
		run.Wait(t).Fails("interrupted at cp-1", "stopped at hop 1 of 1", "run this command again")
		node, err := h.Kube().CoreV1().Nodes().Get(t.Context(), "cp-1", metav1.GetOptions{})
		require.NoError(t, err)
		assert.False(t, node.Spec.Unschedulable)
		h.Set(t, "talosVersion", "v1.13.14")
	})

	t.Run("it moves the stack's add-on, and waits for another's", func(t *testing.T) {
		folder := t.TempDir()
		require.NoError(t, charts.Addon(folder, "longhorn", "1.11.2", "1.11.3"))
		config, err := h.RESTConfig()
		require.NoError(t, err)
		require.NoError(t, charts.InstallAddon(t.Context(), config, folder, "longhorn", "longhorn-system", "1.11.2", nil))
		require.NoError(t, h.Workloads.Install(t.Context(), workloads.Flux{Version: "2.8.1"}))
		h.Set(t, "addons", []map[string]string{{"chart": "longhorn", "version": "1.11.2", "namespace": "longhorn-system", "repository": folder}})

		result := h.Run(t, "hop", "route", "--addon", "longhorn=1.11.3,flux=2.9.0", "--run", "--yes").
			Fails("Setting addons[0].version to 1.11.3", "hop 2 of 2, Flux 2.8.1 -> 2.9.0, is yours to make")
		assert.Equal(t, 3, result.Status)
		assert.Equal(t, map[string]any{"longhorn": "1.11.3"}, h.Outputs(t)["addonVersions"])
	})

	t.Run("it asks for a patch that the catalog does not list", func(t *testing.T) {
		folder := t.TempDir()
		require.NoError(t, charts.Addon(folder, "dial", "1.1.4", "1.2.0", "1.2.7", "1.3.1", "1.3.2"))
		require.NoError(t, charts.InstallAddon(t.Context(), h.Plane.Admin(), folder, "dial", "default", "1.1.4", nil))
		overlay := filepath.Join(folder, "catalog.yaml")
		require.NoError(t, os.WriteFile(overlay, []byte(`components: {dial: {title: Dial, source: test, chart: dial, oneMinorAtATime: true, detect: {image: dial},
  releases: {1.1: {kubernetes: 1.30-1.40}, 1.2: {kubernetes: 1.30-1.40}, 1.3: {kubernetes: 1.30-1.40}}}}`), 0o600))
		h.Set(t, "hop:catalogFile", overlay)
		route := func(version string) harness.Result {
			h.Set(t, "addons", []map[string]string{{"chart": "dial", "version": version, "repository": folder}})
			return h.Run(t, "hop", "route", "--addon", "dial=1.3.1", "--run", "--yes")
		}
		assert.Equal(t, 3, route("1.1.4").Fails("the catalog lists no patch of 1.2; set addons[0].version to the newest").Status)
		route("1.2.7").Succeeds("Hop 1 of 2: Dial 1.1.4 -> 1.2.7", "1.2.7 -> 1.3.1 is done")

		t.Log("and it raises each release of one chart")
		helm, err := charts.Helm(h.Plane.Admin(), "two")
		require.NoError(t, err)
		install := action.NewInstall(helm)
		install.ReleaseName, install.Namespace, install.CreateNamespace = "second", "two", true
		chart, err := loader.Load(charts.Archive(folder, "dial", "1.3.1"))
		require.NoError(t, err)
		_, err = install.Run(chart, nil)
		require.NoError(t, err)
		require.NoError(t, h.Settle(t.Context()))
		h.Set(t, "addons", []map[string]string{
			{"chart": "dial", "version": "1.3.1", "repository": folder},
			{"chart": "dial", "version": "1.3.1", "repository": folder, "releaseName": "second"},
		})
		h.Run(t, "hop", "route", "--addon", "dial=1.3.2", "--run", "--yes").Succeeds()
		assert.Equal(t, map[string]any{"dial": "1.3.2", "second": "1.3.2"}, h.Outputs(t)["addonVersions"])
	})
}
