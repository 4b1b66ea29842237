package gitops

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	corefake "k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/kube"
)

type mapper struct{ meta.RESTMapper }

func (mapper) Reset() {}

func clusterOf(objects []unstructured.Unstructured) *kube.Client {
	known, lists := meta.NewDefaultRESTMapper(nil), map[schema.GroupVersionResource]string{
		{Version: "v1", Resource: "secrets"}: "SecretList", {Group: "apps", Version: "v1", Resource: "daemonsets"}: "DaemonSetList",
	}
	for k, version := range map[kind]string{
		helmReleases: "v2", helmRepositories: "v1", helmCharts: "v1", ociRepositories: "v1", kustomizations: "v1", applications: "v1alpha1", applicationSets: "v1alpha1",
		gitRepositories: "v1",
	} {
		known.Add(schema.GroupVersionKind{Group: k.group, Version: version, Kind: k.name}, meta.RESTScopeNamespace)
		lists[schema.ParseGroupResource(k.resource).WithVersion(version)] = k.name + "List"
	}
	var all []runtime.Object
	for _, object := range objects {
		all = append(all, &object)
	}
	return &kube.Client{Mapper: mapper{known}, Core: corefake.NewClientset(), Dynamic: fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, all...)}
}

// site is a repository with one commit, and a cluster that runs it.
type site struct {
	root    string
	cluster *kube.Client
}

func (s site) git(t testing.TB, args ...string) string {
	cmd := exec.Command("git", append([]string{"-C", s.root, "-c", "user.name=hop", "-c", "user.email=hop@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (s site) write(t testing.TB, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(s.root, name)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(s.root, name), []byte(text), 0o600))
}

// newSite takes the cluster's objects as they are written, with COMMIT for that of the repository.
func newSite(t testing.TB, files map[string]string, live string) site {
	s := site{root: t.TempDir()}
	for name, text := range files {
		s.write(t, name, text)
	}
	s.git(t, "init", "-q")
	s.git(t, "add", ".")
	s.git(t, "commit", "-qm", "first")
	var objects documents
	require.NoError(t, objects.addText("live", []byte(strings.ReplaceAll(live, "COMMIT", s.git(t, "rev-parse", "HEAD")))))
	s.cluster = clusterOf(objects.objects)
	return s
}

// outcome sums up a request in one line for each release that changes, and for each gap.
func (s site) outcome(t testing.TB, files *Files) string {
	request, err := files.Request(t.Context(), s.cluster)
	if err != nil {
		return "error: " + err.Error()
	}
	var lines []string
	for _, gap := range request.Gaps {
		lines = append(lines, "gap "+gap.Chart+": "+gap.Why)
	}
	for _, pin := range request.Pins {
		lines = append(lines, fmt.Sprintf("%s %s in %s for %q", pin.Component, pin.Version, pin.At, pin.Cluster))
	}
	if len(request.RenderedCilium) > 0 {
		lines = append(lines, fmt.Sprint("rendered ", request.RenderedCilium.IDs()))
	}
	for _, file := range request.MachineFiles {
		lines = append(lines, "config "+file.Name)
	}
	for _, d := range request.Proposals {
		if d.Live == nil {
			lines = append(lines, "new "+d.Name)
			continue
		}
		same, values, err := d.Unchanged(t.Context())
		if err != nil {
			return "error: " + err.Error()
		} else if !same {
			text, _ := yaml.Marshal(values.Merged)
			flat, _ := yaml.YAMLToJSON(text)
			lines = append(lines, fmt.Sprintf("%s %s -> %s %s", d.Chart, d.Live.Version, d.Version, flat))
		}
	}
	return strings.Join(lines, "\n")
}

// edit is one replacement in a file. Without an old text it writes the file, and without either it removes that.
type edit struct{ file, old, new, want string }

// tries judges each edit by Git's changes, and by the folder that is named.
func (s site) tries(t *testing.T, folder string, edits map[string]edit) {
	named := func() string {
		files := &Files{}
		require.NoError(t, files.Read(filepath.Join(s.root, folder)))
		return s.outcome(t, files)
	}
	assert.Empty(t, named(), "as it is committed")
	for name, e := range edits {
		if e.old+e.new == "" {
			require.NoError(t, os.RemoveAll(filepath.Join(s.root, e.file)))
		} else if e.old == "" {
			s.write(t, e.file, e.new)
		} else {
			text, err := os.ReadFile(filepath.Join(s.root, e.file))
			require.NoError(t, err)
			require.Contains(t, string(text), e.old, name)
			s.write(t, e.file, strings.Replace(string(text), e.old, e.new, 1))
		}
		files := &Files{}
		require.NoError(t, files.ReadChanges(t.Context(), s.root, "HEAD"))
		if got := s.outcome(t, files); e.want == "" {
			assert.Empty(t, got, name)
		} else {
			assert.Contains(t, got, e.want, name)
		}
		if strings.HasPrefix(e.file, folder+"/") {
			assert.Contains(t, named(), e.want, name)
		}
		s.git(t, "checkout", "-q", ".")
		s.git(t, "clean", "-qfd")
	}
}

const (
	fluxAPI     = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n"
	fluxSource  = "sourceRef: {kind: GitRepository, name: flux-system}"
	childPatch  = "patches: [{target: {kind: HelmRelease}, patch: '- {op: add, path: /spec/values, value: {debug: true}}'}]"
	childSpec   = "spec: {path: ./apps/cilium/app, targetNamespace: kube-system, " + fluxSource + ", postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: hidden}]}"
	parentPatch = "patches: [{target: {kind: Kustomization}, patch: \"{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: any}, spec: {" + childPatch + "}}\"}]"
	ociSource   = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {name: cilium%s}\nspec: {url: 'oci://registry.example/cilium', ref: {tag: 1.19.5, digest: 'sha256:aa'}}\n"
)

func fluxFiles() map[string]string {
	return map[string]string{
		"apps/kustomization.yaml":       "resources: [cilium, vars.yaml, hidden.yaml]\nnamespace: flux\n",
		"apps/cilium/kustomization.yml": "resources: [ks.yaml]",
		"apps/vars.yaml":                "{apiVersion: v1, kind: ConfigMap, metadata: {name: vars}, data: {MODE: kubernetes}}",
		"apps/hidden.yaml":              "{apiVersion: v1, kind: Secret, metadata: {name: hidden}, stringData: {KEY: 'ENC[a]'}, sops: {mac: 'ENC[first]'}}",
		"apps/cilium/ks.yaml":           fluxAPI + "metadata: {name: cilium}\n" + childSpec + "}",
		"apps/cilium/app/kustomization.yaml": "resources: [release.yaml, source.yaml, 'https://127.0.0.1:1/crds.yaml']\nconfigurations: [../../../shared/names.yaml]\n" +
			"configMapGenerator: [{name: values, files: [values.yaml=helm/values.yaml]}]\n",
		"apps/cilium/app/release.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: cilium}\n" +
			"spec: {chartRef: {kind: OCIRepository, name: cilium}, valuesFrom: [{kind: ConfigMap, name: values}]}\n",
		"apps/cilium/app/source.yaml":      fmt.Sprintf(ociSource, ""),
		"apps/cilium/app/helm/values.yaml": "ipam:\n  mode: ${MODE}\nkey: ${KEY}\n",
		"apps/cilium/app/template.yaml":    "{{ range .Values }}: {",
		"shared/names.yaml":                "nameReference: [{kind: ConfigMap, version: v1, fieldSpecs: [{path: spec/valuesFrom/name, kind: HelmRelease}]}]",
		"staging/cilium/release.yaml":      "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: cilium}, spec: {values: {a: 1}}}",
	}
}

var fluxCluster = strings.Join([]string{
	fluxAPI + "metadata: {name: apps, namespace: flux}\nspec: {path: ./apps, " + fluxSource + ", " + parentPatch + "}\nstatus: {lastAppliedRevision: 'main@sha1:COMMIT'}",
	fluxAPI + "metadata: {name: cilium, namespace: flux, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}\n" + childSpec + ", " + childPatch + "}\nstatus: {lastAppliedRevision: 'main@sha1:COMMIT'}",
	fluxAPI + "metadata: {name: others, namespace: flux}\nspec: {path: ./, sourceRef: {kind: GitRepository, name: elsewhere}}",
	"{apiVersion: v1, kind: ConfigMap, metadata: {name: vars, namespace: flux}, data: {MODE: kubernetes}}",
	"{apiVersion: v1, kind: Secret, metadata: {name: hidden, namespace: flux}, data: {KEY: aHVudGVyMjIyMg==}}",
	"{apiVersion: v1, kind: ConfigMap, metadata: {name: values-old, namespace: kube-system}, data: {values.yaml: '{ipam: {mode: kubernetes}, key: hunter2222}'}}",
	fmt.Sprintf(ociSource, ", namespace: kube-system"),
	"apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n" +
		"metadata: {name: cilium, namespace: kube-system, labels: {kustomize.toolkit.fluxcd.io/name: cilium, kustomize.toolkit.fluxcd.io/namespace: flux}}\n" +
		"spec: {chartRef: {kind: OCIRepository, name: cilium}, valuesFrom: [{kind: ConfigMap, name: values-old}], values: {debug: true}}",
}, "\n---\n")

func TestAFluxRepositoryIsBuilt(t *testing.T) {
	const app = "apps/cilium/app/"
	s := newSite(t, fluxFiles(), fluxCluster)
	s.tries(t, "apps/cilium", map[string]edit{
		"generated values":       {app + "helm/values.yaml", "${MODE}", "eni", `cilium 1.19.5 -> 1.19.5 {"debug":true,"ipam":{"mode":"eni"},"key":"hunter2222"}`},
		"an escaped variable":    {app + "helm/values.yaml", "${MODE}", "$${MODE}", `"ipam":{"mode":"${MODE}"}`},
		"a variable":             {"apps/vars.yaml", "kubernetes", "eni", `"ipam":{"mode":"eni"}`},
		"an inline variable":     {"apps/cilium/ks.yaml", "postBuild: {", "postBuild: {substitute: {MODE: eni}, ", `"ipam":{"mode":"eni"}`},
		"an encrypted variable":  {"apps/hidden.yaml", "first", "second", "cannot read the variables of Secret hidden"},
		"a patch release":        {app + "source.yaml", "1.19.5, digest: 'sha256:aa'", "1.19.6, digest: 'sha256:bb'", "cilium 1.19.5 -> 1.19.6"},
		"the digest alone":       {app + "source.yaml", ":aa", ":bb", "the digest overrules the tag"},
		"the tag alone":          {app + "source.yaml", "1.19.5", "1.19.6", "the digest overrules the tag"},
		"another publisher":      {app + "source.yaml", "registry.example", "other.example", "cilium 1.19.5 -> 1.19.5"},
		"another name":           {app + "release.yaml", "metadata: {name: cilium}", "metadata: {name: cni}", "gap cilium: Flux HelmRelease kube-system/cilium: the files give its chart to another owner"},
		"another namespace":      {"apps/cilium/ks.yaml", "kube-system", "net", "the files give its chart to another owner"},
		"a post-renderer":        {app + "release.yaml", "spec: {", "spec: {postRenderers: [{kustomize: {}}], ", "cannot judge a change to spec.postRenderers"},
		"a release left out":     {app + "kustomization.yaml", "release.yaml, source.yaml, 'https://127.0.0.1:1/crds.yaml'", "source.yaml", "would no longer make it"},
		"a remote release":       {app + "kustomization.yaml", "release.yaml, ", "", "it may come from https://127.0.0.1:1/crds.yaml"},
		"its owner left out":     {"apps/kustomization.yaml", "cilium, ", "", "which makes it, would be removed"},
		"remote values":          {app + "kustomization.yaml", "=helm/", "=https://127.0.0.1:1/", "values.yaml comes from an address"},
		"a remote dashboard":     {app + "kustomization.yaml", "Generator: [", "Generator: [{name: board, files: ['https://127.0.0.1:1/a.json']}, ", ""},
		"a remote component":     {app + "kustomization.yaml", "configurations:", "components: ['https://127.0.0.1:1/x']\nconfigurations:", "hop fetches nothing"},
		"a remote patch":         {app + "kustomization.yaml", "configurations:", "transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: \"http://127.0.0.1:1\"}']\nconfigurations:", "hop fetches nothing"},
		"a file outside":         {app + "kustomization.yaml", "helm/values.yaml", "../../../../../../../../../../../../dev/null", "is outside the repository"},
		"a file that is missing": {app + "helm/values.yaml", "", "", "error: Kustomization flux/cilium: cannot build apps/cilium/app: apps/cilium/app/helm/values.yaml"},
		"a shared file":          {"shared/names.yaml", "nameReference", "{", "error: Kustomization flux/cilium: cannot build"},
		"a template":             {app + "template.yaml", "range", "with", ""},
		"another cluster":        {"staging/cilium/release.yaml", "a: 1", "a: 2", ""},
	})

	files := &Files{}
	require.NoError(t, files.Read(filepath.Join(s.root, app)))
	request, err := files.Request(t.Context(), s.cluster)
	require.NoError(t, err)
	assert.Equal(t, []string{"hunter2222"}, request.Secrets)
}

func TestADecryptedFileClosesItsGap(t *testing.T) {
	s := newSite(t, fluxFiles(), fluxCluster)
	s.write(t, "apps/hidden.yaml", strings.Replace(fluxFiles()["apps/hidden.yaml"], "first", "second", 1))
	files := &Files{}
	require.NoError(t, files.ReadChanges(t.Context(), s.root, "HEAD"))
	require.NoError(t, files.ReadStream("sops", strings.NewReader("{apiVersion: v1, kind: Secret, metadata: {name: hidden}, stringData: {KEY: another}}")))
	assert.Equal(t, `cilium 1.19.5 -> 1.19.5 {"debug":true,"ipam":{"mode":"kubernetes"},"key":"another"}`, s.outcome(t, files))

	alone := &Files{}
	require.NoError(t, alone.ReadStream("sops", strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: values-old}, data: {values.yaml: 'a: 1'}}")))
	assert.Equal(t, `cilium 1.19.5 -> 1.19.5 {"a":1,"debug":true}`, s.outcome(t, alone))
}

func TestAFileThatNoOwnerTakesIsStillJudged(t *testing.T) {
	const proposal = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: cilium}\nspec: {chartRef: {kind: OCIRepository, name: cilium}, values: {a: 1}}"
	s := newSite(t, fluxFiles(), fluxCluster+"\n---\n"+fluxAPI+"metadata: {name: flux-system, namespace: flux}\nspec: {sourceRef: {kind: GitRepository, name: root}}")
	elsewhere := site{root: t.TempDir()}
	elsewhere.write(t, "unrelated.yaml", "{{")
	for _, at := range []struct {
		site
		name string
	}{{s, "apps/cilium/app/proposal.yaml"}, {s, "apps/proposal.yaml"}, {elsewhere, "proposal.yaml"}} {
		at.write(t, at.name, proposal)
		files := &Files{}
		require.NoError(t, files.Read(filepath.Join(at.root, at.name)))
		assert.Contains(t, s.outcome(t, files), `"a":1`, at.name)
	}
}

func TestAFolderThatNoOwnerBuilds(t *testing.T) {
	files := fluxFiles()
	files["apps/cilium/app/helm/values.yaml"] = "{ipam: {mode: kubernetes}, key: hunter2222, debug: true}"
	_, releases, _ := strings.Cut(fluxCluster, "aHVudGVyMjIyMg==}}")
	newSite(t, files, releases).tries(t, "apps/cilium/app", map[string]edit{
		"generated values": {"apps/cilium/app/helm/values.yaml", "kubernetes", "eni", `"ipam":{"mode":"eni"}`},
		"helmCharts":       {"apps/cilium/app/kustomization.yaml", "resources:", "helmCharts: [{name: cilium, version: 1.21.0}]\nresources:", "--addon cilium=1.21.0"},
	})
}

func argoCluster(sources, revisions string) string {
	return app + "spec: {destination: {name: in-cluster, namespace: net}, sources: " + sources + "}\n" +
		"status: {sync: {status: Synced, revisions: " + revisions + ", comparedTo: {sources: " + sources + "}}}"
}

func TestAnApplicationIsFollowedIntoTheRepository(t *testing.T) {
	const inPath = "[{repoURL: 'https://git.example/ops', path: cni}]"
	inflating := map[string]string{
		"cni/kustomization.yaml":  "resources: [../base]\npatches: [{path: patch.yaml}]\n",
		"cni/patch.yaml":          "{kind: DaemonSet, spec: {minReadySeconds: 1}}",
		"base/kustomization.yaml": "helmCharts: [{name: cilium, repo: 'https://charts.example', version: 1.18.12, releaseName: cilium, valuesFile: values.yaml, valuesInline: {b: 2}}]",
		"base/values.yaml":        "{a: 1, b: 1}",
	}
	t.Run("helmCharts", func(t *testing.T) {
		newSite(t, inflating, argoCluster(inPath, "[COMMIT]")).tries(t, "base", map[string]edit{
			"a skipped minor":           {"base/kustomization.yaml", "1.18.12", "1.20.0", `cilium 1.18.12 -> 1.20.0 {"a":1,"b":2}`},
			"values":                    {"base/values.yaml", "a: 1", "a: 3", `{"a":3,"b":2}`},
			"a value that is overruled": {"base/values.yaml", "b: 1", "b: 3", ""},
			"a patch":                   {"cni/patch.yaml", "1", "2", "cannot judge a change to what the kustomization of cni does"},
			"the chart left out":        {"cni/kustomization.yaml", "../base", "", "gap cilium: Argo CD Application argocd/cni: the files no longer install chart cilium"},
		})
	})
	t.Run("a shallow clone", func(t *testing.T) {
		s := newSite(t, inflating, argoCluster(inPath, "["+strings.Repeat("ab", 20)+"]"))
		files := &Files{}
		require.NoError(t, files.Read(filepath.Join(s.root, "base", "values.yaml")))
		assert.Contains(t, s.outcome(t, files), "gap cilium: Argo CD Application argocd/cni: the clone lacks the commit")
	})
	t.Run("a values file beside a published chart", func(t *testing.T) {
		const sources = "[{repoURL: 'https://charts.example', chart: cilium, targetRevision: 1.19.6, helm: {valueFiles: [$values/cni/values.yaml]}}, {repoURL: 'https://git.example/ops', ref: values}]"
		newSite(t, map[string]string{"cni/values.yaml": "a: 1"}, argoCluster(sources, "[1.19.6, COMMIT]")).tries(t, "cni", map[string]edit{
			"values":  {"cni/values.yaml", "a: 1", "a: 2", `cilium 1.19.6 -> 1.19.6 {"a":2}`},
			"no file": {"cni/values.yaml", "a: 1", "a: [", "error: the values of Argo CD Application argocd/cni: cni/values.yaml"},
		})
	})
	t.Run("an umbrella chart", func(t *testing.T) {
		newSite(t, map[string]string{
			"cni/Chart.yaml":       "{name: cni, dependencies: [{name: cilium, version: 1.18.12, repository: 'https://charts.example'}]}",
			"cni/values.yaml":      "{cilium: {a: 1}, own: 1}",
			"cni/templates/a.yaml": "{{ .Values.own }}: {",
		}, argoCluster(inPath, "[COMMIT]")).tries(t, "cni", map[string]edit{
			"a version":      {"cni/Chart.yaml", "1.18.12", "1.20.0", `cilium 1.18.12 -> 1.20.0 {"a":1}`},
			"values":         {"cni/values.yaml", "a: 1", "a: 2", `{"a":2}`},
			"its own values": {"cni/values.yaml", "own: 1", "own: 2", ""},
		})
	})
	t.Run("an Application that makes Applications", func(t *testing.T) {
		child := app + inArgo + "}}"
		parent := "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: root, namespace: argocd}\nspec: {destination: {name: in-cluster}, source: {path: apps}}\n" +
			"status: {resources: [{group: argoproj.io, kind: Application, namespace: argocd, name: cni}], sync: {status: Synced, revision: COMMIT, comparedTo: {source: {path: apps}}}}"
		newSite(t, map[string]string{"apps/cni.yaml": child, "apps/README.md": "."}, child+"\n---\n"+parent).tries(t, "apps", map[string]edit{
			"a version": {"apps/cni.yaml", "1.19.6", "1.20.0", "cilium 1.19.6 -> 1.20.0"},
			"a removal": {"apps/cni.yaml", "", "", "Application argocd/root would no longer make it"},
		})
	})
}

func TestVersionsOfTalosAndKubernetes(t *testing.T) {
	files := fluxFiles()
	files["talos/talconfig.yaml"] = "clusterName: home\ntalosVersion: ${talosVersion}\nkubernetesVersion: v1.35.4\n"
	files["talos/talenv.yaml"] = "talosVersion: v1.13.5\n"
	newSite(t, files, fluxCluster).tries(t, "apps/cilium", map[string]edit{
		"talhelper":     {"talos/talconfig.yaml", "1.35.4", "1.37.0", `kubernetes v1.37.0 in talos/talconfig.yaml for "home"`},
		"its variables": {"talos/talenv.yaml", "1.13.5", "1.14.2", `talos v1.14.2 in talos/talconfig.yaml`},
		"topf":          {"topf.yaml", "", "{clusterName: home, talosVersion: 1.14.2}", "talos 1.14.2 in topf.yaml"},
		"a patch":       {"talos/patch.yaml", "", "machine:\n  env: {}", "config talos/patch.yaml"},
		"tuppr": {
			"apps/cilium/app/source.yaml", "apiVersion:", "{apiVersion: tuppr.home-operations.com/v1alpha1, kind: TalosUpgrade, metadata: {name: all}, spec: {talos: {version: v1.14.2}}}\n---\napiVersion:",
			"talos v1.14.2 in TalosUpgrade",
		},
	})
}

func TestALocalClusterUnderAnotherName(t *testing.T) {
	const registered = "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: home, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster}}, " +
		"stringData: {name: home, server: 'https://kubernetes.default.svc'}}"
	own := strings.Replace(app+inArgo+"}}", "in-cluster", "home", 1)
	newSite(t, map[string]string{"apps/cni.yaml": own}, own+registered).tries(t, "apps", map[string]edit{
		"a version": {"apps/cni.yaml", "1.19.6", "1.20.0", "cilium 1.19.6 -> 1.20.0"},
	})
}

func TestTwoSourcesOfOneChart(t *testing.T) {
	const two = "[{repoURL: r.example, chart: proxy, targetRevision: 1.0.0, helm: {releaseName: a}}, {repoURL: r.example, chart: proxy, targetRevision: 2.0.0, helm: {releaseName: b}}]"
	live := argoCluster(two, "[]")
	newSite(t, map[string]string{"apps/proxy.yaml": live}, live).tries(t, "apps", map[string]edit{
		"the first": {"apps/proxy.yaml", "1.0.0", "1.0.1", "proxy 1.0.0 -> 1.0.1"},
	})
}

// BenchmarkARepository judges 5,000 files, in 1,000 Kustomizations with a release each, that are all named.
func BenchmarkARepository(b *testing.B) {
	files, live := map[string]string{}, []string{}
	for i := range 1000 {
		own := strings.NewReplacer("cilium", fmt.Sprint("app", i), "name: values", fmt.Sprint("name: values", i))
		for name, text := range fluxFiles() {
			if strings.HasPrefix(name, "apps/cilium/app") || !strings.Contains(name, "cilium") && !strings.HasPrefix(name, "apps") {
				files[own.Replace(name)] = own.Replace(text)
			}
		}
		for _, object := range strings.Split(fluxCluster, "\n---\n")[1:] {
			if i == 0 || own.Replace(object) != object {
				live = append(live, own.Replace(object))
			}
		}
	}
	s := newSite(b, files, strings.Join(live, "\n---\n"))
	for b.Loop() {
		all := &Files{}
		require.NoError(b, all.Read(s.root))
		require.Empty(b, s.outcome(b, all))
	}
}
