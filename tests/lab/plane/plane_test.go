package plane_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/plane/planetest"
)

type cluster struct{ *planetest.Cluster }

func TestPlane(t *testing.T) {
	c := cluster{planetest.Start(t, 3, 1)}
	t.Run("each front reports its own version", c.versions)
	t.Run("a front passes on who the client is", c.identity)
	t.Run("cordons and evictions are events, dry runs are not", c.events)
	t.Run("a write can be lost or held", c.interception)
	t.Run("a front stalls, stops and hands the shared address on", c.frontFaults)
	t.Run("the API server reaches pods through the lab alone", c.egress)
	t.Run("Apply names what it cannot apply", c.applyErrors)
	t.Run("the API follows etcd's quorum", c.quorum)
}

func (c cluster) through(t *testing.T, url string) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(c.Config(t, url))
}

func (c cluster) versions(t *testing.T) {
	c.Front("cp-2").SetVersion("v1.36.5")
	for name, want := range map[string]string{"cp-1": "v1.35.2 35", "cp-2": "v1.36.5 36"} {
		info, err := c.through(t, c.URL(name)).Discovery().ServerVersion()
		require.NoError(t, err)
		assert.Equal(t, want, info.GitVersion+" "+info.Minor)
	}
}

func (c cluster) identity(t *testing.T) {
	kubeconfig, err := c.KubeconfigFor(c.URL("cp-1"), "reader", "staff")
	require.NoError(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	require.NoError(t, err)
	client := kubernetes.NewForConfigOrDie(config)

	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, "reader", review.Status.UserInfo.Username)
	assert.Contains(t, review.Status.UserInfo.Groups, "staff")
	_, err = client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), "%v", err)

	_, err = kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(config)).Discovery().ServerVersion()
	assert.True(t, apierrors.IsUnauthorized(err), "%v", err)
}

func (c cluster) runPod(t *testing.T, name string) corev1.Pod {
	require.NoError(t, c.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec: {containers: [{name: main, image: example/app}]}`, name)))
	return c.Pods(t, "default", "app="+name, 1)[0]
}

func (c cluster) events(t *testing.T) {
	c.runPod(t, "evicted")
	core := c.through(t, c.URL("cp-3")).CoreV1()
	cordon := func(on bool, dryRun ...string) {
		patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
		_, err := core.Nodes().Patch(t.Context(), "worker-1", types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun})
		require.NoError(t, err)
	}
	evict := func(name string, dryRun ...string) error {
		return core.Pods("default").EvictV1(t.Context(), &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Name: name}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
		})
	}

	cordon(true, metav1.DryRunAll)
	require.NoError(t, evict("evicted", metav1.DryRunAll))
	require.Error(t, evict("absent"))
	assert.Empty(t, c.Events())

	cordon(true)
	cordon(true)
	require.NoError(t, evict("evicted"))
	cordon(false)
	assert.Equal(t, []plane.Event{
		{Kind: plane.Cordon, Node: "worker-1", User: "admin"},
		{Kind: plane.Evict, Node: "worker-1", Pod: "default/evicted", User: "admin"},
		{Kind: plane.Uncordon, Node: "worker-1", User: "admin"},
	}, c.Events())
}

func write(ctx context.Context, client kubernetes.Interface) (string, error) {
	made, err := client.CoreV1().ConfigMaps("default").Create(ctx,
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "written-"}}, metav1.CreateOptions{})
	return made.Name, err
}

func (c cluster) interception(t *testing.T) {
	client := c.through(t, c.URL("cp-2"))
	count := func() int {
		list, err := client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
		assert.NoError(t, err)
		return len(list.Items)
	}
	before := count()

	remove := c.Intercept(func(plane.Write, func() int) {})
	_, err := write(t.Context(), client)
	require.Error(t, err)
	assert.Equal(t, before, count())
	remove()

	var calls atomic.Int32
	defer c.Intercept(func(w plane.Write, next func() int) {
		calls.Add(1)
		assert.Equal(t, plane.Write{Front: "cp-2", User: "admin", UserAgent: rest.DefaultKubernetesUserAgent(), Method: "POST", Path: "/api/v1/namespaces/default/configmaps"}, w)
		assert.Equal(t, http.StatusCreated, next())
		assert.Equal(t, before+1, count())
	})()
	name, err := write(t.Context(), client)
	require.NoError(t, err)
	require.NoError(t, client.CoreV1().ConfigMaps("default").Delete(t.Context(), name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	assert.EqualValues(t, 1, calls.Load())
}

func (c cluster) frontFaults(t *testing.T) {
	front, own, shared := c.Front("cp-1"), c.through(t, c.URL("cp-1")), c.through(t, c.SharedURL())
	watch, err := shared.CoreV1().Secrets("default").Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)

	front.Stall()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = write(ctx, own)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	front.Resume()

	front.Stop()
	for range watch.ResultChan() {
		continue
	}
	_, err = write(t.Context(), c.through(t, c.URL("cp-1")))
	require.ErrorContains(t, err, "connection refused")
	info, err := shared.Discovery().ServerVersion()
	require.NoError(t, err)
	assert.Equal(t, "v1.36.5", info.GitVersion, "cp-2 holds the shared address")

	front.Start()
	// The client may first try the connection that it was still opening when the front stopped.
	planetest.Eventually(t, func(ct *assert.CollectT) {
		_, err := write(t.Context(), own)
		assert.NoError(ct, err)
	})
}

func (c cluster) egress(t *testing.T) {
	pod := c.runPod(t, "served")
	get := func() (string, error) {
		body, err := c.Client().CoreV1().Pods("default").ProxyGet("http", pod.Name, "8080", "/hello", nil).DoRaw(t.Context())
		return string(body), err
	}
	remove := c.Route(func(addr netip.AddrPort) http.Handler {
		if addr.String() != pod.Status.PodIP+":8080" {
			return nil
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
	})
	body, err := get()
	require.NoError(t, err)
	assert.Equal(t, "/hello", body)

	remove()
	body, err = get()
	require.Error(t, err)
	assert.Contains(t, body, "@hop-lab-", "the refusal comes from the lab's socket")
}

func (c cluster) applyErrors(t *testing.T) {
	for manifest, want := range map[string]string{
		"{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}": `applying Thing a: no matches for kind "Thing"`,
		"---\nkind: ConfigMap": "document 1 needs apiVersion, kind and metadata.name",
		"a: [":                 "document 1: ",
	} {
		assert.ErrorContains(t, c.Apply(t.Context(), []byte(manifest)), want)
	}
}

func (c cluster) quorum(t *testing.T) {
	client := c.through(t, c.URL("cp-3"))
	writable := func() {
		planetest.Eventually(t, func(ct *assert.CollectT) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err := write(ctx, client)
			assert.NoError(ct, err)
		})
	}
	first, second := c.Member("cp-1"), c.Member("cp-2")

	first.Stop()
	writable()
	_, err := first.Client().Status(t.Context(), first.Endpoint())
	require.Error(t, err)

	second.Kill()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err = write(ctx, client)
	require.Error(t, err)

	require.NoError(t, first.Start())
	require.NoError(t, first.WaitReady(t.Context()))
	writable()
	status, err := first.Client().Status(t.Context(), first.Endpoint())
	require.NoError(t, err)
	assert.Equal(t, first.ID(), status.Header.MemberId)
}
