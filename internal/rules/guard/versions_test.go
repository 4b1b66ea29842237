package guard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/catalog/catalogtest"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/route"
)

// versionCase writes versions as "name=1.2.3 other=?", where "?" could not be read.
type versionCase struct {
	name, state, target, running, cameFrom, overlay string
	// etcd is each member's version, with its storage version after a slash.
	etcd   string
	adjust func(*compat.Hop)
	want   []string
}

func versionPairs[K ~string](text string) map[K]version.Version {
	pairs := map[K]version.Version{}
	for _, pair := range strings.Fields(text) {
		name, v, _ := strings.Cut(pair, "=")
		pairs[K(name)], _ = version.Parse(v)
	}
	return pairs
}

// runVersionCases compares the findings of the guards named, or of all when none is.
func runVersionCases(t *testing.T, cases []versionCase, guards ...guard.Name) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			cat := catalogtest.Load(t, c.overlay)
			hop := compat.Hop{State: versionPairs[cluster.Component](c.state), Running: versionPairs[string](c.running)}
			for component, target := range versionPairs[cluster.Component](c.target) {
				hop.Component, hop.Target = component, target
			}
			hop.CameFrom, _ = version.Parse(c.cameFrom)
			for _, member := range strings.Fields(c.etcd) {
				runs, stores, _ := strings.Cut(member, "/")
				storage, _ := version.ParseLine(stores)
				hop.Etcd.Members = append(hop.Etcd.Members, cluster.Member{Version: version.MustParse(runs), StorageVersion: storage})
			}
			if c.adjust != nil {
				c.adjust(&hop)
			}
			var got []string
			for _, finding := range route.Evaluate(cat, hop) {
				require.Contains(t, guard.Names(), finding.Guard)
				if len(guards) == 0 || slices.Contains(guards, finding.Guard) {
					got = append(got, fmt.Sprintf("%s%s %s", finding.Level, map[bool]string{true: "+check"}[finding.NeedsCheck], finding))
				}
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestOrdinaryHopsHaveNoVersionFindings(t *testing.T) {
	runVersionCases(t, []versionCase{
		{name: "Talos patch beside an add-on's gap", state: "talos=1.13.5 kubernetes=1.36.2 cilium=1.18.10", target: "talos=1.13.11"},
		{name: "Kubernetes minor", state: "talos=1.13.5 kubernetes=1.34.12 cilium=1.19.8 longhorn=1.11.3", target: "kubernetes=1.35.9"},
		{name: "Cilium minor", state: "kubernetes=1.33.0 cilium=1.18.14", target: "cilium=1.19.6"},
		{name: "a patch newer than the catalog's", state: "kubernetes=1.33.0 cilium=1.18.20", target: "cilium=1.19.30"},
		{name: "a chart that the catalog has never heard of", state: "kubernetes=1.33.0", running: "release=1.0.0", target: "podinfo=6.9.0"},
		{name: "Kubernetes beside such a chart", state: "talos=1.13.5 kubernetes=1.34.12 podinfo=6.9.0", target: "kubernetes=1.35.9"},
		{name: "an add-on that may pass minors", state: "kubernetes=1.33.0 argo-cd=2.14.3", target: "argo-cd=3.2.0"},
		{name: "a first install", state: "kubernetes=1.34.0", target: "longhorn=1.11.3"},
		{name: "the way back", state: "kubernetes=1.33.0 cilium=1.19.6", target: "cilium=1.18.12", cameFrom: "1.18.12"},
		{name: "half-finished Cilium hop from an old patch", state: "kubernetes=1.33.0", running: "a=1.18.10 b=1.19.6", target: "cilium=1.19.6"},
		{name: "late kubelet", state: "talos=1.13.5", running: "cp-1/kube-apiserver=1.36.3 w/kubelet=1.33.4", target: "kubernetes=1.36.3"},
		{name: "new values in an unknown minor", state: "kubernetes=1.36.0 cilium=1.21.0", target: "cilium=1.21.0"},
	})
}

func TestMinorSkip(t *testing.T) {
	runVersionCases(t, []versionCase{
		{name: "prints the route and its first edit", state: "talos=1.11.6 kubernetes=1.34.0", target: "talos=1.13.11", want: []string{
			`refuse [minor-skip] The cluster runs Talos v1.11.6, and v1.13.11 is more than one minor away. Talos moves one minor at a time.
The route:
 1. Talos v1.11.6 -> v1.12.12   One minor at a time.
 2. Talos v1.12.12 -> v1.13.11  The target.
For its first hop:
  pulumi config set talosVersion v1.12.12`}},
		{name: "another component goes first", state: "talos=1.12.12 kubernetes=1.34.12", target: "kubernetes=1.36.5", want: []string{
			`refuse [minor-skip] The cluster runs Kubernetes v1.34.12, and v1.36.5 is more than one minor away. Kubernetes moves one minor at a time.
The route:
 1. Talos v1.12.12 -> v1.13.11      Before Kubernetes 1.36, as v1.12.12 ends at 1.35.
 2. Kubernetes v1.34.12 -> v1.35.9  One minor at a time.
 3. Kubernetes v1.35.9 -> v1.36.5   The target.
For its first hop:
  pulumi config set talosVersion v1.13.11
  pulumi config set kubeVersion v1.34.12`}},
		{name: "one node is behind", state: "kubernetes=1.34.0", running: "cp-1=1.13.11 worker-1=1.11.6", target: "talos=1.13.11", want: []string{
			`refuse [minor-skip] worker-1 runs Talos v1.11.6, and v1.13.11 is more than one minor away. Talos moves one minor at a time.
The route:
 1. Talos v1.11.6 -> v1.12.12   One minor at a time.
 2. Talos v1.12.12 -> v1.13.11  The target.
For its first hop:
  pulumi config set talosVersion v1.12.12
Some nodes run v1.13.11 already: list those that are behind in rollout.only until they have caught up.`}},
		{name: "an add-on", state: "kubernetes=1.33.0 longhorn=1.9.2", target: "longhorn=1.11.2", want: []string{
			`refuse [minor-skip] The cluster runs Longhorn 1.9.2, and 1.11.2 is more than one minor away. Longhorn moves one minor at a time.
The route:
 1. Longhorn 1.9.2 -> 1.10.0+  One minor at a time.
 2. Longhorn 1.10.0 -> 1.11.2  The target.
For its first hop:
  # set longhorn to 1.10.0, in the stack's addons list or wherever it is managed`}},
		{name: "down, with no route", state: "kubernetes=1.37.0", running: "a=1.14.2 b=1.14.2 c=1.14.2 d=1.14.2 e=1.14.2 f=1.13.11", target: "talos=1.12.12", want: []string{
			`refuse [minor-skip] a, b, c, and 2 more run Talos v1.14.2, and v1.12.12 is more than one minor away. Talos moves one minor at a time.
Set a version of the minor next to the one that runs.
No route leads there: [talos-window] Talos v1.13.11 supports Kubernetes 1.31 to 1.36, not 1.37.`}},
		{name: "the installer's own limit", overlay: "components: {talos: {oneMinorAtATime: false}}", state: "talos=1.10.9", target: "talos=1.13.11", want: []string{
			`refuse [minor-skip] The cluster runs Talos v1.10.9, and the installer of v1.13.11 runs only on 1.11 to 1.14.
The route:
 1. Talos v1.10.9 -> v1.11.6    One minor at a time.
 2. Talos v1.11.6 -> v1.12.12   One minor at a time.
 3. Talos v1.12.12 -> v1.13.11  The target.
For its first hop:
  pulumi config set talosVersion v1.11.6`}},
		{name: "a new major is the next minor", overlay: "components: {argo-cd: {oneMinorAtATime: true}}", state: "argo-cd=2.14.3", target: "argo-cd=3.0.1"},
	}, guard.MinorSkip)
}

func TestDowngrades(t *testing.T) {
	runVersionCases(t, []versionCase{
		{name: "Kubernetes, even half-finished and on the way back", running: "api=1.35.9 kubelet=1.34.12", target: "kubernetes=1.34.12", cameFrom: "1.34.12", want: []string{
			"refuse [downgrade] api runs Kubernetes v1.35.9, which cannot go back to an older minor such as v1.34.12: it may have stored data that the older one cannot read.\n" +
				"Set v1.35.9 or later. Only a restore from backup leads back."}},
		{name: "Longhorn by a patch", state: "longhorn=1.11.3", target: "longhorn=1.11.2", want: []string{
			"refuse [downgrade] The cluster runs Longhorn 1.11.3, which cannot go back to an older version such as 1.11.2: it may have stored data that the older one cannot read.\n" +
				"Set 1.11.3 or later. Only a restore from backup leads back."}},
		{name: "Kubernetes by a patch", state: "kubernetes=1.35.9", target: "kubernetes=1.35.2", cameFrom: "1.35.4", want: []string{
			"block [unexpected-downgrade] The cluster runs Kubernetes v1.35.9. The target, v1.35.2, is older, and is not where the last hop came from.\n" +
				"If the config is stale, set v1.35.9. To undo the last hop, set v1.35.4."}},
		{name: "two nodes are ahead", running: "a=1.13.5 b=1.13.11 c=1.13.11", target: "talos=1.13.5", want: []string{
			"block [unexpected-downgrade] b, c run Talos v1.13.11. The target, v1.13.5, is older, and is not where the last hop came from.\n" +
				"If the config is stale, set v1.13.11."}},
	})
}

func TestTalosWindow(t *testing.T) {
	runVersionCases(t, []versionCase{
		{name: "Kubernetes too new", state: "talos=1.13.11 kubernetes=1.36.5", target: "kubernetes=1.37.1", want: []string{
			"refuse [talos-window] Talos v1.13.11 supports Kubernetes 1.31 to 1.36, not 1.37.\nBring every node to Talos v1.14.2 first; `hop route` gives the order."}},
		{name: "Kubernetes beyond every Talos", state: "talos=1.14.2 kubernetes=1.37.1", target: "kubernetes=1.38.0", want: []string{
			"refuse [talos-window] Talos v1.14.2 supports Kubernetes 1.32 to 1.37, not 1.38.\n" +
				"The catalog knows no Talos that does. Stay on Kubernetes 1.37; when there is one, describe it in a catalog overlay (the provider's catalogFile)."}},
		{name: "Talos too new", state: "talos=1.13.11 kubernetes=1.31.4", target: "talos=1.14.2", want: []string{
			"refuse [talos-window] Talos v1.14.2 supports Kubernetes 1.32 to 1.37, not 1.31.\nBring Kubernetes to 1.32 first; `hop route` gives the order."}},
		{name: "the way back below an unfinished Kubernetes hop", state: "talos=1.13.11 kubernetes=1.35.9", target: "talos=1.12.12", cameFrom: "1.12.12",
			adjust: func(h *compat.Hop) { h.NewestKubernetes = version.MustParse("1.36.5") }, want: []string{
				"refuse [talos-window] Talos v1.12.12 supports Kubernetes 1.30 to 1.35, not 1.36.\nSet Talos 1.13 or later."}},
		{name: "a gap that stays", state: "talos=1.13.5 kubernetes=1.30.1", target: "talos=1.13.11", want: []string{
			"warn [talos-window] Talos v1.13.11 supports Kubernetes 1.31 to 1.36, not 1.30.\nThe gap is there already, and this hop does not widen it."}},
	}, guard.TalosWindow)
}

func TestUnknownAndBadVersions(t *testing.T) {
	runVersionCases(t, []versionCase{
		{name: "unknown minor", state: "talos=1.14.2 kubernetes=1.36.5", target: "talos=1.15.0", want: []string{
			"block [unknown-version] The catalog does not know Talos 1.15. It knows 1.8 to 1.14.\n" +
				"Check the version. If it is right, describe it in a catalog overlay (the provider's catalogFile)."}},
		{name: "known through the overlay", state: "talos=1.14.2 kubernetes=1.36.5", target: "talos=1.15.0",
			overlay: "components: {talos: {releases: {1.15: {newest: 1.15.0, kubernetes: 1.33-1.38, etcd: 3.7.4}}}}"},
		{name: "Kubernetes on an unknown Talos", state: "talos=1.15.0 kubernetes=1.36.5", target: "kubernetes=1.37.1", want: []string{
			"block [unknown-version] talos: The catalog does not know Talos 1.15, so whether it works on Kubernetes 1.37 cannot be judged.\n" +
				"Look up its range, and describe it in a catalog overlay (the provider's catalogFile)."}},
		{name: "a silent node", running: "a=1.13.5 b=?", target: "talos=1.13.11", want: []string{
			"block [unknown-version] b: The running version of Talos cannot be read, so the step to v1.13.11 cannot be judged.\n" +
				"Check that it is up, and that its image is tagged with a version."}},
		{name: "a silent node on the way back", running: "a=1.13.11 b=?", target: "talos=1.13.5", cameFrom: "1.13.5", want: []string{
			"warn [unknown-version] b: The running version of Talos cannot be read, so the step to v1.13.5 cannot be judged.\n" +
				"Check that it is up, and that its image is tagged with a version."}},
		{name: "unread Kubernetes", state: "talos=1.13.5 kubernetes=?", target: "talos=1.13.11", want: []string{
			"block [unknown-version] kubernetes: Its version cannot be read, so whether Talos v1.13.11 takes it cannot be judged.\n" +
				"Check that the control plane and the kubelets are up."}},
		{name: "no target", state: "talos=1.13.5", target: "talos=?", want: []string{
			"refuse [unknown-version] The target version is not known.\nSet it to a full version."}},
		{name: "known bad", state: "cilium=1.20.0", target: "cilium=1.20.2", want: []string{
			"block [known-bad] Cilium 1.20.2 is known to be broken: endpoints lose their policy when the agent restarts. Source: cilium/cilium#49019, a user report.\n" +
				"Set 1.20.3 or later."}},
		{name: "known bad and running already", state: "talos=1.14.1", target: "talos=1.14.1", want: []string{
			"warn [known-bad] Talos v1.14.1 is known to be broken: it recreates network routes in a loop. Source: user reports, not verified upstream.\n" +
				"Set v1.14.2 or later."}},
	})
}

func TestLatestPatchFirst(t *testing.T) {
	runVersionCases(t, []versionCase{
		{name: "Cilium blocks", state: "cilium=1.18.10", target: "cilium=1.19.8", want: []string{
			"block [latest-patch-first] The cluster runs Cilium 1.18.10. It supports a minor upgrade only from the newest patch, which is 1.18.14.\nGo to 1.18.14 first."}},
		{name: "Talos warns", running: "a=1.11.0 b=1.11.6", target: "talos=1.12.12", want: []string{
			"warn [latest-patch-first] a runs Talos v1.11.0. A minor hop is safest from the newest patch, which is v1.11.6.\nGo to v1.11.6 first."}},
		{name: "not a patch that cannot run here", state: "kubernetes=1.33.13 longhorn=1.11.2", target: "longhorn=1.12.0"},
	}, guard.LatestPatchFirst)
}

func TestAddonWindow(t *testing.T) {
	const overlayHint = "When there is one, describe it in a catalog overlay (the provider's catalogFile)."
	runVersionCases(t, []versionCase{
		{name: "names the bridge, to the patch", state: "kubernetes=1.33.13 longhorn=1.10.1", target: "kubernetes=1.34.12", want: []string{
			"block [addon-window] longhorn: Longhorn 1.10.1 is tested on Kubernetes 1.30 to 1.33, not on 1.34.\nGo to Longhorn 1.11.2 first, which is tested on both 1.33 and 1.34."}},
		{name: "below a hard minimum", state: "kubernetes=1.33.13 longhorn=1.10.1", target: "longhorn=1.11.3", want: []string{
			"refuse [addon-window] longhorn: Longhorn 1.11.3 needs Kubernetes 1.34 or later, and does not run on 1.33.\n" +
				"Set Longhorn 1.11.2, which is tested on 1.33; `hop route` gives the order from there."}},
		{name: "the CNI blocks with no release to go to", state: "kubernetes=1.36.5 cilium=1.20.3 kyverno=1.18.0", target: "kubernetes=1.37.1", want: []string{
			"block+check [addon-window] cilium: Cilium 1.20.3 is tested on Kubernetes 1.33 to 1.36, not on 1.37.\nNo release that the catalog knows is tested on 1.37. " + overlayHint,
			"warn [addon-window] kyverno: Kyverno 1.18.0 is tested on Kubernetes 1.33 to 1.35, not on 1.37.\nNo release that the catalog knows is tested on 1.37. " + overlayHint}},
		{name: "another add-on blocks where a release closes the gap", state: "kubernetes=1.34.12 kyverno=1.16.1", target: "kubernetes=1.35.9", want: []string{
			"block+check [addon-window] kyverno: Kyverno 1.16.1 is tested on Kubernetes 1.31 to 1.34, not on 1.35.\nGo to Kyverno 1.17.0 first, which is tested on both 1.34 and 1.35."}},
		{name: "no release spans both", overlay: "components: {flux: {releases: {2.9: {kubernetes: 1.36-1.37}}}}", state: "kubernetes=1.35.9 flux=2.8.0", target: "kubernetes=1.36.5", want: []string{
			"block [addon-window] flux: Flux 2.8.0 is tested on Kubernetes 1.33 to 1.35, not on 1.36.\nFlux 2.9.0 closes the gap, but is not tested on 1.35; `hop route` gives the order."}},
		{name: "a Kubernetes patch keeps the gap", state: "kubernetes=1.36.2 cilium=1.18.10", target: "kubernetes=1.36.5", want: []string{
			"warn [addon-window] cilium: Cilium 1.18.10 is tested on Kubernetes 1.30 to 1.33, not on 1.36.\nThe gap is there already, and this hop does not widen it. Cilium 1.20.4 closes it."}},
		{name: "the add-on's hop narrows the gap", state: "kubernetes=1.36.2 cilium=1.18.14", target: "cilium=1.19.8", want: []string{
			"warn [addon-window] cilium: Cilium 1.19.8 is tested on Kubernetes 1.32 to 1.35, not on 1.36.\nThe gap is there already, and this hop does not widen it. Cilium 1.20.4 closes it."}},
		{name: "the add-on runs ahead", state: "kubernetes=1.31.4 cilium=1.18.14", target: "cilium=1.19.8", want: []string{
			"block+check [addon-window] cilium: Cilium 1.19.8 is tested on Kubernetes 1.32 to 1.35, not on 1.31.\nBring Kubernetes to 1.32 first; `hop route` gives the order."}},
		{name: "the add-on falls behind", state: "kubernetes=1.35.9 cilium=1.19.6", target: "cilium=1.18.14", want: []string{
			"block+check [addon-window] cilium: Cilium 1.18.14 is tested on Kubernetes 1.30 to 1.33, not on 1.35.\n" +
				"Set Cilium 1.19.8, which is tested on 1.35; `hop route` gives the order from there."}},
		{name: "ranges that are not known", state: "kubernetes=1.34.12 calico=? flux=2.10.0", target: "kubernetes=1.35.9", want: []string{
			"block+check [addon-window] calico: The running version of Calico cannot be read, so whether it works on Kubernetes 1.35 cannot be judged.\nLook up its version and its range.",
			"warn [addon-window] flux: The catalog does not know Flux 2.10, so whether it works on Kubernetes 1.35 cannot be judged.\n" +
				"Look up its range, and describe it in a catalog overlay (the provider's catalogFile)."}},
		{name: "they do not bear on a patch", state: "kubernetes=1.34.0 calico=? flux=2.10.0", target: "kubernetes=1.34.12"},
	}, guard.AddonWindow)
}

func TestEtcdOneWay(t *testing.T) {
	up := []string{"warn [etcd-one-way] etcd 3.6 -> 3.7: once every control plane has moved, go back only through hop, which downgrades etcd first. " +
		"`talosctl rollback` would lose quorum."}
	const restore = "`hop restore` with the backup from before the upgrade leads back, and loses all that was written since."
	runVersionCases(t, []versionCase{
		{name: "up", state: "talos=1.13.11", target: "talos=1.14.2", etcd: "3.6.12/3.6", want: up},
		{name: "up from too old a patch", state: "talos=1.13.0", target: "talos=1.14.2", want: []string{
			"block [etcd-one-way] etcd 3.6.9 -> 3.7.1: etcd asks for 3.6.11 or later to start from.\nGo to Talos v1.13.11 first, which has etcd 3.6.12."}},
		{name: "the members count for more than the catalog", state: "talos=1.13.11", target: "talos=1.14.2", etcd: "3.6.12/3.6 3.6.5/3.6", want: []string{
			"block [etcd-one-way] etcd 3.6.5 -> 3.7.1: etcd asks for 3.6.11 or later to start from.\nBring etcd to 3.6.11 first."}},
		{name: "only workers are left", running: "cp=1.14.2 w=1.13.0", target: "talos=1.14.2", etcd: "3.7.1/3.7"},
		{name: "pinned", state: "talos=1.13.0", target: "talos=1.14.2", etcd: "3.6.9/3.6", adjust: func(h *compat.Hop) { h.EtcdPinned = true }},
		{name: "down after the storage moved", running: "cp=1.14.2 w=1.13.11", target: "talos=1.13.11", cameFrom: "1.13.11", etcd: "3.7.1/3.7"},
		{name: "down before it moved", running: "a=1.14.2 b=1.13.11", target: "talos=1.13.11", cameFrom: "1.13.11", etcd: "3.7.1/3.6 3.6.12/3.6"},
		{name: "down with no word from etcd", running: "cp=1.14.2 w=1.13.11", target: "talos=1.13.11", cameFrom: "1.13.11"},
		{name: "down with an unhealthy member", state: "talos=1.14.2", target: "talos=1.13.11", etcd: "3.7.1/3.7", adjust: func(h *compat.Hop) {
			h.Etcd.Members = append(h.Etcd.Members, cluster.Member{Hostname: "cp-3", Problem: "no answer"})
		}, want: []string{"refuse [etcd-one-way] etcd's data is in the format of 3.7, which etcd 3.6.12 cannot read. To downgrade it, every member must be healthy, " +
			"but cp-3 is not (no answer).\nRepair that member, or remove it with `talosctl etcd remove-member`. Failing that, " + restore}},
		{name: "down on a Talos without the calls", state: "talos=1.10.9", target: "talos=1.9.6", etcd: "3.6.5/3.6", want: []string{
			"refuse [etcd-one-way] etcd's data is in the format of 3.6, which etcd 3.5.21 cannot read. Talos can downgrade it only from 1.11 on.\n" + restore}},
		{name: "down two minors", state: "talos=1.11.6", target: "talos=1.10.9", etcd: "3.7.1/3.7", want: []string{
			"refuse [etcd-one-way] etcd's data is in the format of 3.7, which etcd 3.5.26 cannot read. etcd goes back one minor at a time.\nGo to etcd 3.6 first."}},
	}, guard.EtcdOneWay)
}

func TestReleaseNotes(t *testing.T) {
	notes := []string{
		"warn [release-note] etcd's metrics, health and JSON endpoints move from port 2379 to 2383.\nPoint whatever scrapes etcd at the new port.",
		"warn [release-note] etcd and the API server accept only TLS 1.3.\nCheck old clients, and any proxy that ends TLS in front of the API.",
		"warn [release-note] Configs generated for Talos 1.14 turn on workload isolation, which breaks Longhorn's iSCSI.\nThis hop leaves it off. Keep it off when you regenerate configs.",
	}
	runVersionCases(t, []versionCase{
		{name: "into the minor", state: "talos=1.13.11", target: "talos=1.14.2", want: notes[:2]},
		{name: "with Longhorn", state: "talos=1.13.11 longhorn=1.11.3", target: "talos=1.14.2", want: notes},
		{name: "within the minor", state: "talos=1.14.1", target: "talos=1.14.2"},
	}, guard.ReleaseNote)
}
