package route_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/catalog/catalogtest"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/route"
)

// state reads "talos=1.13.5 calico=?", where "?" could not be read.
func state(text string) compat.State {
	s := compat.State{}
	for _, pair := range strings.Fields(text) {
		name, v, _ := strings.Cut(pair, "=")
		s[cluster.Component(name)], _ = version.Parse(v)
	}
	return s
}

func load(t testing.TB, overlay string) *catalog.Catalog {
	t.Helper()
	return catalogtest.Load(t, overlay)
}

func TestRoutes(t *testing.T) {
	for _, test := range []struct{ name, from, to, overlay, want string }{
		{name: "nothing to do", from: "talos=1.14.2 kubernetes=1.37.1 cilium=1.18.0", to: "talos=1.14.2 kubernetes=1.37.1"},
		{name: "homelab", from: "talos=1.11.0 kubernetes=1.34.0", to: "talos=1.14.2 kubernetes=1.37.1", want: `
 1. Talos v1.11.0 -> v1.11.6        The newest patch comes before the next minor.
 2. Talos v1.11.6 -> v1.12.12       Before Kubernetes 1.35, as v1.11.6 ends at 1.34.
 3. Talos v1.12.12 -> v1.13.11      Before Kubernetes 1.36, as v1.12.12 ends at 1.35.
 4. Talos v1.13.11 -> v1.14.2       The target. Before Kubernetes 1.37, as v1.13.11 ends at 1.36.
 5. Kubernetes v1.34.0 -> v1.34.12  The newest patch comes before the next minor.
 6. Kubernetes v1.34.12 -> v1.35.9  One minor at a time.
 7. Kubernetes v1.35.9 -> v1.36.5   One minor at a time.
 8. Kubernetes v1.36.5 -> v1.37.1   The target.`},
		{name: "single node keeps Kubernetes until Cilium is at 1.20", from: "talos=1.13.5 kubernetes=1.36.2 cilium=1.18.10 longhorn=1.11.3", to: "kubernetes=1.37.1", want: `
 1. Talos v1.13.5 -> v1.13.11      The newest patch comes before the next minor.
 2. Talos v1.13.11 -> v1.14.2      Before Kubernetes 1.37, as v1.13.11 ends at 1.36.
 3. Cilium 1.18.10 -> 1.18.14      The newest patch comes before the next minor.
 4. Cilium 1.18.14 -> 1.19.8       Before Kubernetes 1.37, as 1.18.14 ends at 1.33.
 5. Cilium 1.19.8 -> 1.20.4        Before Kubernetes 1.37, as 1.19.8 ends at 1.35.
 6. Kubernetes v1.36.2 -> v1.36.5  The newest patch comes before the next minor.
 7. Kubernetes v1.36.5 -> v1.37.1  The target.
    needs a waiver: [addon-window] Cilium 1.20.4 is tested on Kubernetes 1.33 to 1.36, not on 1.37.
    needs a waiver: [addon-window] Longhorn 1.11.3 is tested on Kubernetes 1.34 to 1.36, not on 1.37.`},
		{name: "around a newest patch that is bad", from: "kubernetes=1.35.9 cilium=1.19.8", to: "kubernetes=1.36.5",
			overlay: "components: {cilium: {releases: {1.20: {newest: 1.20.2, knownBad: {1.20.2: {fix: null}}}}}}", want: `
 1. Cilium 1.19.8 -> 1.20.1        Before Kubernetes 1.36, as 1.19.8 ends at 1.35. 1.20.2 is known to be broken.
 2. Kubernetes v1.35.9 -> v1.36.5  The target.`},
		{name: "five hops bridges Longhorn", from: "talos=1.14.2 kubernetes=1.32.8 longhorn=1.10.1", to: "kubernetes=1.37.1", want: `
 1. Longhorn 1.10.1 -> 1.11.2        Before Kubernetes 1.34, as 1.10.1 ends at 1.33. A bridge: 1.11.3 is for Kubernetes 1.34 to 1.36.
 2. Kubernetes v1.32.8 -> v1.32.13   The newest patch comes before the next minor.
 3. Kubernetes v1.32.13 -> v1.33.13  One minor at a time.
 4. Kubernetes v1.33.13 -> v1.34.12  One minor at a time.
 5. Longhorn 1.11.2 -> 1.11.3        It waits for Kubernetes 1.34. Before Kubernetes 1.36, as 1.11.2 ends at 1.35.
 6. Kubernetes v1.34.12 -> v1.35.9   One minor at a time.
 7. Kubernetes v1.35.9 -> v1.36.5    One minor at a time.
 8. Kubernetes v1.36.5 -> v1.37.1    The target.
    needs a waiver: [addon-window] Longhorn 1.11.3 is tested on Kubernetes 1.34 to 1.36, not on 1.37.`},
		{name: "Kubernetes moves only as far as Talos needs", from: "talos=1.12.12 kubernetes=1.30.14", to: "talos=1.14.2", want: `
 1. Kubernetes v1.30.14 -> v1.31.14  One minor at a time.
 2. Talos v1.12.12 -> v1.13.11       One minor at a time. It waits for Kubernetes 1.31.
 3. Kubernetes v1.31.14 -> v1.32.13  The other targets need it.
 4. Talos v1.13.11 -> v1.14.2        The target. It waits for Kubernetes 1.32.`},
		{name: "an add-on that is held takes a waiver", from: "kubernetes=1.34.12 flux=2.7.1", to: "kubernetes=1.35.9 flux=2.7.1", want: `
 1. Kubernetes v1.34.12 -> v1.35.9  The target.
    needs a waiver: [addon-window] Flux 2.7.1 is tested on Kubernetes 1.32 to 1.34, not on 1.35.`},
		{name: "a bad target takes a waiver", from: "talos=1.13.11", to: "talos=1.14.1", want: `
 1. Talos v1.13.11 -> v1.14.1  The target.
    needs a waiver: [known-bad] Talos v1.14.1 is known to be broken: it recreates network routes in a loop. Source: user reports, not verified upstream.`},
		{name: "down", from: "cilium=1.20.3", to: "cilium=1.18.12", want: `
 1. Cilium 1.20.3 -> 1.19.8   One minor at a time.
    needs a waiver: [unexpected-downgrade] The cluster runs Cilium 1.20.3. The target, 1.19.8, is older, and is not where the last hop came from.
 2. Cilium 1.19.8 -> 1.18.12  The target.
    needs a waiver: [unexpected-downgrade] The cluster runs Cilium 1.19.8. The target, 1.18.12, is older, and is not where the last hop came from.`},
		{name: "a chart that the catalog does not know", from: "kubernetes=1.35.9 podinfo=5.0.0", to: "podinfo=6.9.0", want: `
 1. podinfo 5.0.0 -> 6.9.0  The target.`},
	} {
		t.Run(test.name, func(t *testing.T) {
			r, err := route.Plan(load(t, test.overlay), state(test.from), state(test.to))
			require.NoError(t, err)
			assert.Equal(t, strings.TrimPrefix(test.want, "\n"), r.String())
		})
	}
}

func TestNoRouteNamesTheConstraint(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{"talos=1.12.2 kubernetes=1.33.0", "talos=1.13.11 kubernetes=1.37.1",
			"no route leads there: [talos-window] Talos v1.13.11 supports Kubernetes 1.31 to 1.36, not 1.37."},
		{"talos=1.12.2 kubernetes=1.30.0", "talos=1.14.2 kubernetes=1.30.0",
			"no route leads there: [talos-window] Talos v1.13.11 supports Kubernetes 1.31 to 1.36, not 1.30."},
		{"kubernetes=1.35.0", "kubernetes=1.34.12",
			"no route leads there: [downgrade] The cluster runs Kubernetes v1.35.0, which cannot go back to an older minor such as v1.34.12: " +
				"it may have stored data that the older one cannot read."},
		{"kubernetes=1.33.0 longhorn=1.10.0", "kubernetes=1.33.13 longhorn=1.11.3",
			"no route leads there: [addon-window] Longhorn 1.11.3 needs Kubernetes 1.34 or later, and does not run on 1.33."},
		{"talos=1.14.2", "talos=1.15.0",
			"the catalog does not know Talos 1.15, only 1.8 to 1.14: check the version, or describe it in a catalog overlay (catalogFile)"},
		{"talos=1.14.2", "cilium=1.20.3", "there is no Cilium to start from: the cluster does not run it"},
		{"longhorn=1.10.0", "longhon=1.11.2", `unknown component "longhon"; did you mean "longhorn"?`},
		{"calico=?", "calico=3.32.0", "the running version of Calico cannot be read, so there is no start for its route"},
	} {
		_, err := route.Plan(load(t, ""), state(test.from), state(test.to))
		assert.EqualError(t, err, test.want)
	}
}

func TestNewestNeverGoesDown(t *testing.T) {
	assert.Equal(t, state("talos=1.14.2 kubernetes=1.37.3"), route.Newest(load(t, ""), state("talos=1.11.0 kubernetes=1.37.3 flux=2.4.0")))
}

func TestHopsOfOtherOwnersAreToldApart(t *testing.T) {
	r, err := route.Plan(load(t, ""), state("kubernetes=1.34.12 kyverno=1.16.1 rook=1.18.2"), state("kubernetes=1.35.9"))
	require.NoError(t, err)
	r.Assign(map[cluster.Component]string{"kyverno": "Flux"})
	assert.Equal(t, ` 1. Rook 1.18.2 -> 1.19.5+          Before Kubernetes 1.35, as 1.18.2 ends at 1.34.
 2. Kyverno 1.16.1 -> 1.17.0+       Before Kubernetes 1.35, as 1.16.1 ends at 1.34.
    not made by hop: raise it through Flux
 3. Kubernetes v1.34.12 -> v1.35.9  The target.`, r.String())
}

// oldest runs each component at its oldest minor. The catalog also has components that it knows no releases of.
func oldest(cat *catalog.Catalog) compat.State {
	s := compat.State{}
	for name, component := range cat.Components {
		if lines := component.Lines(); len(lines) > 0 {
			s[name] = version.Version{Major: lines[0].Major, Minor: lines[0].Minor}
		}
	}
	return s
}

func TestTheOldestClusterReachesTheNewestVersions(t *testing.T) {
	cat := load(t, "")
	now := oldest(cat)
	to := route.Newest(cat, now)
	r, err := route.Plan(cat, now, to)
	require.NoError(t, err)
	require.NotEmpty(t, r)
	for _, step := range r {
		now[step.Component] = step.To
	}
	assert.Subset(t, now, to)
}

func BenchmarkPlan(b *testing.B) {
	cat := load(b, "")
	for name, from := range map[string]compat.State{
		"single node":           state("talos=1.13.5 kubernetes=1.36.2 cilium=1.18.10 longhorn=1.11.3"),
		"everything the oldest": oldest(cat),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := route.Plan(cat, from, route.Newest(cat, from))
				require.NoError(b, err)
			}
		})
	}
}
