package charthop_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

func TestComponent(t *testing.T) {
	cat, err := catalog.Load([]byte("components: {strimzi: {title: Strimzi, chart: strimzi-kafka-operator, oneMinorAtATime: true}}"))
	require.NoError(t, err)
	for want, hop := range map[cluster.Component]charthop.Hop{
		"cilium":   {ReleaseName: "cni"},
		"rook":     {Chart: "rook-ceph"},
		"strimzi":  {Chart: "strimzi-kafka-operator"},
		"traefik":  {Chart: "traefik"},
		"internal": {Chart: "traefik", ReleaseName: "internal"},
	} {
		assert.Equal(t, want, hop.Subject(cat).Component)
	}
}

func TestAddons(t *testing.T) {
	r := start(t, "workers: 0")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"one that the catalog has never seen", addonUnknown}, {"Longhorn", addonLonghorn}, {"Argo CD's", addonOfArgo},
		{"a Helm hook", addonHook}, {"two releases of one chart", addonTwice}, {"no version of its own", addonUnversioned},
		{"made by Helm 3", func(t *testing.T, r *rig) { besideHelm(t, r, "helm3") }},
		{"made by Helm 4", func(t *testing.T, r *rig) { besideHelm(t, r, "helm4") }},
		{"made as cilium-cli does", func(t *testing.T, r *rig) { besideHelm(t, r, "helm4", "--server-side=false") }},
		{"values as Helm reads them", valuesAsHelm},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, r) })
	}
}

func (r *rig) install(t *testing.T, name, at, values string) {
	t.Helper()
	require.NoError(t, charts.Addon(r.Charts, name, at))
	require.NoError(t, charts.InstallAddon(t.Context(), r.Plane.Admin(), r.Charts, name, name+"-system", at, parse(t, values)))
	require.NoError(t, r.Settle(t.Context()))
}

func (r *rig) addon(t *testing.T, name, target, values string) charthop.Hop {
	t.Helper()
	require.NoError(t, charts.Addon(r.Charts, name, target))
	return charthop.Hop{Chart: name, Repository: r.Charts, Target: version.MustParse(target), Values: parse(t, values)}
}

func impatient(p *policy.Policy) { p.Rollout.Timeouts.Node = 3 * time.Second }

func addonUnknown(t *testing.T, r *rig) {
	r.install(t, "dial", "1.1.0", "{legacyMode: true, token: first-marker, settings: {depth: 1, width: 1}}")
	r.preview(t, r.addon(t, "dial", "1.4.0", "")).fails("[values-removed] legacyMode: it is set, and chart dial 1.1.0 has it, but 1.4.0 does not read it")
	r.preview(t, r.addon(t, "dial", "1.4.0", "{tier: other, token: first-marker, settings: {depth: 1, width: 1}}")).fails(
		"refuse  [immutable-field] Deployment dial-system/dial: the API server would reject it: spec.selector: field is immutable.")

	r.apply(t, r.addon(t, "dial", "1.4.0", "{token: second-marker, settings: {depth: 2, width: 1}}")).passes(
		"~ Secret dial-token\n      ~ data.token\n", "~ data.settings.yaml.depth: 1 -> 2",
		"properties.since4: {type: \"string\"}", "Applied CustomResourceDefinition widgets.dial.example").omits("marker")
	crd, err := r.Kube().Discovery().RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.dial.example").DoRaw(t.Context())
	require.NoError(t, err)
	assert.Contains(t, string(crd), "since4")

	r.preview(t, r.addon(t, "dial", "1.4.0", "{token: second-marker, settings: {depth: 3, width: 1}}")).passes("Deployment dial does not restart, though dial-settings changes")
	r.preview(t, r.addon(t, "dial", "1.1.0", "")).fails("[unexpected-downgrade]")
	r.preview(t, r.addon(t, "dial", "1.1.0", ""), waive("unexpected-downgrade", "dial", "1.1.0")).passes("this is a rollback", "widgets.dial.example is left as it is")

	defer r.Fleet.AddRule(kubelet.Rule{Image: "dial:v1.5.0", NeverReady: true})()
	r.apply(t, r.addon(t, "dial", "1.5.0", ""), impatient).fails("hop rolled it back, and every pod is ready again as in revision 2 (1.4.0)")
	assert.Equal(t, []string{"1.5.0 superseded", "1.4.0 deployed"}, r.history(t, "dial-system", "dial", 2))
}

func addonLonghorn(t *testing.T, r *rig) {
	r.install(t, "longhorn", "1.9.2", "")
	r.preview(t, r.addon(t, "longhorn", "1.11.2", "")).fails("refuse  [minor-skip]")
	r.preview(t, r.addon(t, "longhorn", "1.9.1", "")).fails("refuse  [downgrade]")

	heal := r.Fleet.AddRule(kubelet.Rule{Image: "longhorn-manager:v1.10.2", NeverReady: true})
	hop := r.addon(t, "longhorn", "1.10.2", "")
	r.apply(t, hop, impatient).fails("It was not rolled back: Longhorn cannot go back to 1.9.2.").omits("To go back")
	heal()
	r.apply(t, hop).passes()
	assert.Equal(t, []string{"1.9.2 superseded", "1.10.2 deployed"}, r.history(t, "longhorn-system", "longhorn", 9))
}

func addonHook(t *testing.T, r *rig) {
	r.install(t, "ledger", "1.2.0", "")
	hop := r.addon(t, "ledger", "1.3.0", "{migrate: true}")
	heal := r.Fleet.AddRule(kubelet.Rule{Selector: "task=migrate", Fail: true})
	r.apply(t, hop).fails("Job ledger-migrate (pre-upgrade)", "pre-upgrade hooks failed", "hop rolled it back, and every pod is ready again as in revision 1 (1.2.0)")
	heal()
	r.apply(t, hop).passes()
	assert.Equal(t, []string{"1.3.0 failed", "1.2.0 superseded", "1.3.0 deployed"}, r.history(t, "ledger-system", "ledger", 3))
}

func addonTwice(t *testing.T, r *rig) {
	first, second := r.addon(t, "cert-manager", "1.18.2", ""), r.addon(t, "cert-manager", "1.18.2", "")
	first.Namespace, second.Namespace = "one", "two"
	require.NoError(t, charts.Addon(r.Charts, "cert-manager", "1.18.1"))
	for _, hop := range []charthop.Hop{first, second} {
		install := action.NewInstall(r.helm(t, hop.Namespace))
		install.ReleaseName, install.Namespace, install.CreateNamespace = "certs-"+hop.Namespace, hop.Namespace, true
		chart, err := loader.Load(filepath.Join(r.Charts, "cert-manager-1.18.1.tgz"))
		require.NoError(t, err)
		_, err = install.Run(chart, nil)
		require.NoError(t, err)
	}
	first.ReleaseName, second.ReleaseName = "certs-one", "certs-two"
	require.NoError(t, r.Settle(t.Context()))

	defer r.Fleet.AddRule(kubelet.Rule{Namespace: "two", Image: "v1.18.2", NeverReady: true})()
	r.apply(t, second, impatient, func(p *policy.Policy) { p.Rollout.OnFailure = policy.Stop }).fails("left as it is")
	r.apply(t, first).passes().omits("resume")
	r.apply(t, second, impatient).fails("every pod is ready again as in revision 1 (1.18.1)")
}

func addonUnversioned(t *testing.T, r *rig) {
	r.install(t, "kyverno", "1.13.1", "")
	hop := r.addon(t, "kyverno", "1.13.2", "")
	chart, err := loader.Load(filepath.Join(r.Charts, "kyverno-1.13.2.tgz"))
	require.NoError(t, err)
	chart.Metadata.AppVersion = "latest"
	_, err = chartutil.Save(chart, r.Charts)
	require.NoError(t, err)
	r.preview(t, hop).fails("block   [unknown-version] kyverno-system/kyverno: The appVersion")
}

func addonOfArgo(t *testing.T, r *rig) {
	hop := r.addon(t, "site", "1.0.0", "")
	r.preview(t, hop).fails("there is no Helm release site: hop upgrades what Helm installed")

	r.create(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: site, namespace: default, annotations: {argocd.argoproj.io/tracking-id: "shop:apps/Deployment:default/site"}}
spec:
  replicas: 0
  selector: {matchLabels: {app: site}}
  template: {metadata: {labels: {app: site}}, spec: {containers: [{name: site, image: registry.example/site}]}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop, namespace: default}}`)
	defer r.remove(t, "/apis/argoproj.io/v1alpha1/namespaces/default/applications/shop")
	r.preview(t, hop).fails("[foreign-owner] site: Argo CD Application default/shop manages it", "argocd app delete shop --cascade=false")
}
