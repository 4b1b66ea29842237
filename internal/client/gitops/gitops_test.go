package gitops

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/version"
)

const (
	release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: cni, namespace: net, generation: 2}\n"
	app     = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: cni, namespace: argocd}\n"
	sources = `
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {values.yaml: "{a: 1, b: {c: 1, d: 1}}", flag: "true", list: "x,y", two: "# a\n---\na: 1\n---\nb: 1"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: second}, data: {values.yaml: e2I6IHtjOiBodXNofX0=}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: oci}, spec: {url: "oci://registry.example/charts/cilium", ref: {tag: 1.19.6}}}`
	fromOCI = "spec: {chartRef: {kind: OCIRepository, name: oci}, "
	inArgo  = "spec: {destination: {name: in-cluster, namespace: net}, source: {repoURL: registry.example/charts, chart: cilium, targetRevision: 1.19.6, "
)

// declared reads the first document of a text, with the others and the sources around it.
func declared(t *testing.T, text string) *Declaration {
	t.Helper()
	files := &Files{}
	require.NoError(t, files.ReadStream("text", strings.NewReader(text+sources)))
	o := objects{kube: &kube.Client{Dynamic: fake.NewSimpleDynamicClient(runtime.NewScheme())}, proposed: files.objects}
	all, err := o.declare(files.objects[0])
	require.NoError(t, err)
	require.Len(t, all, 1)
	return all[0]
}

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		release + fromOCI + "}":                                             "net/cni in net",
		release + fromOCI + "targetNamespace: kube-system}":                 "kube-system/kube-system-cni in net",
		release + fromOCI + "releaseName: cilium, storageNamespace: other}": "net/cilium in other",
		app + inArgo + "}}":                                                 "net/cni in ",
		app + inArgo + "helm: {releaseName: cilium}}}":                      "net/cilium in ",
	} {
		d := declared(t, text)
		assert.Equal(t, want, d.Namespace+"/"+d.Name+" in "+d.Storage)
		assert.Equal(t, "cilium 1.19.6", d.Chart+" "+d.Exact().String())
		assert.Contains(t, d.Repository, "oci://registry.example/charts")
	}
	// The example of helm-controller's manual.
	long := "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: with-a-nice-object-name}\nspec: {targetNamespace: a-very-lengthy-target-namespace}"
	assert.Equal(t, "a-very-lengthy-target-namespace-with-a-n-97af5d7f41f3", declared(t, long).Name)
}

func TestValues(t *testing.T) {
	from := func(references, values string) string {
		return release + fromOCI + "valuesFrom: [" + references + "], values: {" + values + "}}"
	}
	const first = "{kind: ConfigMap, name: first"
	for _, test := range []struct{ text, want, unseen string }{
		{text: from(first+"}, {kind: Secret, name: second}", "a: 2"), want: "{a: 2, b: {c: hush, d: 1}}"},
		{text: from(first+", valuesKey: flag, targetPath: b.c}", ""), want: "{b: {c: true}}"},
		{text: from(first+", valuesKey: list, targetPath: a, literal: true}", ""), want: "{a: 'x,y'}"},
		{text: from(first+`, valuesKey: list, targetPath: 'a\.b', literal: true}`, ""), want: "{a.b: 'x,y'}"},
		{text: from(first+", valuesKey: two}", ""), want: "{a: 1}"},
		{text: from("{kind: Secret, name: none, optional: true}", "a: 1"), want: "{a: 1}"},
		{text: from("{kind: Secret, name: none}", "a: 1"), want: "{a: 1}", unseen: "values.yaml of Secret none, which is neither in the cluster nor in a file"},
		{text: release + fromOCI + "postRenderers: [{kustomize: {}}]}", want: "{}", unseen: "what spec.postRenderers patch"},
		{text: app + inArgo + "helm: {values: 'a: 1', parameters: [{name: b, value: '2'}, {name: c, value: '3', forceString: true}, {name: d, value: 'x,y'}]}}}",
			want: "{a: 1, b: 2, c: '3', d: 'x,y'}"},
		{text: app + inArgo + "helm: {values: 'a: 1', valuesObject: {b: 1}, valueFiles: [$values/cni.yaml]}}}", want: "{b: 1}", unseen: "the file $values/cni.yaml"},
	} {
		values, err := declared(t, test.text).Values(t.Context())
		require.NoError(t, err)
		got, err := yaml.Marshal(values.Merged)
		require.NoError(t, err)
		assert.YAMLEq(t, test.want, string(got), test.text)
		assert.Equal(t, test.unseen, strings.Join(values.Unseen, "; "))
		assert.Equal(t, strings.Contains(test.want, "hush"), slices.Contains(values.Secrets, "hush"))
	}
}

func TestASubstitutionKeepsItsPresentValue(t *testing.T) {
	d := declared(t, release+fromOCI+"values: {cidr: '${POD_CIDR}'}}")
	d.Live = declared(t, release+fromOCI+"values: {cidr: 10.0.0.0/16}}")
	same, values, err := d.Unchanged(t.Context())
	require.NoError(t, err)
	assert.True(t, same)
	assert.Equal(t, []string{"the substitution in cidr"}, values.Unseen)
}

func TestProgress(t *testing.T) {
	flux := func(ready, history, more string) string {
		return release + fromOCI + "}\nstatus: {conditions: [" + ready + "], history: [" + history + "], " + more + "}"
	}
	const (
		deployed = "{chartVersion: 1.19.6+0123456789ab, status: deployed}"
		failed   = "{type: Ready, status: 'False', reason: UpgradeFailed}, {type: Released, status: 'False'}"
		synced   = "sync: {status: Synced, revision: 1.19.6, comparedTo: {source: {chart: cilium}}}"
	)
	for text, want := range map[string]string{
		flux("{type: Ready, status: 'True'}", deployed, "observedGeneration: 2"):                                                                                      "",
		flux("{type: Ready, status: 'True'}", deployed, "observedGeneration: 1"):                                                                                      "has not begun",
		flux("{type: Ready, status: 'True'}", "{chartVersion: 1.18.12, status: deployed}", "observedGeneration: 2"):                                                   "has not begun",
		flux(failed, "", "lastAttemptedRevision: 1.19.6, lastAttemptedGeneration: 2"):                                                                                 "has failed (UpgradeFailed)",
		flux(failed, "", "lastAttemptedRevision: 1.19.5, lastAttemptedGeneration: 2"):                                                                                 "is not ready (UpgradeFailed)",
		release + fromOCI + "suspend: true}":                                                                                                                          "is suspended",
		app + inArgo + "}}\nstatus: {" + synced + ", health: {status: Healthy}}":                                                                                      "",
		app + inArgo + "}}\nstatus: {" + synced + ", health: {status: Suspended}}":                                                                                    "",
		strings.Replace(flux(failed, "", "lastAttemptedRevision: 1.19.6, lastAttemptedGeneration: 2"), "spec: {", "spec: {upgrade: {remediation: {retries: 2}}, ", 1): "has failed (UpgradeFailed), and will try again",
		app + inArgo + "}}\nstatus: {" + synced + ", health: {status: Degraded}}":                                                                                     "is Degraded",
		app + inArgo + "}}\nstatus: {" + synced + ", operationState: {phase: Running}}":                                                                               "is syncing",
		app + inArgo + "}}\nstatus: {operationState: {phase: Failed, syncResult: {revision: 1.19.6, source: {chart: cilium}}}}":                                       "has failed to sync",
	} {
		progress := declared(t, text).Progress(version.MustParse("1.19.6"))
		got, _, _ := strings.Cut(progress.Waiting+progress.Failure, ";")
		assert.Equal(t, want, got, text)
		assert.Equal(t, strings.HasPrefix(want, "has failed") && !strings.HasSuffix(want, "again"), progress.Failure != "", text)
		assert.True(t, progress.HasTarget)
	}
}

func TestAFolder(t *testing.T) {
	s := newSite(t, map[string]string{
		"app/release.YML": "\ufeff" + strings.ReplaceAll(release, "\n", "\r\n"), "app/notes.txt": "{{", ".hidden/x.yaml": "{{",
		"chart/Chart.yaml": "name: own", "chart/templates/x.yaml": "{{ .Values }}: {", "empty/notes.txt": "",
	}, "")
	for folder, want := range map[string]string{".": "new cni", "empty": "found: nothing"} {
		files := &Files{}
		require.NoError(t, files.Read(filepath.Join(s.root, folder)))
		assert.Contains(t, s.outcome(t, files), want)
	}
	require.ErrorContains(t, (&Files{}).ReadStream("broken.yaml", strings.NewReader("a: 1\n---\na: [")), "broken.yaml, document 2")
	require.ErrorContains(t, (&Files{}).ReadChanges(t.Context(), s.root, "--output=x"), "cannot find where HEAD parted")
}

func TestWhatFluxSubstitutedFromASecretStaysSecret(t *testing.T) {
	files := &Files{}
	require.NoError(t, files.ReadStream("text", strings.NewReader(`
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cni, namespace: net, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}
spec: {values: {bind: "cn=admin hunter2222", zone: north}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux}
spec: {postBuild: {substituteFrom: [{kind: ConfigMap, name: plain}, {kind: Secret, name: vars}, {kind: Secret, name: absent}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: vars, namespace: flux}, data: {BIND: aHVudGVyMjIyMgo=, UNUSED: b3RoZXItdmFsdWU=}}`)))
	o := objects{kube: &kube.Client{Dynamic: fake.NewSimpleDynamicClient(runtime.NewScheme(), &files.objects[1], &files.objects[2])}}
	live, err := o.declare(files.objects[0])
	require.NoError(t, err)

	withoutTheKey := declared(t, release+fromOCI+"values: {zone: north}}")
	withoutTheKey.Live = live[0]
	values, err := withoutTheKey.Values(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"hunter2222"}, values.Secrets)
}
