package stack

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

var withCilium = &scenario.Scenario{Talos: "v1.13.5", Kubernetes: "v1.35.2", Cilium: &scenario.Cilium{Version: "1.19.6"}}

func TestTheOwnChartIsOfferedAroundTheInstalledVersion(t *testing.T) {
	t.Setenv(scenario.PublishedVariable, "")
	values, err := (&Workspace{Dir: t.TempDir()}).rootConfig(withCilium)
	require.NoError(t, err)
	assert.NotContains(t, values, "hop:catalogFile")
	for _, version := range []string{"1.18.14", "1.19.6", "1.19.8", "1.20.3"} {
		assert.FileExists(t, charts.Archive(values["ciliumRepository"].(string), "cilium", version))
	}
}

func TestPublishedChartsAreTheNewestKnown(t *testing.T) {
	published := t.TempDir()
	t.Setenv(scenario.PublishedVariable, published)
	w := &Workspace{Dir: t.TempDir()}
	_, err := w.rootConfig(withCilium)
	require.ErrorContains(t, err, "holds no cilium-<version>.tgz")

	for _, name := range []string{"cilium-1.19.6.tgz", "cilium-1.19.10.tgz", "cilium-1.20.0.tgz", "index.yaml"} {
		require.NoError(t, os.WriteFile(filepath.Join(published, name), nil, 0o600))
	}
	values, err := w.rootConfig(withCilium)
	require.NoError(t, err)
	overlay, err := os.ReadFile(values["hop:catalogFile"].(string))
	require.NoError(t, err)
	assert.YAMLEq(t, `{components: {cilium: {releases: {"1.19": {newest: 1.19.10}, "1.20": {newest: 1.20.0}}}}}`, string(overlay))
	offered, err := os.ReadDir(values["ciliumRepository"].(string))
	require.NoError(t, err)
	assert.Len(t, offered, 3)

	own := *withCilium
	own.OwnCharts = true
	values, err = w.rootConfig(&own)
	require.NoError(t, err)
	assert.NotContains(t, values, "hop:catalogFile")
}
