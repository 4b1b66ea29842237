package gitops

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmchart "helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
)

func (s site) named(t *testing.T, name string) string {
	files := &Files{}
	require.NoError(t, files.Read(filepath.Join(s.root, name)))
	return s.outcome(t, files)
}

// installs records Cilium as the helm command does.
func (s site) installs(t *testing.T) site {
	require.NoError(t, storage.Init(driver.NewSecrets(s.cluster.Core.CoreV1().Secrets("kube-system"))).Create(&helmrelease.Release{
		Name: "cilium", Namespace: "kube-system", Version: 1, Info: &helmrelease.Info{Status: helmrelease.StatusDeployed},
		Chart: &helmchart.Chart{Metadata: &helmchart.Metadata{Name: "cilium", Version: "1.18.12"}}, Config: map[string]any{"a": 1},
	}))
	return s
}

func plainRelease(namespace, version, spec string) string {
	return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: cilium, namespace: " + namespace + "}, spec: {" + spec +
		"chart: {spec: {chart: cilium, version: " + version + ", sourceRef: {kind: HelmRepository, name: charts}}}}}\n"
}

func TestAnEncryptedFileBelowANamedFolder(t *testing.T) {
	s := newSite(t, fluxFiles(), fluxCluster)
	s.tries(t, "apps", map[string]edit{"its content": {"apps/hidden.yaml", "first", "second", "cannot read the variables of Secret hidden"}})
	assert.Empty(t, s.named(t, "apps/hidden.yaml"), "as Flux has applied it")

	shallow := newSite(t, fluxFiles(), strings.ReplaceAll(fluxCluster, "COMMIT", strings.Repeat("ab", 20)))
	assert.Contains(t, shallow.named(t, "apps"), "cannot read the variables of Secret hidden")
	assert.Empty(t, shallow.named(t, "apps/cilium"))
}

func TestAnEncryptedFileInAGenerator(t *testing.T) {
	live := strings.Join([]string{
		fluxAPI + "metadata: {name: cni, namespace: net}\nspec: {path: cni, " + fluxSource + "}\nstatus: {lastAppliedRevision: 'main@sha1:COMMIT'}",
		"{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: net}, stringData: {values.yaml: 'a: 1'}}",
		plainRelease("net", "1.19.6", "valuesFrom: [{kind: Secret, name: values}], "),
	}, "\n---\n")
	newSite(t, map[string]string{
		"cni/kustomization.yaml": "{namespace: net, resources: [release.yaml], secretGenerator: [{name: values, files: [values.yaml], options: {disableNameSuffixHash: true}}]}",
		"cni/release.yaml":       plainRelease("net", "1.19.6", "valuesFrom: [{kind: Secret, name: values}], "),
		"cni/values.yaml":        "a: ENC[a]\nsops:\n  mac: ENC[first]\n",
	}, live).tries(t, "cni", map[string]edit{"its content": {"cni/values.yaml", "first", "second", "Secret net/values is encrypted"}})
}

func TestANewOwnerOfARunningRelease(t *testing.T) {
	const file = "apps/cilium.yaml"
	files := map[string]string{"apps/other.yaml": fluxAPI + "metadata: {name: other, namespace: flux}\nspec: {path: other}"}
	live := fluxAPI + "metadata: {name: apps, namespace: flux}\nspec: {path: apps}"
	newSite(t, files, live).installs(t).tries(t, "apps", map[string]edit{
		"as it runs":             {file, "", plainRelease("kube-system", "1.18.12", "values: {a: 1}, "), ""},
		"two minors on":          {file, "", plainRelease("kube-system", "1.20.0", ""), "cilium 1.18.12 -> 1.20.0"},
		"another release's name": {file, "", plainRelease("flux", "1.18.12", "targetNamespace: kube-system, values: {a: 2}, "), `cilium 1.18.12 -> 1.18.12 {"a":2}`},
		"another namespace":      {file, "", plainRelease("net", "1.18.12", ""), "a second Cilium beside the Helm release kube-system/cilium"},
		"an Application":         {file, "", strings.Replace(app+inArgo+"}}", "namespace: net", "namespace: kube-system", 1), "cilium 1.18.12 -> 1.19.6"},
		"another chart":          {file, "", strings.ReplaceAll(plainRelease("kube-system", "1.0.0", ""), "cilium", "dial"), "new dial"},
	})
	const agents = "\n---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cilium, namespace: kube-system, labels: {k8s-app: cilium}}}"
	newSite(t, files, live+agents).tries(t, "apps", map[string]edit{
		"no Helm release": {file, "", plainRelease("kube-system", "1.20.0", ""), "Cilium runs without a Helm release"},
	})
}

func TestAnApplicationAtTheRoot(t *testing.T) {
	const atRoot = "[{repoURL: 'https://git.example/ops.git', path: .}]"
	files := map[string]string{"kustomization.yaml": "helmCharts: [{name: cilium, repo: 'https://charts.example', version: 1.18.12}]"}
	minor := func(want string) map[string]edit {
		return map[string]edit{"a version": {"kustomization.yaml", "1.18.12", "1.20.0", want}}
	}
	newSite(t, files, argoCluster(atRoot, "[COMMIT]")).tries(t, ".", minor("cilium 1.18.12 -> 1.20.0"))

	shallow := newSite(t, files, argoCluster(atRoot, "["+strings.Repeat("ab", 20)+"]"))
	assert.Contains(t, shallow.named(t, "."), "no Application of this cluster builds")
	shallow.git(t, "remote", "add", "origin", "git@git.example:ops")
	assert.Contains(t, shallow.named(t, "."), "the clone lacks the commit")

	child := app + inArgo + "}}"
	const source = "source: {repoURL: 'https://git.example/ops', path: ., directory: {recurse: true, include: '{*/manifest.yaml}', exclude: 'old/*'}}"
	parent := "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: root, namespace: argocd}\nspec: {destination: {name: in-cluster}, " + source + "}\n" +
		"status: {resources: [{group: argoproj.io, kind: Application, namespace: argocd, name: cni}], sync: {status: Synced, revision: COMMIT, comparedTo: {" + source + "}}}"
	newSite(t, map[string]string{"net/manifest.yaml": child, "net/draft.yaml": child, "old/manifest.yaml": child, "Taskfile.yaml": "{{"}, child+"\n---\n"+parent).tries(t, "net", map[string]edit{
		"a version":               {"net/manifest.yaml", "1.19.6", "1.20.0", "cilium 1.19.6 -> 1.20.0"},
		"a file not included":     {"net/draft.yaml", "1.19.6", "1.20.0", ""},
		"a file that is left out": {"old/manifest.yaml", "1.19.6", "1.20.0", ""},
	})
}

func TestChangesWhereNoOwnerKnowsTheRepository(t *testing.T) {
	release := plainRelease("net", "1.18.12", "valuesFrom: [{kind: ConfigMap, name: values}], ")
	live := release + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: values, namespace: net}, data: {values.yaml: 'a: 1'}}"
	generating := func(file string) string {
		return "{namespace: net, configMapGenerator: [{name: values, files: [values.yaml=" + file + "], options: {disableNameSuffixHash: true}}]}"
	}
	newSite(t, map[string]string{"cilium.yaml": release, "cni/kustomization.yaml": generating("values.txt"), "cni/values.txt": "a: 1"}, live).tries(t, "cni", map[string]edit{
		"at the root":      {"cilium.yaml", "1.18.12", "1.20.0", "cilium 1.18.12 -> 1.20.0"},
		"a broken release": {"cilium.yaml", "spec: {", "spec: {[", "error: cilium.yaml"},
		"no YAML":          {"cni/values.txt", "1", "2", `{"a":2}`},
		"JSON": {
			"more/values.json", "", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "values", "namespace": "net"}, "data": {"values.yaml": "a: 3"}}`, `{"a":3}`,
		},
		"another tool's file": {"Taskfile.yaml", "", "cmd: {{.CLI}}: x", ""},
		"a template":          {"ansible/play.yaml", "", "{% if x %}", ""},
	})
	newSite(t, map[string]string{"kustomization.yaml": generating("values.yaml"), "values.yaml": "a: 1"}, live).tries(t, ".", map[string]edit{
		"a kustomization at the root": {"values.yaml", "1", "2", `{"a":2}`},
	})
	newSite(t, map[string]string{"cni/kustomization.yaml": generating("../values/cni.yaml"), "values/cni.yaml": "a: 1"}, live).tries(t, "cni", map[string]edit{
		"a file beside the folder": {"values/cni.yaml", "1", "2", `{"a":2}`},
	})
}

func TestFilesThatFluxIgnores(t *testing.T) {
	const source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux}, spec: {ignore: 'draft.yaml'}}"
	release := plainRelease("net", "1.18.12", "")
	live := strings.Join([]string{
		fluxAPI + "metadata: {name: apps, namespace: flux}\nspec: {path: apps, " + fluxSource + "}", source,
		strings.Replace(release, "net}", "net, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}", 1),
	}, "\n---\n")
	newSite(t, map[string]string{
		".sourceignore": "/*\n!/apps\nold/\n", "apps/cilium.yaml": release, "apps/source.yaml": source,
		"apps/draft.yaml": "{{", "apps/old/kustomization.yaml": "resources: [gone.yaml]",
	}, live).tries(t, "apps", map[string]edit{
		"an ignored file":     {"apps/draft.yaml", "{{", plainRelease("net", "1.20.0", ""), ""},
		"a release ignored":   {".sourceignore", "old/", "old/\ncilium.yaml", "would no longer make it"},
		"a file further down": {"apps/.sourceignore", "", "cilium.yaml", "would no longer make it"},
		"the source's rules":  {"apps/source.yaml", "'draft.yaml'", `"draft.yaml\ncilium.yaml"`, "would no longer make it"},
	})
}

func TestAnApplicationSet(t *testing.T) {
	const set = "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: all, namespace: argocd}, spec: {template: {spec: {source: {targetRevision: 1.19.6}}}}}"
	generated := strings.Replace(app, "argocd}", "argocd, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: all, uid: a}]}", 1) + inArgo + "}}"
	s := newSite(t, map[string]string{"sets/all.yaml": set}, set+"\n---\n"+generated)
	s.tries(t, "sets", map[string]edit{"its template": {"sets/all.yaml", "1.19.6", "1.20.0", "gap cilium: Argo CD Application argocd/cni: its ApplicationSet changes"}})

	s.write(t, "sets/all.yaml", strings.Replace(set, "1.19.6", "1.20.0", 1))
	files := &Files{}
	require.NoError(t, files.ReadChanges(t.Context(), s.root, "HEAD"))
	require.NoError(t, files.ReadStream("argocd", strings.NewReader(strings.Replace(generated, "1.19.6", "1.20.0", 1))))
	assert.Equal(t, "cilium 1.19.6 -> 1.20.0 {}", s.outcome(t, files))
	assert.Equal(t, "targetRevision in ApplicationSet argocd/all, which generates Argo CD Application argocd/cni", declared(t, generated).VersionAt)
}

func TestAHelmfile(t *testing.T) {
	files := map[string]string{
		"home/helmfile.yaml": "repositories: [{name: upstream, url: 'https://charts.example'}]\n" +
			"releases: [{name: cilium, namespace: kube-system, chart: upstream/cilium, version: 1.18.12, values: [helm/cilium.yaml]}]\n",
		"home/helm/cilium.yaml": "a: 1",
	}
	newSite(t, files, "").installs(t).tries(t, "home", map[string]edit{
		"a version":     {"home/helmfile.yaml", "1.18.12", "1.18.13", `cilium 1.18.12 -> 1.18.13 {"a":1}`},
		"values":        {"home/helm/cilium.yaml", "1", "2", `{"a":2}`},
		"inline values": {"home/helmfile.yaml", "cilium.yaml]", "cilium.yaml, {b: 1}]", `{"a":1,"b":1}`},
		"a template":    {"home/helmfile.yaml", "1.18.12", "'{{ .Values.cni }}'", "gap cilium: helmfile home/helmfile.yaml: hop runs no helmfile"},
		"a secret":      {"home/helmfile.yaml", "values:", "secrets: [a.yaml], values:", "hop runs no helmfile"},
	})
	// Many repositories bootstrap with helmfile what Flux then owns.
	files["flux/cilium.yaml"] = plainRelease("kube-system", "1.18.12", "")
	newSite(t, files, files["flux/cilium.yaml"]).installs(t).tries(t, "flux", map[string]edit{
		"a bootstrap": {"home/helmfile.yaml", "1.18.12", "1.20.0", ""},
	})
}

func TestTalosFilesAreToldFromOthers(t *testing.T) {
	for text, want := range map[string]bool{
		"machine:\n  type: {{ role }}\n": true, "cluster:\n  # none\n  proxy:\n    disabled: true\n": true, "apiVersion: v1alpha1\nkind: HostnameConfig\n": true,
		"- op: add\n  path: /machine/env\n": true, `{"machine": {"env": {}}}`: true, "apiVersion: v1\nkind: Secret\n---\nmachine: {}\n": true,
		"cluster:\n  name: home\n": false, "machine: large\nreplicas: 2\n": false, "cluster:\n  id: a\nsecrets:\n  network: a\n": false,
		"- op: add\n  path: /spec/values\n": false, "apiVersion: argoproj.io/v1alpha1\n": false,
	} {
		assert.Equal(t, want, forTalos([]byte(text)), text)
	}
}

func TestAnOmniTemplateAndRenderedCilium(t *testing.T) {
	const config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: cilium-config, namespace: kube-system}, data: {routing-mode: tunnel}}"
	files := map[string]string{
		"home/template.yaml": "kind: Cluster\nname: home\nkubernetes:\n  version: v1.35.6\ntalos:\n  version: v1.13.5\n", "common/cilium.yaml": config,
		"apps/namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
	}
	live := fluxAPI + "metadata: {name: apps, namespace: flux}\nspec: {path: apps}"
	newSite(t, files, live).tries(t, "apps", map[string]edit{
		"a version":  {"home/template.yaml", "1.13.5", "1.14.2", `talos v1.14.2 in home/template.yaml for "home"`},
		"a datapath": {"common/cilium.yaml", "tunnel", "native", "rendered [ConfigMap kube-system/cilium-config]"},
	})
	newSite(t, files, live).installs(t).tries(t, "apps", map[string]edit{"only for the bootstrap": {"common/cilium.yaml", "tunnel", "native", ""}})
}

func TestFilesOfAnApplicationThatHopDoesNotMerge(t *testing.T) {
	const helm = "[{path: cni, helm: {valueFiles: ['secrets://../shared/hidden.yaml'], fileParameters: [{name: cilium.a, path: a.txt}]}}]"
	newSite(t, map[string]string{
		"cni/Chart.yaml": "{name: cni, dependencies: [{name: cilium, version: 1.18.12, repository: 'https://charts.example'}]}",
		"cni/a.txt":      "1", "shared/hidden.yaml": "a: ENC[first]",
	}, argoCluster(helm, "[COMMIT]")).tries(t, "cni", map[string]edit{
		"a file parameter": {"cni/a.txt", "1", "2", "cannot judge a change to the file cni/a.txt"},
		"encrypted values": {"shared/hidden.yaml", "first", "second", "cannot judge a change to the file shared/hidden.yaml"},
	})
}
