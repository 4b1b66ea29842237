package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func TestHopCheck(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.34.13, controlPlanes: 3, workers: 4, cilium: {version: 1.19.12}}")
	require.NoError(t, charts.Cilium(h.Charts, "1.20.6"))
	folder := t.TempDir()
	// It runs in an empty folder, with nothing on its PATH.
	check := func(t *testing.T, args ...string) harness.Result {
		t.Helper()
		return h.Run(t, "env", append([]string{"-C", folder, "PATH=", filepath.Join(h.Workspace.Root, "bin", "hop"), "check"}, args...)...)
	}

	t.Run("bare, it is one screen", func(t *testing.T) {
		result := check(t).Succeeds("7 nodes, with 3 control planes\nHealthy: etcd, nodes, workloads\n", "`hop check --talos v1.13.14`")
		assert.Regexp(t, `Talos +v1.13.5 +- +v1.13.14 +nothing`, result.Stdout)
		assert.Regexp(t, `Cilium +1.19.12 +- +1.20.6 +nothing`, result.Stdout)
		assert.Less(t, strings.Count(result.Stdout, "\n"), 24)
		assert.Empty(t, result.Stderr)
	})

	t.Run("it says what stands in a hop's way", func(t *testing.T) {
		require.NoError(t, h.Workloads.Install(t.Context(), workloads.Kyverno{Version: "1.16.1"}, workloads.App{Name: "stuck", Replicas: 1, MinAvailable: 1}))
		result := check(t).Fails("Talos v1.13.14\n  block   [drain-blocked]", "Kubernetes v1.35.12\n  block   [addon-window] kyverno")
		assert.Equal(t, 1, result.Status)
		assert.Regexp(t, `Kyverno +1.16.1 +- +1.17.x`, result.Stdout)
	})

	t.Run("it names a broken release that runs", func(t *testing.T) {
		overlay := filepath.Join(t.TempDir(), "catalog.yaml")
		const bad = "components: {talos: {releases: {1.13: {knownBad: {1.13.5: {reason: it is made up, config: {at: [machine.type], is: %s}}}}}}}"
		for role, named := range map[string]bool{"worker": true, "other": false} {
			require.NoError(t, os.WriteFile(overlay, fmt.Appendf(nil, bad, role), 0o600))
			said := check(t, "--catalog", overlay).Stdout
			assert.Equal(t, named, strings.Contains(said, "Talos v1.13.5, which runs now\n  warn    [known-bad]"), said)
		}
	})

	t.Run("a named hop is judged as a preview judges it", func(t *testing.T) {
		var printed struct {
			Passed bool
			Hops   []struct {
				Headline, Plan string
				Findings       []struct{ Guard, Level, Message string }
			}
		}
		result := check(t, "--kubernetes", "1.35.12", "--cilium", "1.20.6", "--repository", h.Charts, "--json").Fails("stopped by [addon-window]")
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed))
		require.Len(t, printed.Hops, 2)
		assert.False(t, printed.Passed)

		h.SetYAML(t, "{kubeVersion: v1.35.12, ciliumVersion: 1.20.6}")
		preview := strings.Join(strings.Fields(h.Preview(t).Fails().Output), " ")
		for _, hop := range printed.Hops {
			texts := append(strings.Split(hop.Plan, "\n"), hop.Headline)
			for _, finding := range hop.Findings {
				texts = append(texts, finding.Message)
			}
			// The size of etcd changes from one second to the next.
			for _, text := range slices.DeleteFunc(texts, func(text string) bool { return strings.HasPrefix(text, "  backup") }) {
				assert.Contains(t, preview, strings.Join(strings.Fields(text), " "))
			}
		}
		check(t, "--talos", "1.13.5").Succeeds("Talos v1.13.5: nothing to change")
		check(t, "--addon", "cilum=1.20.6").Fails(`did you mean "cilium"?`)
	})

	t.Run("a file of another kind is named", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "web.yaml")
		require.NoError(t, os.WriteFile(file, []byte("{apiVersion: apps/v1, kind: Deployment}\n---\nreplicas: 2\n"), 0o600))
		check(t, "--file", file).Fails("web.yaml: there is no HelmRelease, OCIRepository or Application", "found: 1 Deployment (apps/v1), 1 without a kind")
	})

	t.Run("a node that is down, and then the cluster", func(t *testing.T) {
		h.Node("worker-4").PowerOff()
		check(t).Fails("block   [node-unhealthy] worker-4", "NEXT HOP")
		for _, node := range h.Nodes() {
			node.PowerOff()
		}
		assert.Equal(t, 1, check(t, "--json").Fails("cannot reach").Status)
	})

	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAKubeconfigAloneCanLook(t *testing.T) {
	o := startUnderFlux(t)
	before := o.Mark()
	p := o.ProjectIn(t, t.TempDir())
	p.Setenv("TALOSCONFIG", "")
	const unread = "etcd, the hosts, and the kubelets' flags"
	release := filepath.Join(p.Dir, "release.yaml")

	p.Run(t, "hop", "check").Succeeds("Not read: "+unread, "Healthy: nodes, workloads", "v1.12.6", "v1.33.4", "1.18.10")
	p.Run(t, "hop", "status").Succeeds("idle", unread)
	p.Run(t, "hop", "route", "--kubernetes", "1.33.13").Succeeds("Kubernetes v1.33.4 -> v1.33.13")
	p.Run(t, "hop", "check", "--kubernetes", "1.35.9").Fails("[minor-skip]", unread)
	require.NoError(t, os.WriteFile(release, []byte(helmRelease("1.18.12", "")), 0o600))
	p.Run(t, "hop", "check", "--file", release).Succeeds("Cilium 1.18.10 -> 1.18.12", unread)
	require.NoError(t, os.WriteFile(release, []byte(helmRelease("1.18.12", "ipam: {mode: cluster-pool}")), 0o600))
	p.Run(t, "hop", "check", "--file", release).Fails("[datapath-change]")

	p.Run(t, "hop", "check", "--talos", "1.14.2").Fails("hop has only a kubeconfig")
	p.Run(t, "hop", "backup").Fails("[credentials]")
	p.Run(t, "hop", "reboot", "--yes").Fails("[credentials]")
	require.NoError(t, os.WriteFile(release, []byte("machine: {sysctls: {a.b: c}}"), 0o600))
	p.Run(t, "hop", "drift", "--patch", release).Fails("hop has only a kubeconfig")
	p.Run(t, "hop", "init", "--no-pulumi").Fails("pass --talosconfig")
	assert.Empty(t, before())
}
