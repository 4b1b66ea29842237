package kube_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	corefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

var (
	oldWidget = schema.FromAPIVersionAndKind("example.k8s.io/v1beta1", "Widget")
	newWidget = schema.FromAPIVersionAndKind("example.k8s.io/v1", "Widget")
	// A gadget has no version but the one that ends.
	oldGadget = schema.FromAPIVersionAndKind("example.k8s.io/v1beta1", "Gadget")
)

type fixedMapper struct{ meta.RESTMapper }

func (fixedMapper) Reset() {}

// serveMetrics starts an API server that has only metrics, and returns its node and its URL.
func serveMetrics(t *testing.T, name string, status int, metrics string) (cluster.Node, *httptest.Server) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, metrics)
	}))
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	runs := map[cluster.Process]cluster.Running{cluster.APIServer: {Args: []string{"--secure-port=" + address.Port()}}}
	return cluster.Node{Name: name, Address: address.Hostname(), Runs: runs}, server
}

func audit(t *testing.T, endpoint string, nodes []cluster.Node, releases []runtime.Object, widgets ...string) (uses []string, result cluster.APIAudit) {
	client, err := kube.New(&rest.Config{Host: endpoint, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	require.NoError(t, err)
	defer client.Close()
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{oldWidget.GroupVersion(), newWidget.GroupVersion()})
	for _, kind := range []schema.GroupVersionKind{oldWidget, newWidget, oldGadget} {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	var objects []runtime.Object
	for _, metadata := range widgets {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: example.k8s.io/v1, kind: Widget, metadata: "+metadata+"}"), object))
		objects = append(objects, object)
	}
	// This fake panics on a list of any other resource, so a deprecated version is provably never called.
	lists := map[schema.GroupVersionResource]string{newWidget.GroupVersion().WithResource("widgets"): "WidgetList"}
	client.Dynamic = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, objects...)
	client.Core, client.Mapper = corefake.NewClientset(releases...), fixedMapper{mapper}

	gone := []schema.GroupVersionKind{oldWidget, oldGadget}
	result = client.AuditAPIs(t.Context(), kube.Audit{
		From: version.Line{Major: 1, Minor: 33}, To: version.Line{Major: 1, Minor: 34}, Gone: gone, ControlPlanes: nodes,
		Deprecated: func(kind schema.GroupVersionKind) bool { return slices.Contains(gone, kind) },
	})
	for _, use := range result.Uses {
		uses = append(uses, fmt.Sprintf("%s %s %s", use.Kind.Kind, use.Evidence, use.User))
	}
	return uses, result
}

func TestAuditFindsWriters(t *testing.T) {
	node, server := serveMetrics(t, "cp-1", http.StatusOK, "")
	const old, current = "apiVersion: example.k8s.io/v1beta1, time: '2026-01-01T00:00:00Z'", "apiVersion: example.k8s.io/v1, time: '2026-02-01T00:00:00Z'"
	uses, result := audit(t, server.URL, []cluster.Node{node}, nil,
		"{name: old, managedFields: [{manager: terraform, "+old+"}, {manager: other, "+current+"}]}",
		"{name: moved-on, managedFields: [{manager: terraform, "+old+"}, {manager: terraform, "+current+"}]}",
		"{name: built-in, managedFields: [{manager: kube-apiserver, "+old+"}]}",
		`{name: applied, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"example.k8s.io/v1beta1"}'}}`,
	)
	assert.ElementsMatch(t, []string{"Widget written old (by terraform)", "Widget written applied (by kubectl apply)"}, uses)
	assert.Empty(t, result.Unread)
}

func storedRelease(t *testing.T, name string, revision int, status, manifest, hook string) *corev1.Secret {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	require.NoError(t, json.NewEncoder(writer).Encode(map[string]any{"manifest": manifest, "hooks": []any{map[string]string{"manifest": hook}}}))
	require.NoError(t, writer.Close())
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ops", Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision),
			Labels: map[string]string{"owner": "helm", "name": name, "version": fmt.Sprint(revision), "status": status},
		},
		Data: map[string][]byte{"release": []byte(base64.StdEncoding.EncodeToString(packed.Bytes()))},
	}
}

func TestAuditFindsReleases(t *testing.T) {
	node, server := serveMetrics(t, "cp-1", http.StatusOK, "")
	const old, current = "---\nkind: Widget\napiVersion: \"example.k8s.io/v1beta1\"\n", "---\napiVersion: example.k8s.io/v1\nkind: Widget\n"
	damaged := storedRelease(t, "damaged", 1, "deployed", "", "")
	damaged.Data["release"] = []byte("AAAA")
	inConfigMap := storedRelease(t, "in-configmap", 1, "deployed", old, "")

	uses, result := audit(t, server.URL, []cluster.Node{node}, []runtime.Object{
		storedRelease(t, "fixed", 1, "superseded", old, ""), storedRelease(t, "fixed", 2, "failed", old, ""), storedRelease(t, "fixed", 3, "deployed", current, ""),
		storedRelease(t, "not-fixed", 1, "deployed", current+old, ""), storedRelease(t, "not-fixed", 2, "failed", current, ""),
		storedRelease(t, "hooked", 1, "deployed", current, old),
		storedRelease(t, "only-mentions", 1, "deployed", "kind: ConfigMap\napiVersion: v1\ndata:\n  x: |\n    ---\n    apiVersion: example.k8s.io/v1beta1\n    kind: Widget\n", ""),
		&corev1.ConfigMap{ObjectMeta: inConfigMap.ObjectMeta, Data: map[string]string{"release": string(inConfigMap.Data["release"])}},
		damaged,
	})
	assert.ElementsMatch(t, []string{"Widget release ops/not-fixed", "Widget release ops/hooked", "Widget release ops/in-configmap"}, uses)
	assert.Equal(t, map[string]string{"Helm release ops/damaged": "its stored record does not decode"}, result.Unread)
}

func TestAuditAsksEachAPIServer(t *testing.T) {
	quiet, endpoint := serveMetrics(t, "cp-1", http.StatusOK, `# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="later.k8s.io",removed_release="1.35",resource="things",subresource="",version="v1beta1"} 1
apiserver_storage_objects{resource="gadgets.example.k8s.io"} 2
apiserver_storage_objects{resource="widgets.example.k8s.io"} 5
`)
	busy, busyServer := serveMetrics(t, "cp-2", http.StatusOK, `apiserver_requested_deprecated_apis{group="example.k8s.io",removed_release="1.34",resource="widgets",subresource="",version="v1beta1"} 1
apiserver_requested_deprecated_apis{group="unlisted.k8s.io",removed_release="1.34",resource="things",subresource="",version="v1beta1"} 1
`)
	hidden, closed := serveMetrics(t, "cp-3", http.StatusOK, "")
	closed.Close()

	uses, result := audit(t, endpoint.URL, []cluster.Node{quiet, busy, hidden}, nil)
	assert.ElementsMatch(t, []string{"Widget requested cp-2", "things requested cp-2", "Gadget stored 2 gadgets"}, uses)
	assert.Equal(t, map[string]string{"cp-3": "it does not answer on its node's address"}, result.Unasked)

	t.Run("through the endpoint when no node answers", func(t *testing.T) {
		uses, result := audit(t, busyServer.URL, []cluster.Node{hidden}, nil)
		assert.Contains(t, uses, "Widget requested cp-3")
		assert.Empty(t, result.Unasked)
	})
	t.Run("none at all is missing evidence", func(t *testing.T) {
		forbidding, server := serveMetrics(t, "cp-1", http.StatusForbidden, "")
		_, result := audit(t, server.URL, []cluster.Node{forbidding}, nil)
		assert.Contains(t, result.Unread, "the API servers' metrics")
	})
}
