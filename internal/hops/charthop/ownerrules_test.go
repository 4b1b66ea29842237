package charthop_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/owners"
)

func TestAChartIsRenderedAsItsOwnerWould(t *testing.T) {
	r := start(t, "workers: 0")
	r.owners = owners.Start(t, r.Lab)
	for name, run := range map[string]func(*testing.T, *rig){
		"null defaults": nullDefaults, "Helm 4's functions": helm4Functions, "server-side apply": serverSideApply,
		"Flux's settings": fluxSettings, "a digest in the version": digestInVersion, "Argo CD's settings": argoSettings,
		"null defaults under Argo CD": nullDefaultsUnderArgo, "a trial": ownerInTrial,
	} {
		t.Run(name, func(t *testing.T) { run(t, r) })
	}
}

// telling is a ConfigMap that shows what a template comes to.
func telling(template string) func(*helmchart.Chart) {
	return withTemplate("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }}-told}\ndata:\n  told: {{ " + template + " | toString | quote }}\n")
}

func withNulls(chart *helmchart.Chart) {
	for _, file := range chart.Raw {
		if file.Name == chartutil.ValuesfileName {
			file.Data = append(file.Data, "\nunset: null\ntable: {unset: null, set: 1}\n"...)
		}
	}
	telling(`list (hasKey .Values "unset") .Values.table`)(chart)
}

func (r *rig) proposes(t *testing.T, manifest string) result {
	t.Helper()
	files := &gitops.Files{}
	require.NoError(t, files.ReadStream("pull request", strings.NewReader(manifest)))
	request, err := files.Request(t.Context(), r.session.Kube)
	require.NoError(t, err)
	require.Len(t, request.Proposals, 1)
	hop := charthop.Proposed(request.Proposals[0])
	hop.Repository = r.Charts
	return r.preview(t, hop)
}

func nullDefaults(t *testing.T, r *rig) {
	for tool, told := range map[string]string{"helm3": "[true map[set:1 unset:<nil>]]", "helm4": "[false map[set:1]]"} {
		name := "null-" + tool
		helm := helmCommand(t, r, tool, "default")
		r.edited(t, name, "1.1.0", withNulls)
		helm("install", name, charts.Archive(r.Charts, name, "1.1.0"))
		require.NoError(t, r.Settle(t.Context()))
		r.apply(t, r.edited(t, name, "1.2.0", withNulls)).passes().omits("data.told")
		byHop := r.last(t, "default", name).Manifest
		assert.Contains(t, byHop, told)
		helm("upgrade", name, charts.Archive(r.Charts, name, "1.2.0"))
		assert.Equal(t, strings.Fields(r.last(t, "default", name).Manifest), strings.Fields(byHop), tool)
	}
}

func helm4Functions(t *testing.T, r *rig) {
	r.install(t, "must", "1.1.0", "")
	r.apply(t, r.edited(t, "must", "1.2.0", telling(`list (mustToYaml (dict "a" 1)) (dict "b" 2 | mustToToml) (mustToJson (dict "mustToYaml" 3)) "not mustToYaml"`))).passes()
	byHop := r.last(t, "must-system", "must").Manifest
	helmCommand(t, r, "helm4", "must-system")("upgrade", "must", charts.Archive(r.Charts, "must", "1.2.0"))
	assert.Equal(t, strings.Fields(r.last(t, "must-system", "must").Manifest), strings.Fields(byHop))
}

func serverSideApply(t *testing.T, r *rig) {
	helm := helmCommand(t, r, "helm4", "default")
	archive := func(at string) string {
		return charts.Archive(r.Charts, "side", r.addon(t, "side", at, "").Target.String())
	}
	helm("install", "side", archive("1.1.0"))
	require.NoError(t, r.Settle(t.Context()))
	r.apply(t, r.addon(t, "side", "1.2.0", "")).passes()
	for _, revision := range []string{"1", "2"} {
		assert.Contains(t, helm("get", "metadata", "side", "--revision", revision), "server-side apply", revision)
	}
	// Each fails on a field that hop has left to another manager.
	helm("upgrade", "side", archive("1.3.0"))
	require.NoError(t, r.Settle(t.Context()))
	r.apply(t, r.addon(t, "side", "1.4.0", "")).passes()
	helm("rollback", "side")
}

func strict(chart *helmchart.Chart) {
	chart.Schema = []byte(`{"properties": {"tier": {"type": "string"}}, "not": {"required": ["stray"]}}`)
}

func fluxSettings(t *testing.T, r *rig) {
	r.handOver(t, r.escorted(t, "gauge", "1.1.0"), fluxTakes("gauge", "1.1.0", ""))
	r.edited(t, "gauge", "1.2.0", strict)
	r.proposes(t, fluxTakes("gauge", "1.2.0", "values: {stray: 1}")).fails("schema")
	r.proposes(t, fluxTakes("gauge", "1.2.0", "values: {stray: 1}, upgrade: {disableSchemaValidation: true}")).passes()

	renamed := func(spec string) string {
		return strings.Replace(fluxTakes("gauge", "1.1.0", spec), "1/gauge", "1/meter", 1)
	}
	r.proposes(t, renamed("")).fails("Flux would uninstall release default/gauge", "chartNameChangeStrategy")
	r.proposes(t, renamed("upgrade: {chartNameChangeStrategy: InPlaceUpdate}")).fails("from chart gauge to chart meter").omits("uninstall")
}

func digestInVersion(t *testing.T, r *rig) {
	r.edited(t, "stamp", "1.1.0", telling(".Chart.Version"))
	stamped, err := loader.Load(charts.Archive(r.Charts, "stamp", "1.1.0"))
	require.NoError(t, err)
	stamped.Metadata.Version += "+0123456789ab"
	archive, err := chartutil.Save(stamped, t.TempDir())
	require.NoError(t, err)
	helmCommand(t, r, "helm4", "default")("install", "stamp", archive)
	require.NoError(t, r.Settle(t.Context()))

	r.proposes(t, fluxTakes("stamp", "1.1.0", "values: {settings: {depth: 9}}")).passes("depth").omits("0123456789ab", "only in labels")
	r.edited(t, "stamp", "1.2.0", telling(".Chart.Version"))
	r.proposes(t, fluxTakes("stamp", "1.2.0, digest: 'sha256:fedcba9876543210'", "")).passes("1.2.0+fedcba987654")
}

func argoTakes(name, version, helm string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, namespace: default}, spec: {syncPolicy: {automated: {}},
  destination: {name: in-cluster, namespace: default}, source: {repoURL: "127.0.0.1:1", chart: %[1]s, targetRevision: %s, helm: {%s}}}}`, name, version, helm)
}

func argoSettings(t *testing.T, r *rig) {
	hop := r.edited(t, "wheel", "1.1.0", telling(`list .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "wheel.example/v9")`))
	r.handOver(t, hop, argoTakes("wheel", "1.1.0", ""))
	r.proposes(t, argoTakes("wheel", "1.1.0", "kubeVersion: 1.30.0, apiVersions: [wheel.example/v9]")).passes(`"[33 false]" -> "[30 true]"`)
	r.edited(t, "wheel", "1.2.0", strict)
	r.proposes(t, argoTakes("wheel", "1.2.0", "valuesObject: {stray: 1}")).fails("schema")
	r.proposes(t, argoTakes("wheel", "1.2.0", "valuesObject: {stray: 1}, skipSchemaValidation: true")).passes()
}

// nullDefaultsUnderArgo has no record that tells which Helm rendered what runs.
func nullDefaultsUnderArgo(t *testing.T, r *rig) {
	const workload = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: {{ .Chart.Name }}-summed, namespace: default, labels: {app.kubernetes.io/instance: {{ .Chart.Name }} }}, spec: {replicas: 0,
  selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}, annotations: {sum: "{{ toJson .Values.table | sha256sum }}"}}, spec: {containers: [{name: a, image: a}]}}}}`
	for _, tool := range []string{"helm3", "helm4"} {
		name := "sum-" + tool
		hop := r.edited(t, name, "1.1.0", func(chart *helmchart.Chart) {
			withNulls(chart)
			chart.Templates[len(chart.Templates)-1].Data = []byte("# A workload that sums up its values.\n" + workload)
		})
		r.handOver(t, hop, argoTakes(name, "1.1.0", ""))
		r.owners.Together(func() {
			r.create(t, helmCommand(t, r, tool, "default")("template", name, charts.Archive(r.Charts, name, "1.1.0"), "--show-only", "templates/more.yaml"))
			r.proposes(t, argoTakes(name, "1.1.0", "valuesObject: {settings: {depth: 9}}")).passes("depth").omits(name + "-summed")
		})
	}
}

func ownerInTrial(t *testing.T, r *rig) {
	hop := r.edited(t, "latch", "1.1.0", telling(".Capabilities.KubeVersion.Minor"))
	r.handOver(t, hop, fluxTakes("latch", "1.1.0", ""))
	hop = r.edited(t, "latch", "1.2.0", telling(`print "for " .Capabilities.KubeVersion.Minor`))
	hop.ByOwner = true

	now, err := r.session.Observe(t.Context())
	require.NoError(t, err)
	now.Progress = cluster.Progress{cluster.Kubernetes: {Trial: "v1.32.9"}}
	now.Nodes[0].Runs[cluster.APIServer] = cluster.Running{Version: now.KubernetesVersion(), Args: []string{"--emulated-version=1.32"}}
	require.False(t, now.Trial().IsZero())
	p, err := hop.Plan(t.Context(), &session.Observation{Session: r.session.Session, Cluster: now, Policy: policy.Default(), Component: "latch"})
	require.NoError(t, err)
	assert.Contains(t, p.Detail, "for 33")
}
