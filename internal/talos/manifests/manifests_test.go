package manifests_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/manifests"
	"github.com/hop-cluster/hop/tests/lab/labtest"
)

const (
	inventoryName = "talos-bootstrap-manifests-inventory"
	helmAdopts    = `{metadata: {annotations: {meta.helm.sh/release-name: cilium, meta.helm.sh/release-namespace: kube-system}}}`
)

func configMap(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", name, data)
}

func secret(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {%s}}", name, data)
}

// deployment has no pod but for a change by hand. More is added to its pod's spec.
func deployment(name, tag, more string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 0, selector: {matchLabels: {app: %[1]s}},
template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: "example.com/app:%s"}], %s}}}}`, name, tag, more)
}

// edit is a merge patch by someone other than Talos. An empty one deletes the object.
type edit struct{ object, manager, patch string }

type syncCase struct {
	// legacy has Talos create the objects as before 1.13, and keep no inventory.
	legacy  bool
	applied []string
	edits   []edit
	// rendered is the manifest now, and elsewhere what only another control plane renders.
	rendered, elsewhere []string

	lines []string
	// has and lacks hold text that an object must have and must not; gone holds objects.
	has, lacks map[string]string
	gone       []string
	// listed is the inventory afterwards, where it is of interest.
	listed []string
}

func updateCases() map[string]syncCase {
	return map[string]syncCase{
		"nothing to do": {
			applied:  []string{configMap("same", "a: b"), deployment("same", "1", ""), secret("same", "a: b")},
			rendered: []string{configMap("same", "a: b"), deployment("same", "1", ""), secret("same", "a: b")},
		},
		"nothing to do before 1.13": {
			legacy: true, applied: []string{deployment("same-old", "1", "")}, rendered: []string{deployment("same-old", "1", "")},
		},
		"changes show by field, and only images by value": {
			applied:  []string{deployment("web", "1", ""), secret("token", "key: MARKER-1"), configMap("settings", "a: MARKER-1, b: x")},
			rendered: []string{deployment("web", "2", ""), secret("token", "key: MARKER-2"), configMap("settings", "a: MARKER-2")},
			lines: []string{
				"update ConfigMap default/settings: data.a, data.b", "update Secret default/token: data.key",
				"update Deployment default/web: image example.com/app:1 -> example.com/app:2",
			},
			has: map[string]string{"Deployment web": "app:2"}, lacks: map[string]string{"ConfigMap settings": "b: x"},
		},
		"a field is removed before 1.13 too": {
			legacy: true, applied: []string{configMap("shrinks", "a: x, b: z")}, rendered: []string{configMap("shrinks", "a: x")},
			lines: []string{"update ConfigMap default/shrinks: data.b"}, lacks: map[string]string{"ConfigMap shrinks": "b: z"},
		},
		"what an older talosctl wrote is Talos's": {
			applied: []string{configMap("synced", "a: one")}, edits: []edit{{"ConfigMap synced", "talosctl-linux-amd64", "{data: {a: two}}"}},
			rendered: []string{configMap("synced", "a: three")},
			lines:    []string{"update ConfigMap default/synced: data.a"}, has: map[string]string{"ConfigMap synced": "three"},
		},
		"an edit stays": {
			applied:  []string{configMap("edited", "a: one"), secret("rotated", "key: first")},
			edits:    []edit{{"ConfigMap edited", "kubectl-edit", "{data: {a: mine}}"}, {"Secret rotated", "k9s", "{stringData: {key: mine}}"}},
			rendered: []string{configMap("edited", "a: two"), secret("rotated", "key: first")},
			lines: []string{
				"leave alone ConfigMap default/edited: kubectl-edit changed data.a", "leave alone Secret default/rotated: k9s changed data.key",
			},
			has: map[string]string{"ConfigMap edited": "mine", "Secret rotated": "bWluZQ=="},
		},
		"an addition stays through an update": {
			legacy: true, applied: []string{configMap("added", "a: one")}, edits: []edit{{"ConfigMap added", "kubectl-edit", "{data: {b: mine}}"}},
			rendered: []string{configMap("added", "a: two")},
			lines:    []string{"update ConfigMap default/added: data.a"}, has: map[string]string{"ConfigMap added": "a: two\n  b: mine"},
		},
		"a scaled workload is updated, and stays scaled": {
			applied: []string{deployment("scaled", "1", "")}, edits: []edit{{"Deployment scaled", "kubectl", "{spec: {replicas: 1}}"}},
			rendered: []string{deployment("scaled", "2", "")},
			lines:    []string{"update Deployment default/scaled: image example.com/app:1 -> example.com/app:2"},
			has:      map[string]string{"Deployment scaled": "  replicas: 1\n  revisionHistoryLimit"},
		},
		"what is new is created, and what was deleted is not": {
			applied: []string{configMap("unwanted", "a: b")}, edits: []edit{{object: "ConfigMap unwanted"}},
			rendered: []string{
				configMap("unwanted", "a: b"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: fresh}}",
				"{apiVersion: v1, kind: Namespace, metadata: {name: fresh}}",
			},
			lines:  []string{"create Namespace fresh", "create ConfigMap fresh/c", "leave alone ConfigMap default/unwanted: someone deleted it after Talos had created it"},
			gone:   []string{"ConfigMap unwanted"},
			listed: []string{"_fresh__Namespace", "default_unwanted__ConfigMap", "fresh_c__ConfigMap"},
		},
		"what cannot be applied is named, without its values": {
			applied: []string{deployment("fixed", "1", "")},
			rendered: []string{
				strings.ReplaceAll(deployment("fixed", "1", ""), "app: fixed", "app: MARKER"),
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, data: [MARKER]}",
				"{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}", "{apiVersion: v1, kind: Endpoints, metadata: {name: e}}",
			},
			lines: []string{
				"leave alone ConfigMap default/odd: the API server rejects its manifest: it does not fit the schema of its kind",
				"leave alone Deployment default/fixed: the API server rejects its manifest: spec.selector cannot take that value",
				"leave alone Widget w: the cluster does not serve its API", "leave alone Endpoints default/e: its API, v1, is deprecated",
			},
		},
		"Helm's Cilium is not put back": {
			legacy: true, applied: []string{deployment("cilium", "inline", ""), configMap("cilium-config", "a: b"), configMap("dropped-by-helm", "a: b")},
			edits: []edit{
				{"Deployment cilium", "helm", helmAdopts}, {"ConfigMap cilium-config", "helm", helmAdopts}, {object: "ConfigMap dropped-by-helm"},
				{"Deployment cilium", "helm", "{spec: {template: {spec: {containers: [{name: main, image: 'example.com/app:helm'}]}}}}"},
			},
			rendered: []string{deployment("cilium", "inline", ""), configMap("cilium-config", "a: b"), configMap("dropped-by-helm", "a: b")},
			lines: []string{
				"leave alone ConfigMap default/cilium-config, Deployment default/cilium; for each, Helm release kube-system/cilium manages it",
				"leave alone ConfigMap default/dropped-by-helm: it is missing, but another tool has taken over manifest 99-test",
			},
			has: map[string]string{"Deployment cilium": "app:helm"}, gone: []string{"ConfigMap dropped-by-helm"},
		},
	}
}

func pruneCases() map[string]syncCase {
	return map[string]syncCase{
		"what has left the manifests is pruned": {
			applied: []string{
				deployment("retired", "1", "volumes: [{name: v, configMap: {name: retired}}]"), configMap("retired", "a: b"), configMap("downloaded", "a: b"),
				"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'system:retired'}}",
				"{apiVersion: v1, kind: Namespace, metadata: {name: full}}",
			},
			edits:     []edit{{"Deployment retired", "kubectl-rollout", "{spec: {template: {metadata: {annotations: {restartedAt: now}}}}}"}},
			elsewhere: []string{configMap("downloaded", "a: b")},
			lines: []string{
				"prune ClusterRole system:retired", "prune ConfigMap default/retired", "prune Deployment default/retired",
				"leave alone Namespace full: it has left the manifests, but deleting it would delete what it holds",
			},
			gone: []string{"Deployment retired", "ConfigMap retired"}, listed: []string{"_full__Namespace", "default_downloaded__ConfigMap"},
		},
		"Helm's Cilium is not pruned, now or by talosctl": {
			applied: []string{deployment("agent", "1", "")}, edits: []edit{{"Deployment agent", "helm", helmAdopts}},
			lines: []string{"leave alone Deployment default/agent: it has left the manifests, and Helm release kube-system/cilium manages it"},
			has:   map[string]string{"Deployment agent": "app:1"}, listed: []string{},
		},
		"an edited workload keeps all that it needs": {
			applied: []string{
				deployment("kept", "1", "serviceAccountName: kept, volumes: [{name: v, configMap: {name: kept}}]"), configMap("kept", "a: b"),
				"{apiVersion: v1, kind: ServiceAccount, metadata: {name: kept}}", "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: kept}}",
				`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kept},
roleRef: {kind: ClusterRole, name: kept}, subjects: [{kind: ServiceAccount, name: kept, namespace: default}]}`,
			},
			edits: []edit{{"Deployment kept", "kubectl-edit", "{spec: {minReadySeconds: 5}}"}},
			lines: []string{
				"leave alone ClusterRole kept, ClusterRoleBinding kept, ConfigMap default/kept, ServiceAccount default/kept; " +
					"for each, it has left the manifests, but Deployment default/kept needs it",
				"leave alone Deployment default/kept: it has left the manifests, but kubectl-edit changed it",
			},
		},
		"a renamed ConfigMap goes once its workload has moved on": {
			applied:  []string{deployment("moves", "1", "volumes: [{name: v, configMap: {name: config-1}}]"), configMap("config-1", "a: b")},
			rendered: []string{deployment("moves", "1", "volumes: [{name: v, configMap: {name: config-2}}]"), configMap("config-2", "a: c")},
			lines: []string{
				"create ConfigMap default/config-2", "update Deployment default/moves: spec.template.spec.volumes[v].configMap.name",
				"prune ConfigMap default/config-1",
			},
		},
	}
}

func TestSync(t *testing.T) {
	// Before 1.13 a node keeps no inventory, which leaves that to the cases.
	l := labtest.Start(t, "{talos: v1.12.6, kubernetes: v1.34.3}")
	config, err := l.RESTConfig()
	require.NoError(t, err)
	client, err := kube.New(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)

	cases := updateCases()
	maps.Copy(cases, pruneCases())
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := server{t, client}
			s.arrange(c)
			syncer := manifests.Syncer{
				Kube: client, Rendered: [][]cluster.Manifest{s.manifest(c.rendered), s.manifest(c.elsewhere)},
				Deprecated: func(kind schema.GroupVersionKind) bool { return kind.Kind == "Endpoints" },
			}
			var preview *manifests.Plan
			require.NoError(t, kube.Retry(t.Context(), func(ctx context.Context) (err error) {
				preview, err = syncer.Plan(ctx)
				return err
			}))
			assert.Equal(t, c.lines, preview.Lines(), "the preview")

			done, err := syncer.Sync(t.Context())
			require.NoError(t, err)
			assert.Equal(t, c.lines, done.Lines(), "the sync")
			s.verify(c)

			again, err := syncer.Sync(t.Context())
			require.NoError(t, err, "a second sync writes nothing")
			assert.Empty(t, again.Changes(manifests.Create, manifests.Update, manifests.Prune))
		})
	}

	t.Run("only what is known to have left, and was previewed, is pruned", func(t *testing.T) {
		s := server{t, client}
		s.arrange(syncCase{applied: []string{configMap("fetched", "a: b")}})
		rendered := [][]cluster.Manifest{s.manifest(nil)}
		for want, syncer := range map[string]manifests.Syncer{
			"may belong to https://a.example/a.yaml, which Talos could not download": {Unrendered: "https://a.example/a.yaml"},
			"it has left the manifests since this hop was planned":                   {Previewed: &manifests.Plan{}},
		} {
			syncer.Kube, syncer.Rendered, syncer.Deprecated = client, rendered, func(schema.GroupVersionKind) bool { return false }
			done, err := syncer.Sync(t.Context())
			require.NoError(t, err)
			assert.Empty(t, done.Changes(manifests.Prune))
			require.Len(t, done.Lines(), 1)
			assert.Contains(t, done.Lines()[0], want)
		}
	})

	t.Run("a lost lock stops it", func(t *testing.T) {
		s := server{t, client}
		s.arrange(syncCase{legacy: true})
		syncer := manifests.Syncer{
			Kube: client, Rendered: [][]cluster.Manifest{s.manifest([]string{configMap("never", "a: b")})},
			Deprecated: func(schema.GroupVersionKind) bool { return false },
		}
		client.BeforeChange = func(context.Context) error { return wait.Final(assert.AnError) }
		defer func() { client.BeforeChange = nil }()
		_, err := syncer.Sync(t.Context())
		require.ErrorIs(t, err, assert.AnError)
		s.verify(syncCase{gone: []string{"ConfigMap never"}})
	})
}

// server plays Talos and the other writers against a real API server.
type server struct {
	*testing.T
	*kube.Client
}

func (s server) manifest(documents []string) []cluster.Manifest {
	manifest := cluster.Manifest{Name: "99-test", Objects: make([]unstructured.Unstructured, len(documents))}
	for i, document := range documents {
		require.NoError(s, yaml.Unmarshal([]byte(document), &manifest.Objects[i]))
	}
	return []cluster.Manifest{manifest}
}

// find takes a kind and a name in the default namespace.
func (s server) find(object string) (dynamic.ResourceInterface, string) {
	kind, name, _ := strings.Cut(object, " ")
	resource, err := s.Mapper.ResourceFor(schema.GroupVersionResource{Resource: strings.ToLower(kind)})
	require.NoError(s, err)
	if kind == "Namespace" || strings.HasPrefix(kind, "Cluster") {
		return s.Dynamic.Resource(resource), name
	}
	return s.Dynamic.Resource(resource).Namespace("default"), name
}

func (s server) arrange(c syncCase) {
	ctx, inventories := s.Context(), s.Core.CoreV1().ConfigMaps("kube-system")
	if err := inventories.Delete(ctx, inventoryName, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		require.NoError(s, err)
	}
	inventory := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: inventoryName}, Data: map[string]string{}}
	for _, object := range s.manifest(c.applied)[0].Objects {
		client, name := s.find(object.GetKind() + " " + object.GetName())
		if c.legacy {
			_, err := client.Create(ctx, &object, metav1.CreateOptions{FieldManager: "talos"})
			require.NoError(s, err)
			continue
		}
		object.SetAnnotations(map[string]string{"config.k8s.io/owning-inventory": inventoryName})
		live, err := client.Apply(ctx, name, &object, metav1.ApplyOptions{FieldManager: "talos"})
		require.NoError(s, err)
		inventory.Data[strings.Join([]string{live.GetNamespace(), strings.ReplaceAll(name, ":", "__"), live.GroupVersionKind().Group, live.GetKind()}, "_")] = ""
	}
	if !c.legacy {
		_, err := inventories.Create(ctx, inventory, metav1.CreateOptions{})
		require.NoError(s, err)
	}
	for _, e := range c.edits {
		client, name := s.find(e.object)
		if e.patch == "" {
			require.NoError(s, client.Delete(ctx, name, metav1.DeleteOptions{}))
			continue
		}
		patch, err := yaml.YAMLToJSON([]byte(e.patch))
		require.NoError(s, err)
		_, err = client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: e.manager})
		require.NoError(s, err)
	}
}

func (s server) text(object string) string {
	client, name := s.find(object)
	live, err := client.Get(s.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return ""
	}
	require.NoError(s, err)
	live.SetManagedFields(nil)
	text, err := yaml.Marshal(live.Object)
	require.NoError(s, err)
	return string(text)
}

func (s server) verify(c syncCase) {
	for object, text := range c.has {
		assert.Contains(s, s.text(object), text)
	}
	for object, text := range c.lacks {
		assert.NotContains(s, s.text(object), text)
	}
	for _, object := range c.gone {
		assert.Empty(s, s.text(object))
	}
	inventory, err := s.Core.CoreV1().ConfigMaps("kube-system").Get(s.Context(), inventoryName, metav1.GetOptions{})
	if c.legacy {
		assert.True(s, apierrors.IsNotFound(err), "hop starts no inventory")
	} else if c.listed != nil {
		assert.ElementsMatch(s, c.listed, slices.Collect(maps.Keys(inventory.Data)))
	}
}

func TestManager(t *testing.T) {
	for metadata, want := range map[string]string{
		"labels: {app.kubernetes.io/managed-by: Helm}":                                     "",
		"annotations: {config.k8s.io/owning-inventory: " + inventoryName + "}":             "",
		"annotations: {config.k8s.io/owning-inventory: kpt}":                               "inventory kpt",
		"labels: {helm.toolkit.fluxcd.io/name: dns, helm.toolkit.fluxcd.io/namespace: ns}": "Flux HelmRelease ns/dns",
		"annotations: {argocd.argoproj.io/tracking-id: 'dns:/ConfigMap:kube-system/x'}":    "Argo CD Application dns",
		"managedFields: [{manager: argocd-controller}]":                                    "Argo CD",
		"ownerReferences: [{kind: Installation, name: default, controller: true}]":         "Installation default",
	} {
		var object metav1.ObjectMeta
		require.NoError(t, yaml.Unmarshal([]byte(metadata), &object))
		assert.Equal(t, want, manifests.Manager(&object), metadata)
	}
}
