package charts

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

func render(t *testing.T, archive string, values map[string]any) string {
	t.Helper()
	chart, err := loader.Load(archive)
	require.NoError(t, err)
	install := action.NewInstall(&action.Configuration{Log: t.Logf})
	install.ReleaseName, install.Namespace, install.DryRun, install.ClientOnly = "cilium", "kube-system", true, true
	install.KubeVersion = &chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}
	release, err := install.Run(chart, values)
	require.NoError(t, err)
	return release.Manifest
}

func TestDefaultsDifferByMinor(t *testing.T) {
	folder := t.TempDir()
	for version, want := range map[string]string{
		"1.17.18": `enable-l2-neigh-discovery: "true"`,
		"1.18.12": `policy-default-local-cluster: "false"`,
		"1.19.6":  `mesh-auth-enabled: "false"`,
		"1.20.0":  `envoy-xds-mode: "ads"`,
	} {
		require.NoError(t, Cilium(folder, version))
		manifest := render(t, Archive(folder, "cilium", version), TalosValues())
		assert.Contains(t, manifest, want)
		assert.Contains(t, manifest, "quay.io/cilium/cilium:v"+version)
		assert.NotContains(t, manifest, "SYS_MODULE")
	}
}

func TestPreflightModeRendersNothingOfTheLiveRelease(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, Cilium(folder, "1.19.6"))
	manifest := render(t, Archive(folder, "cilium", "1.19.6"), map[string]any{
		"agent": false, "operator": map[string]any{"enabled": false}, "preflight": map[string]any{"enabled": true},
	})
	assert.Contains(t, manifest, "cnp-validator")
	assert.NotRegexp(t, "kind: (Secret|ConfigMap)", manifest)
}

func TestAddonTakesAnyName(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, Addon(folder, "longhorn", "1.10.1"))
	assert.Contains(t, render(t, Archive(folder, "longhorn", "1.10.1"), nil), "longhornio/longhorn-manager:v1.10.1")
}

func TestRepositoryPrefersAPublishedChart(t *testing.T) {
	published := t.TempDir()
	require.NoError(t, os.WriteFile(Archive(published, "cilium", "1.18.12"), []byte("published"), 0o644))

	folder, err := Repository(t.TempDir(), published, "1.18.12", "1.19.6")
	require.NoError(t, err)
	archive, err := os.ReadFile(Archive(folder, "cilium", "1.18.12"))
	require.NoError(t, err)
	assert.Equal(t, "published", string(archive))
	assert.Contains(t, render(t, Archive(folder, "cilium", "1.19.6"), nil), "cilium:v1.19.6")
}
