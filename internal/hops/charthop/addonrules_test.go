package charthop_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

const crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"

func TestWhatAddonsAskOfAnUpgrade(t *testing.T) {
	r := start(t, "workers: 0")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"Longhorn recovers forwards", longhornForwards}, {"Rook's daemons follow its operator", rookOperands}, {"Rook 1.20", rookDrivers},
		{"Ceph", cephMajor}, {"cert-manager", certManagerMinors},
		{"a CRD drops a stored version", crdDropsVersion}, {"CRDs that others keep", crdsOfOthers}, {"a bundle of CRDs", crdBundle},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, r) })
	}
}

// edited is the lab's add-on chart, changed.
func (r *rig) edited(t *testing.T, name, at string, change func(*helmchart.Chart)) charthop.Hop {
	t.Helper()
	hop := r.addon(t, name, at, "")
	chart, err := loader.Load(charts.Archive(r.Charts, name, at))
	require.NoError(t, err)
	change(chart)
	_, err = chartutil.Save(chart, r.Charts)
	require.NoError(t, err)
	return hop
}

func (r *rig) installEdited(t *testing.T, hop charthop.Hop) {
	t.Helper()
	require.NoError(t, charts.InstallAddon(t.Context(), r.Plane.Admin(), r.Charts, hop.Chart, hop.Chart+"-system", hop.Target.String(), nil))
	require.NoError(t, r.Settle(t.Context()))
}

func withTemplate(text string) func(*helmchart.Chart) {
	return func(chart *helmchart.Chart) {
		chart.Templates = append(chart.Templates, &helmchart.File{Name: "templates/more.yaml", Data: []byte(text)})
	}
}

func withCRD(old, edited string) func(*helmchart.Chart) {
	return func(chart *helmchart.Chart) {
		for _, crd := range chart.CRDObjects() {
			crd.File.Data = []byte(strings.Replace(string(crd.File.Data), old, edited, 1))
		}
	}
}

func waive(guard, component, target string) func(*policy.Policy) {
	return func(p *policy.Policy) {
		var waiver policy.Waiver
		_ = json.Unmarshal(fmt.Appendf(nil, `{"guard": %q, "component": %q, "target": %q, "reason": "read"}`, guard, component, target), &waiver)
		p.Waivers = append(p.Waivers, waiver)
	}
}

// failingLonghorn is a chart whose managers start, and whose last hook then fails.
func (r *rig) failingLonghorn(t *testing.T) charthop.Hop {
	t.Cleanup(r.Fleet.AddRule(kubelet.Rule{Selector: "task=finish", Fail: true}))
	return r.edited(t, "longhorn", "1.11.1", withTemplate(`
apiVersion: batch/v1
kind: Job
metadata: {name: finish, annotations: {helm.sh/hook: post-upgrade}}
spec:
  backoffLimit: 0
  template: {metadata: {labels: {task: finish}}, spec: {restartPolicy: Never, containers: [{name: finish, image: registry.example/finish}]}}`))
}

func longhornForwards(t *testing.T, r *rig) {
	r.install(t, "longhorn", "1.10.1", "")
	r.apply(t, r.failingLonghorn(t)).fails("post-upgrade hooks failed", "It was not rolled back")

	r.preview(t, r.addon(t, "longhorn", "1.10.1", "")).fails("refuse  [downgrade]", "Set 1.11.1 or later")
	r.apply(t, r.addon(t, "longhorn", "1.11.2", "")).passes()
	assert.Equal(t, []string{"1.10.1 superseded", "1.11.1 failed", "1.11.2 deployed"}, r.history(t, "longhorn-system", "longhorn", 9))
}

func rookOperands(t *testing.T, r *rig) {
	daemon := func(version string) string {
		return `
apiVersion: apps/v1
kind: Deployment
metadata: {name: rook-ceph-mon-a, namespace: default, labels: {rook_cluster: default, rook-version: ` + version + `}}
spec:
  selector: {matchLabels: {app: mon}}
  template: {metadata: {labels: {app: mon}}, spec: {containers: [{name: mon, image: registry.example/ceph}]}}`
	}
	r.create(t, daemon("v1.19.1"))
	defer r.remove(t, "/apis/apps/v1/namespaces/default/deployments/rook-ceph-mon-a")
	r.install(t, "rook-ceph", "1.19.1", "")
	hop := r.addon(t, "rook-ceph", "1.19.2", "")
	r.apply(t, hop, func(p *policy.Policy) { p.Rollout.Timeouts.Gate = 5 * time.Second }).
		fails("Deployment default/rook-ceph-mon-a is still of Rook 1.19.1").omits("rolled it back")
	r.create(t, daemon("v1.19.2"))
	r.apply(t, hop).passes()
}

func rookDrivers(t *testing.T, r *rig) {
	hop := r.addon(t, "rook-ceph", "1.20.0", "")
	r.preview(t, hop).fails("block   [latest-patch-first]", "Go to 1.19.5 first")
	r.apply(t, r.addon(t, "rook-ceph", "1.19.5", "")).passes()
	r.preview(t, hop).fails("block   [release-note]", "ceph-csi-drivers").omits("latest-patch-first")
	r.preview(t, hop, waive("release-note", "rook", "1.20.0")).passes()
}

func cephMajor(t *testing.T, r *rig) {
	r.define(t, "ceph.rook.io", "CephCluster", "cephclusters", "v1")
	ceph := func(at, tag string) charthop.Hop {
		return r.edited(t, "rook-ceph-cluster", at, withTemplate(`
apiVersion: ceph.rook.io/v1
kind: CephCluster
metadata: {name: ceph}
spec: {cephVersion: {image: "quay.io/ceph/ceph:`+tag+`"}}
status: {phase: Ready, ceph: {health: HEALTH_OK}}`))
	}
	r.installEdited(t, ceph("1.19.5", "v19.2.3"))
	heal := r.Fleet.AddRule(kubelet.Rule{Image: "rook-ceph-cluster:v1.19.6", NeverReady: true})
	r.apply(t, ceph("1.19.6", "v19.2.4"), impatient).fails("It was not rolled back")
	heal()
	r.apply(t, ceph("1.19.6", "v19.2.4")).passes()

	r.preview(t, ceph("1.20.0", "v20")).fails("block   [release-note] CephCluster rook-ceph-cluster-system/ceph: Ceph would go from major version 19 to 20")
	r.preview(t, ceph("1.20.0", "v19.2.4")).fails("block   [release-note] ceph-csi-drivers")
	r.install(t, "ceph-csi-drivers", "1.0.0", "")
	r.preview(t, ceph("1.20.0", "v19.2.4")).passes()
}

func certManagerMinors(t *testing.T, r *rig) {
	r.install(t, "cert-manager", "1.17.4", "")
	r.preview(t, r.addon(t, "cert-manager", "1.20.1", "")).fails("[minor-skip]")
}

func crdDropsVersion(t *testing.T, r *rig) {
	r.installEdited(t, r.edited(t, "store", "1.1.0", withCRD("name: v1", "name: v1alpha1")))
	r.preview(t, r.addon(t, "store", "1.2.0", "")).fails("CustomResourceDefinition widgets.store.example", "status.storedVersions", "Never delete").omits("delete the object")
}

func crdsOfOthers(t *testing.T, r *rig) {
	r.install(t, "own", "1.1.0", "")
	require.NoError(t, r.Kube().Discovery().RESTClient().Patch(types.ApplyPatchType).AbsPath(crdsPath+"widgets.own.example").
		Param("fieldManager", "kubectl").Param("force", "true").Body([]byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.own.example}
spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`)).Do(t.Context()).Error())
	r.apply(t, r.addon(t, "own", "1.2.0", "")).passes("widgets.own.example is left as it is: kubectl manages it").omits("Applied CustomResourceDefinition")
}

func crdBundle(t *testing.T, r *rig) {
	bundle := func(at, bundle, channel string) charthop.Hop {
		return r.edited(t, "gate", at, withCRD("metadata:", fmt.Sprintf("metadata:\n  annotations: {gate.example/bundle-version: %s, gate.example/channel: %s}", bundle, channel)))
	}
	r.installEdited(t, bundle("1.1.0", "v1.4.0", "standard"))
	r.preview(t, bundle("1.2.0", "v1.3.0", "standard")).fails("block   [unexpected-downgrade]", "from bundle v1.4.0 back to v1.3.0", "skipCrds")
	r.preview(t, bundle("1.3.0", "v1.5.0", "experimental")).fails("from the standard channel to experimental")
	older := bundle("1.2.0", "v1.3.0", "standard")
	older.SkipCRDs = true
	r.apply(t, older).passes("widgets.gate.example is left as it is: skipCrds is set").omits("Applied CustomResourceDefinition")
	r.preview(t, bundle("1.4.0", "v1.5.0", "standard")).passes()
}
