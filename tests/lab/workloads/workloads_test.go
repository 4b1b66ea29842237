package workloads_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane/planetest"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

type cluster struct {
	*planetest.Cluster
	w *workloads.Workloads
}

func TestStandIns(t *testing.T) {
	c := cluster{Cluster: planetest.Start(t, 1, 3)}
	var err error
	c.w, err = workloads.Start(c.Plane, c.Fleet)
	require.NoError(t, err)
	t.Cleanup(c.w.Close)
	c.w.Rebuild.Set(50 * time.Millisecond)
	c.w.Switchover.Set(0)

	t.Run("a site is down while its Service is", c.site)
	t.Run("a local volume ties its pod to a node", c.localVolume)
	t.Run("Longhorn degrades, rebuilds and guards last replicas", c.longhorn)
	t.Run("Postgres switches over, unless it is alone", c.postgres)
	t.Run("Vault stays sealed after a restart", c.vault)
	t.Run("Rook, Argo CD and Flux report", c.statuses)
	t.Run("the metrics API reports what was set", c.metrics)
	t.Run("a fail-closed webhook dies with its pod", c.webhook)
}

func (c cluster) install(t *testing.T, things ...workloads.Installable) {
	t.Helper()
	require.NoError(t, c.w.Install(t.Context(), things...))
}

// read fills in a JSONPath template from the object at an API path.
func (c cluster) read(t *testing.T, path, template string) string {
	body, err := c.Client().Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(t.Context())
	if apierrors.IsNotFound(err) {
		return "absent"
	} else if err != nil {
		return err.Error()
	}
	var object any
	var out strings.Builder
	query := jsonpath.New(path).AllowMissingKeys(true)
	assert.NoError(t, yaml.Unmarshal(body, &object))
	assert.NoError(t, query.Parse(template))
	assert.NoError(t, query.Execute(&out, object))
	return out.String()
}

func (c cluster) await(t *testing.T, path, template, want string) {
	t.Helper()
	planetest.Eventually(t, func(ct *assert.CollectT) { assert.Equal(ct, want, c.read(t, path, template), path) })
}

func (c cluster) patch(t *testing.T, path, patch string) {
	t.Helper()
	require.NoError(t, c.Client().Discovery().RESTClient().Patch(types.MergePatchType).AbsPath(path).Body([]byte(patch)).Do(t.Context()).Error())
}

func (c cluster) cordon(t *testing.T, node string, on bool) {
	t.Helper()
	c.patch(t, "/api/v1/nodes/"+node, fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, on))
}

func (c cluster) evict(t *testing.T, namespace, name string) error {
	return c.Client().CoreV1().Pods(namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
}

func (c cluster) settle(t *testing.T) {
	t.Helper()
	require.NoError(t, c.w.Settle(t.Context()))
}

// powerOff stops worker n, and returns what starts it again.
func (c cluster) powerOff(t *testing.T, n int) (powerOn func()) {
	k := c.Fleet.Kubelet(fmt.Sprint("worker-", n))
	k.Stop()
	return func() {
		k.Start(planetest.Worker(n, t.Name()))
		require.NoError(t, k.WaitReady(t.Context()))
	}
}

func (c cluster) site(t *testing.T) {
	c.install(t, workloads.App{Name: "site", Replicas: 2, MinAvailable: 1})
	site, err := c.w.Site("default", "site")
	require.NoError(t, err)
	status := func() int {
		response, err := http.Get(site.URL)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	planetest.Eventually(t, func(ct *assert.CollectT) { assert.Equal(ct, 2, site.Endpoints(), "the Service follows its pods later") })
	require.NoError(t, c.evict(t, "default", c.Pods(t, "default", "app=site", 2)[0].Name))
	assert.Equal(t, http.StatusOK, status())
	c.Pods(t, "default", "app=site", 2)
	assert.Zero(t, site.Failures())

	defer c.Fleet.AddRule(kubelet.Rule{Selector: "app=site", NeverReady: true})()
	planetest.Eventually(t, func(ct *assert.CollectT) { assert.Equal(ct, 1, site.Failures(), "an outage counts without a visitor") })
	assert.Equal(t, http.StatusServiceUnavailable, status())
	assert.Equal(t, 2, site.Failures())
}

func (c cluster) localVolume(t *testing.T) {
	c.install(t, workloads.LocalVolume{Name: "disk", Node: "worker-2"}, workloads.App{Name: "tied", Claim: "disk"})
	pod := c.Pods(t, "default", "app=tied", 1)[0]
	assert.Equal(t, "worker-2", pod.Spec.NodeName)
	assert.Equal(t, "worker-2", c.read(t, "/api/v1/persistentvolumes/"+workloads.VolumeName("default", "disk"),
		"{.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values[0]}"))
}

func (c cluster) vault(t *testing.T) {
	const pod, state = "/api/v1/namespaces/vault/pods/vault-0", "{.status.phase} {.metadata.labels.vault-sealed}"
	c.install(t, workloads.Vault{})
	require.NoError(t, c.evict(t, "vault", "vault-0"))
	c.await(t, pod, state+" {.metadata.deletionTimestamp}", "Running true ")
	assert.True(t, apierrors.IsTooManyRequests(c.evict(t, "vault", "vault-1")))

	c.w.Unseal()
	c.await(t, pod, state, "Running false")
}

func (c cluster) statuses(t *testing.T) {
	const (
		ceph = "/apis/ceph.rook.io/v1/namespaces/rook-ceph/cephclusters/rook-ceph"
		argo = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/apps"
		flux = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/flux-system"
	)
	c.install(t, workloads.Rook{Nodes: []string{"worker-1", "worker-2"}}, workloads.ArgoCD{}, workloads.Flux{})
	assert.Equal(t, "Ready HEALTH_OK", c.read(t, ceph, "{.status.phase} {.status.ceph.health}"))
	assert.Equal(t, "Healthy Synced", c.read(t, argo, "{.status.health.status} {.status.sync.status}"))

	restore := c.Fleet.AddRule(kubelet.Rule{Selector: "app=rook-ceph-osd", Node: "worker-1", Fail: true})
	c.await(t, ceph, "{.status.ceph.health} {.status.ceph.details.OSD_DOWN.message}", "HEALTH_WARN 1 osds down")
	restore()
	c.await(t, ceph, "{.status.ceph.health} {.status.ceph.details}", "HEALTH_OK ")

	c.patch(t, argo, `{"status":{"health":{"status":"Degraded"}}}`)
	c.patch(t, flux, `{"metadata":{"annotations":{"reconcile.fluxcd.io/requestedAt":"now"}}}`)
	c.await(t, flux, "{.status.lastHandledReconcileAt} {.status.observedGeneration} {.status.conditions[0].status}", "now 1 True")
	assert.Equal(t, "Degraded", c.read(t, argo, "{.status.health.status}"))
}

func (c cluster) metrics(t *testing.T) {
	const api = "/apis/metrics.k8s.io/v1beta1"
	c.install(t, workloads.MetricsServer{}, workloads.App{Namespace: "metered", Name: "busy"})
	c.w.SetNodeUsage("worker-2", "7", "1Gi")
	c.w.SetPodUsage("metered", "busy", "900m", "2Gi")
	c.await(t, api+"/nodes", "{.items[*].metadata.name} {.items[1].usage.cpu}", "worker-1 worker-2 worker-3 7")
	assert.Equal(t, "900m", c.read(t, api+"/namespaces/metered/pods", "{.items[*].containers[0].usage.cpu}"))
	assert.Equal(t, "1Gi", c.read(t, api+"/nodes/worker-2", "{.usage.memory}"))
}

func (c cluster) webhook(t *testing.T) {
	c.install(t, workloads.App{Name: "guarded"}, workloads.Kyverno{})
	create := func(label string) error {
		_, err := c.Client().CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{label: "true"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "probe"}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	planetest.Eventually(t, func(ct *assert.CollectT) {
		assert.ErrorContains(ct, create(workloads.DeniedLabel), "denied the request")
	})
	require.NoError(t, create("harmless"))

	restore := c.Fleet.AddRule(kubelet.Rule{Namespace: "kyverno", Fail: true})
	planetest.Eventually(t, func(ct *assert.CollectT) { assert.ErrorContains(ct, create("harmless"), "failed calling webhook") })
	victim := c.Pods(t, "default", "app=guarded", 1)[0].Name
	require.NoError(t, c.evict(t, "default", victim))
	c.await(t, "/api/v1/namespaces/default/pods/"+victim, "{.status.phase}", "Succeeded")

	restore()
	c.await(t, "/api/v1/namespaces/default/pods/"+victim, "", "absent")
}
