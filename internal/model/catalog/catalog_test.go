package catalog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

func load(t *testing.T, overlay string) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Load([]byte(overlay))
	require.NoError(t, err)
	return c
}

func TestEveryEntryNamesItsSource(t *testing.T) {
	c := load(t, "")
	for name, component := range c.Components {
		assert.NotEmpty(t, component.Source, name)
		for _, release := range component.Releases {
			for v, bad := range release.KnownBad {
				assert.NotEmpty(t, bad.Source, "%s %s", name, v)
				_, fixIsBad := component.Bad(bad.Fix)
				assert.True(t, v.Less(bad.Fix) && !fixIsBad, "%s %s needs a fix that works", name, v)
			}
			for key, note := range release.Notes {
				assert.NotEmpty(t, note.Source, "%s %s", name, key)
			}
		}
	}
	for line, minor := range c.Etcd {
		assert.NotEmpty(t, minor.Source, line)
	}
}

func TestTraitsFollowThePatch(t *testing.T) {
	c := load(t, "")
	talos, longhorn := c.Components[cluster.Talos], c.Components["longhorn"]
	for v, etcd := range map[string]string{"1.13.0": "3.6.9", "1.13.3": "3.6.11", "1.13.11": "3.6.12", "1.99.0": ""} {
		assert.Equal(t, etcd, talos.Traits(version.MustParse(v)).Etcd.String(), v)
	}
	assert.Equal(t, "1.31 to 1.36", talos.Traits(version.MustParse("1.13.11")).Kubernetes.String())
	assert.Equal(t, "1.32 to 1.35", longhorn.Traits(version.MustParse("1.11.2")).Kubernetes.String())
	assert.Equal(t, "1.34", longhorn.Traits(version.MustParse("1.11.3")).MinKubernetes.String())
}

func TestEtcdImageOn(t *testing.T) {
	c := load(t, `
upstream: {newest: {talos: [1.12.20]}}
components: {talos: {releases: {1.14: {since: {1.14.20: {etcd: 3.7.9}}}}}}`)
	for talos, want := range map[string]string{
		"1.12.12": "registry.k8s.io/etcd:v3.6.14 false",
		"1.12.20": "registry.k8s.io/etcd:v3.6.14 true",
		"1.14.1":  "registry.k8s.io/etcd:3.7.1 false",
		"1.14.7":  "registry.k8s.io/etcd:v3.7.4 false",
		"1.14.8":  "registry.k8s.io/etcd:v3.7.4 true",
		"1.14.20": "registry.k8s.io/etcd:v3.7.9 false",
		"1.99.0":  " false",
	} {
		image, guess := c.EtcdImageOn(version.MustParse(talos))
		assert.Equal(t, want, fmt.Sprintf("%s %t", image, guess), talos)
	}
}

func TestEachFeedAgesByItself(t *testing.T) {
	now := time.Date(2040, 6, 1, 0, 0, 0, 0, time.UTC)
	c := load(t, "upstream: {read: 2040-05-31, feeds: {cilium: 2040-05-31, kubernetes: 2040-01-01}}")
	assert.Empty(t, c.Stale(now, cluster.Cilium, "rook"), "Rook's feed has no date")
	assert.Contains(t, c.Stale(now, cluster.Cilium, cluster.Kubernetes), "152 days old for Kubernetes, so")
	assert.Contains(t, c.Stale(now, cluster.Talos), "days old for Talos")
	assert.Empty(t, load(t, "upstream: {read: 2040-05-31}").Stale(now, cluster.Talos), "an older hop wrote one date for all")
}

func TestOfChart(t *testing.T) {
	c := load(t, "")
	assert.EqualValues(t, "rook", c.OfChart("rook-ceph"))
	assert.EqualValues(t, "podinfo", c.OfChart("podinfo"))
}

func TestOverlayChangesOnlyWhatItNames(t *testing.T) {
	const plain = "components:\n  cilium:\n    releases:\n      1.20: {newest: 1.20.9}\n"
	for name, overlay := range map[string]string{
		"plain":                plain,
		"format named":         "format: 1\n" + plain,
		"windows editor":       "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"empty documents":      "---\n# nothing\n---\n" + plain + "---\n",
		"later document wins":  strings.Replace(plain, "1.20.9", "1.20.7", 1) + "---\n" + plain,
		"quoted and prefixed":  `components: {cilium: {releases: {"v1.20": {newest: v1.20.9}}}}`,
		"anchor and merge key": "components: {cilium: {releases: {1.19: &a {newest: 1.19.9, source: x}, 1.20: {newest: 1.20.9, <<: *a}}}}",
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, overlay)
			want, got := load(t, "").Components[cluster.Cilium], c.Components[cluster.Cilium]
			line := version.Line{Major: 1, Minor: 20}
			assert.Equal(t, "1.20.9", got.Releases[line].Newest.String())
			assert.Equal(t, want.Releases[line].Traits, got.Releases[line].Traits)
			assert.Equal(t, want.Releases[line].KnownBad, got.Releases[line].KnownBad)
			assert.Equal(t, want.Lines(), got.Lines())
			assert.True(t, got.Critical)
		})
	}
}

func TestOverlayAddsAndRemoves(t *testing.T) {
	c := load(t, `
components:
  cilium:
    releases:
      1.20: {knownBad: {1.20.2: null}}
      1.21: {kubernetes: 1.34–1.40, minKubernetes: 1.30}
`)
	cilium := c.Components[cluster.Cilium]
	_, bad := cilium.Bad(version.MustParse("1.20.2"))
	assert.False(t, bad)
	traits := cilium.Traits(version.MustParse("1.21.0"))
	assert.Equal(t, "1.34 to 1.40", traits.Kubernetes.String())
	assert.Equal(t, "1.30", traits.MinKubernetes.String())
}

var badOverlays = map[string]struct{ overlay, want string }{
	"misspelt key":       {"components:\n  talos:\n    relases: {}", `line 3: components.talos: unknown key "relases"; did you mean "releases"?`},
	"misspelt top key":   {"# c\ncomponent: {}", `line 2: unknown key "component"; did you mean "components"?`},
	"misspelt component": {"components: {cillium: {critical: true}}", `unknown component "cillium"; did you mean "cilium"?`},
	"misspelt choice":    {"components: {rook: {noWayBack: minr}}", `unknown noWayBack "minr"; did you mean "minor"?`},
	"newer format":       {"stuff: 1\nformat: 2", "it is in format 2, and this release of hop reads format 1"},
	"short version":      {"components: {cilium: {releases: {1.20: {newest: 1.20}}}}", `line 1: components.cilium.releases.1.20.newest: "1.20" is not a full version`},
	"patch as a minor":   {"components: {cilium: {releases: {1.20.5: {}}}}", `"1.20.5" is not a minor version`},
	"patch of another":   {"components: {cilium: {releases: {1.20: {newest: 1.21.0}}}}", "components.cilium: release 1.20: 1.21.0 is no patch of 1.20"},
	"range backwards":    {"components: {cilium: {releases: {1.20: {kubernetes: 1.36-1.33}}}}", `"1.36-1.33" is not a range`},
	"range as a list":    {"components: {cilium: {releases: {1.20: {kubernetes: [1.33, 1.36]}}}}", "kubernetes: expected a single value"},
	"no range":           {"components: {talos: {releases: {1.99: {newest: 1.99.0}}}}", "release 1.99: kubernetes is missing"},
	"no etcd":            {"components: {talos: {releases: {1.99: {newest: 1.99.0, kubernetes: 1.33-1.38}}}}", "release 1.99: etcd is missing"},
	"no newest":          {"components: {kubernetes: {releases: {1.99: {}}}}", "release 1.99: newest is missing"},
	"no reason":          {"components: {talos: {releases: {1.14: {knownBad: {1.14.3: {}}}}}}", "knownBad 1.14.3 needs a reason"},
	"misspelt condition": {"components: {talos: {releases: {1.14: {knownBad: {1.14.3: {reason: x, with: longhron}}}}}}", `knownBad 1.14.3: unknown component "longhron"`},
	"no path":            {"components: {talos: {releases: {1.14: {notes: {x: {text: x, config: {is: y}}}}}}}", "note x: config.at is missing"},
	"all removed":        {"components:\n", "components.talos has no releases left"},
	"wrong type":         {"components: {rook: {gated: perhaps}}", `components.rook.gated: "perhaps" is not of type bool`},
	"not a mapping":      {"- a", "line 1: expected keys with values"},
	"repeated key":       {"format: 1\nformat: 1", `line 2: mapping key "format" already defined`},
	"anchor in itself":   {"components: &a {<<: *a}", "contains itself"},
	"not YAML":           {"a: [", "line 1"},
}

func TestBadOverlays(t *testing.T) {
	for name, test := range badOverlays {
		t.Run(name, func(t *testing.T) {
			_, err := catalog.Load([]byte(test.overlay))
			assert.ErrorContains(t, err, test.want)
		})
	}
	_, err := catalog.Load(make([]byte, 1<<20))
	assert.EqualError(t, err, "catalog overlay: it is larger than the limit of 256 KiB")
}

func TestLoadFileNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my catalog.yaml")
	_, err := catalog.LoadFile(path)
	require.EqualError(t, err, "catalogFile: there is no file "+path)

	require.NoError(t, os.WriteFile(path, []byte("fromat: 1"), 0o600))
	_, err = catalog.LoadFile(path)
	assert.EqualError(t, err, path+`: catalog overlay: line 1: unknown key "fromat"; did you mean "format"?`)
}

// An overlay is rejected, or leaves a catalog in which every Talos release still has a window.
func FuzzOverlay(f *testing.F) {
	for _, test := range badOverlays {
		f.Add([]byte(test.overlay))
	}
	f.Add([]byte("components: {talos: {releases: {1.14: &a {etcd: 3.7.2}, 1.99: {<<: [*a], newest: 1.99.0, kubernetes: 1.33-1.38}}}}"))
	f.Fuzz(func(t *testing.T, overlay []byte) {
		c, err := catalog.Load(overlay)
		if err != nil {
			return
		}
		talos := c.Components[cluster.Talos]
		require.NotEmpty(t, talos.Releases)
		for _, release := range talos.Releases {
			require.False(t, talos.Traits(release.Newest).Kubernetes.IsZero())
		}
	})
}
