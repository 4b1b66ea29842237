package command

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/catalog/catalogtest"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

func state(text string) compat.State {
	s := compat.State{}
	for _, pair := range strings.Fields(text) {
		name, v, _ := strings.Cut(pair, "=")
		s[cluster.Component(name)] = version.MustParse(v)
	}
	return s
}

// keys is a config whose values are YAML.
type keys map[string]string

func (k keys) load(t *testing.T) *spec.Cluster {
	config := wiring.Config{}
	for key, text := range k {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		config[key] = value
	}
	c, err := spec.Load(config, "")
	require.NoError(t, err)
	return c
}

func TestEachReleaseOfAChartHasItsVersion(t *testing.T) {
	cat := catalogtest.Load(t, "")
	config := keys{"addons": `[{chart: longhorn, version: 1.11.3}, {chart: longhorn, version: v1.11.2, releaseName: second}]`}.load(t)
	assert.Equal(t, []spec.Version{
		{Path: "addons[1].version", Value: version.MustParse("1.11.2"), Written: "v1.11.2"}, {Path: "addons[0].version", Value: version.MustParse("1.11.3"), Written: "1.11.3"},
	}, config.Versions(cat)["longhorn"])
}

func TestRoutePlan(t *testing.T) {
	const kyvernoWaiver = `{"guard": "addon-window", "component": "kubernetes", "target": "1.35.9", "reason": "r"`
	onTrial := cluster.Progress{"kubernetes": {Phase: cluster.PhaseCompleted, From: "v1.35.9", To: "v1.36.5", Trial: "v1.35.9"}}
	byFlux := map[cluster.Component]string{"kyverno": "Flux", "cilium": "Flux"}
	for _, test := range []struct {
		name, lowest, highest, wanted string
		config                        keys
		progress                      cluster.Progress
		owners                        map[cluster.Component]string
		want                          string
	}{
		{name: "an add-on that Flux owns", lowest: "kubernetes=1.34.12 kyverno=1.16.1", wanted: "kubernetes=1.35.9", owners: byFlux,
			config: keys{"kubeVersion": "1.34.12", "waivers": "[" + kyvernoWaiver + "}]"}, want: `
 1. Kyverno 1.16.1 -> 1.17.0+       Before Kubernetes 1.35, as 1.16.1 ends at 1.34.
    not made by hop: raise it through Flux
 2. Kubernetes v1.34.12 -> v1.35.9  The target.

To leave Kyverno as it is instead, add these waivers (check names one of your checks that exercises the add-on):
  - {guard: addon-window, component: kubernetes, target: "v1.35.9", subject: "kyverno", check: "", reason: ""}`},
		{name: "it stays once its waiver is written", lowest: "kubernetes=1.34.12 kyverno=1.16.1", wanted: "kubernetes=1.35.9", owners: byFlux,
			config: keys{"kubeVersion": "1.34.12", "checks": `[{"name": "c"}]`, "waivers": "[" + kyvernoWaiver + `, "check": "c"}]`}, want: `
 1. Kubernetes v1.34.12 -> v1.35.9  The target.
    needs a waiver: [addon-window] Kyverno 1.16.1 is tested on Kubernetes 1.31 to 1.34, not on 1.35.`},
		{name: "an add-on of the stack, and a missing waiver", lowest: "kubernetes=1.36.5 rook=1.19.2", wanted: "kubernetes=1.37.1",
			config: keys{"kubeVersion": "1.36.5", "addons": `[{"chart": "rook-ceph", "version": "v1.19.2"}]`}, want: `
 1. Rook 1.19.2 -> 1.19.5+         The newest patch comes before the next minor.
    warning: [addon-window] Rook 1.19.5 is tested on Kubernetes 1.30 to 1.35, not on 1.36.
 2. Rook 1.19.5 -> 1.20.0+         Before Kubernetes 1.37, as 1.19.5 ends at 1.35.
    needs a waiver: [release-note] Rook 1.20 leaves the CSI drivers to a new chart, ceph-csi-drivers. Until that is installed, no volume is provisioned or attached.
 3. Kubernetes v1.36.5 -> v1.37.1  The target.
    needs a waiver: [addon-window] Rook 1.20.0 is tested on Kubernetes 1.31 to 1.36, not on 1.37.

Add these to waivers in the config, each with your reason:
  - {guard: release-note, component: rook, target: "1.20.0", subject: "csi-drivers", reason: ""}
  - {guard: addon-window, component: kubernetes, target: "v1.37.1", subject: "rook", reason: ""}

Without a waiver, no hop gets nearer to the targets.`},
		{name: "a Cilium that Flux owns, though the stack has its version", lowest: "cilium=1.19.2", wanted: "cilium=1.19.8", owners: byFlux,
			config: keys{"ciliumVersion": "1.19.2"}, want: `
 1. Cilium 1.19.2 -> 1.19.8  The target.
    not made by hop: raise it through Flux

ciliumVersion is set, but Flux applies Cilium. To have hop escort its hops, set ciliumAppliedBy to owner.`},
		{name: "one that the stack escorts", lowest: "cilium=1.19.2", wanted: "cilium=1.19.8", owners: byFlux,
			config: keys{"ciliumVersion": "1.19.2", "ciliumAppliedBy": "owner"}, want: `
 1. Cilium 1.19.2 -> 1.19.8  The target.`},
		{name: "a chart that is numbered apart", lowest: "kyverno=1.16.1", wanted: "kyverno=1.17.2",
			config: keys{"addons": `[{"chart": "podinfo"}, {"chart": "kyverno", "version": "3.6.1"}]`}, want: `
 1. Kyverno 1.16.1 -> 1.17.2  The target.
    not made by hop: raise it through addons[1].version, by the chart that ships this version`},
		{name: "the newest of only what the stack manages", lowest: "talos=1.14.1 kubernetes=1.35.2 cilium=1.19.2", owners: byFlux,
			config: keys{"talosVersion": "1.14.1"}, want: `
 1. Talos v1.14.1 -> v1.14.2  The target.`},
		{name: "a half-finished hop comes first", lowest: "talos=1.11.0", highest: "talos=1.12.12", wanted: "talos=1.13.11", want: `
 1. Talos v1.11.0 -> v1.12.12   It was begun and not finished.
 2. Talos v1.12.12 -> v1.13.11  The target.
    warning: [release-note] From Talos 1.13, talosctl upgrade-k8s deletes the objects of manifests that have left the machine config.`},
		{name: "so does one whose last gate failed", lowest: "talos=1.13.11", wanted: "talos=1.13.11",
			progress: cluster.Progress{"talos": {Phase: cluster.PhaseFailed, From: "v1.13.5", To: "v1.13.11"}}, want: `
 1. Talos v1.13.11 -> v1.13.11  It was begun and not finished.`},
		{name: "a half-finished rollback", lowest: "talos=1.13.5", highest: "talos=1.13.9", wanted: "talos=1.13.11",
			progress: cluster.Progress{"talos": {Phase: cluster.PhaseRunning, From: "v1.13.9", To: "v1.13.5", IsRollback: true}}, want: `
 1. Talos v1.13.9 -> v1.13.5   It was begun and not finished.
 2. Talos v1.13.5 -> v1.13.11  The target.`},
		{name: "the way back takes no waiver", lowest: "talos=1.13.5", highest: "talos=1.13.11", wanted: "talos=1.13.5",
			progress: cluster.Progress{"talos": {Phase: cluster.PhaseFailed, From: "v1.13.5", To: "v1.13.11"}}, want: `
 1. Talos v1.13.11 -> v1.13.5  The target.`},
		{name: "the way back from a completed hop takes one", lowest: "talos=1.13.11", wanted: "talos=1.13.5",
			progress: cluster.Progress{"talos": {Phase: cluster.PhaseCompleted, From: "v1.13.5", To: "v1.13.11"}}, want: `
 1. Talos v1.13.11 -> v1.13.5  The target.
    needs a waiver: [unexpected-downgrade] This undoes the completed hop from v1.13.5 to v1.13.11. An older commit looks the same, so rollout.confirmRollback asks for a waiver.

Add these to waivers in the config, each with your reason:
  - {guard: unexpected-downgrade, component: talos, target: "v1.13.5", reason: ""}

Without a waiver, no hop gets nearer to the targets.`},
		{name: "a hop that left nothing behind is not repeated", lowest: "talos=1.13.5", wanted: "talos=1.13.10",
			progress: cluster.Progress{"talos": {Phase: cluster.PhaseFailed, From: "v1.13.5", To: "v1.13.9"}}, want: `
 1. Talos v1.13.5 -> v1.13.10  The target.`},
		{name: "a trial stays open", lowest: "talos=1.13.5 kubernetes=1.35.9", highest: "talos=1.13.5 kubernetes=1.36.5", wanted: "talos=1.13.10", progress: onTrial, want: `
 1. Talos v1.13.5 -> v1.13.10  The target.`},
		{name: "a trial is made final where Kubernetes is a target", lowest: "kubernetes=1.35.9", highest: "kubernetes=1.36.5", wanted: "kubernetes=1.36.5", progress: onTrial, want: `
 1. Kubernetes v1.35.9 -> v1.36.5  It is on trial, and this hop makes it final.`},
		{name: "nothing to do", lowest: "talos=1.14.2", want: "Nothing to do: the cluster runs those versions."},
	} {
		t.Run(test.name, func(t *testing.T) {
			cat := catalogtest.Load(t, "")
			at := versions.Running{Lowest: state(test.lowest), Highest: state(cmp.Or(test.highest, test.lowest)), Progress: test.progress, Owners: test.owners}
			it, err := newRoutePlan(cat, at, test.config.load(t), state(test.wanted))
			require.NoError(t, err)
			assert.Equal(t, strings.TrimPrefix(test.want, "\n"), it.String())
		})
	}
}
