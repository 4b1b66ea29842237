package kubelet_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane/planetest"
)

type cluster struct{ *planetest.Cluster }

func TestKubelet(t *testing.T) {
	c := cluster{planetest.Start(t, 1, 1)}
	t.Run("a node is registered, and keeps edits by others", c.registration)
	t.Run("a deployment runs and backs a service", c.deployment)
	t.Run("jobs complete or fail", c.jobs)
	t.Run("rules hold pods back", c.rules)
	t.Run("exec and logs are scripted", c.execAndLogs)
	t.Run("static pods are mirrored and replaced", c.staticPods)
	t.Run("a node goes down with the API and returns", c.reboot)
}

func (c cluster) node(t *testing.T) *corev1.Node {
	node, err := c.Client().CoreV1().Nodes().Get(t.Context(), "worker-1", metav1.GetOptions{})
	require.NoError(t, err)
	return node
}

func (c cluster) runPod(t *testing.T, name, annotations string) {
	require.NoError(t, c.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}, annotations: {%[2]s}}
spec: {containers: [{name: main, image: example/%[1]s}]}`, name, annotations)))
}

// awaitPod waits for a pod's phase, readiness and reason for waiting.
func (c cluster) awaitPod(t *testing.T, name, want string) {
	t.Helper()
	planetest.Eventually(t, func(ct *assert.CollectT) {
		pod, err := c.Client().CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(ct, err)
		require.NotEmpty(ct, pod.Status.ContainerStatuses)
		got := fmt.Sprint(pod.Status.Phase, " ", kubelet.PodReady(pod))
		if waiting := pod.Status.ContainerStatuses[0].State.Waiting; waiting != nil {
			got += " " + waiting.Reason
		}
		assert.Equal(ct, want, got)
	})
}

func (c cluster) registration(t *testing.T) {
	k, spec := c.Fleet.Kubelet("worker-1"), planetest.Worker(1, "first")
	spec.Labels, spec.KubeletVersion = map[string]string{"zone": "a"}, "1.35.3"
	k.Start(spec)
	require.NoError(t, k.WaitReady(t.Context()))
	node := c.node(t)
	assert.Equal(t, "Talos (v1.13.5)", node.Status.NodeInfo.OSImage)
	assert.Equal(t, "v1.35.3", node.Status.NodeInfo.KubeletVersion)
	assert.Equal(t, "a", node.Labels["zone"])

	require.NoError(t, c.Apply(t.Context(), []byte("{apiVersion: v1, kind: Node, metadata: {name: worker-1, labels: {rack: b}}}")))
	k.Start(planetest.Worker(1, "first"))
	require.NoError(t, k.WaitReady(t.Context()))
	assert.NotContains(t, c.node(t).Labels, "zone")
	assert.Contains(t, c.node(t).Labels, "rack")
	planetest.Eventually(t, func(ct *assert.CollectT) {
		_, err := c.Client().CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), "worker-1", metav1.GetOptions{})
		assert.NoError(ct, err)
	})
}

func (c cluster) deployment(t *testing.T) {
	require.NoError(t, c.Apply(t.Context(), []byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers: [{name: prepare, image: example/prepare}]
      containers: [{name: main, image: example/web}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}`)))
	pods := c.Pods(t, "default", "app=web", 2)
	assert.NotEqual(t, pods[0].Status.PodIP, pods[1].Status.PodIP)
	assert.Equal(t, "127.0.1.1", pods[0].Status.HostIP)
	assert.NotNil(t, pods[0].Status.InitContainerStatuses[0].State.Terminated)
	planetest.Eventually(t, func(ct *assert.CollectT) {
		list, err := c.Client().DiscoveryV1().EndpointSlices("default").List(t.Context(), metav1.ListOptions{})
		require.NoError(ct, err)
		require.Len(ct, list.Items, 1)
		assert.Len(ct, list.Items[0].Endpoints, 2)
	})

	require.NoError(t, c.Client().AppsV1().Deployments("default").Delete(t.Context(), "web", metav1.DeleteOptions{}))
	c.Pods(t, "default", "app=web", 0)
}

func (c cluster) jobs(t *testing.T) {
	defer c.Fleet.AddRule(kubelet.Rule{Image: "example/bad", Fail: true})()
	for _, name := range []string{"good", "bad"} {
		require.NoError(t, c.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: batch/v1
kind: Job
metadata: {name: %[1]s}
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: example/%[1]s}]}}}`, name)))
	}
	planetest.Eventually(t, func(ct *assert.CollectT) {
		list, err := c.Client().BatchV1().Jobs("default").List(t.Context(), metav1.ListOptions{})
		require.NoError(ct, err)
		assert.EqualValues(ct, 1, list.Items[0].Status.Failed)
		assert.EqualValues(ct, 1, list.Items[1].Status.Succeeded)
	})
}

func (c cluster) rules(t *testing.T) {
	c.runPod(t, "old", "")
	c.awaitPod(t, "old", "Running true")

	removeStuck := c.Fleet.AddRule(kubelet.Rule{Selector: "app in (old,stuck)", OnlyNew: true, NeverReady: true})
	removeLate := c.Fleet.AddRule(kubelet.Rule{Image: "late", Delay: time.Hour})
	c.runPod(t, "stuck", "")
	c.runPod(t, "late", "")
	c.runPod(t, "crashing", kubelet.BehaviourAnnotation+": fail")
	c.awaitPod(t, "stuck", "Running false")
	c.awaitPod(t, "late", "Pending false ContainerCreating")
	c.awaitPod(t, "crashing", "Running false CrashLoopBackOff")
	c.awaitPod(t, "old", "Running true")

	removeStuck()
	removeLate()
	c.awaitPod(t, "stuck", "Running true")
	c.awaitPod(t, "late", "Running true")
}

func (c cluster) execAndLogs(t *testing.T) {
	c.runPod(t, "shell", kubelet.LogsAnnotation+": started, "+kubelet.ExecAnnotation+": '[{command: iptables, stdout: TPROXY}]'")
	c.awaitPod(t, "shell", "Running true")
	defer c.Fleet.OnExec(func(e kubelet.Exec) *kubelet.Answer {
		if e.Command[0] != "grep" {
			return nil
		}
		return &kubelet.Answer{Stderr: "nothing in " + e.Container, ExitCode: 3}
	})()

	logs, err := c.Client().CoreV1().Pods("default").GetLogs("shell", &corev1.PodLogOptions{}).DoRaw(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "started", string(logs))

	config := c.Config(t, c.URL("cp-1"))
	for command, want := range map[string]string{"iptables": "0 TPROXY", "grep": "3 nothing in main", "ls": "127 the lab runs no containers"} {
		url := c.Client().CoreV1().RESTClient().Post().Namespace("default").Resource("pods").Name("shell").SubResource("exec").
			VersionedParams(&corev1.PodExecOptions{Command: []string{command}, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
		url.Host = strings.TrimPrefix(config.Host, "https://")
		spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, url)
		require.NoError(t, err)
		websocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, url.String())
		require.NoError(t, err)
		for _, executor := range []remotecommand.Executor{spdy, websocket} {
			var stdout, stderr strings.Builder
			var exit exec.CodeExitError
			if err := executor.StreamWithContext(t.Context(), remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); err != nil {
				require.ErrorAs(t, err, &exit)
			}
			assert.Contains(t, fmt.Sprint(exit.Code, " ", stdout.String(), stderr.String()), want)
		}
	}
}

func (c cluster) staticPods(t *testing.T) {
	k := c.Fleet.Kubelet("worker-1")
	heard := make(chan string, 10)
	k.OnStaticPod(func(pod *corev1.Pod, ready bool) { heard <- fmt.Sprint(pod.Spec.Containers[0].Image, " ", ready) })
	for _, image := range []string{"server:1", "server:1", "server:2"} {
		k.SetStaticPods(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "server", Labels: map[string]string{"tier": "static"}, Annotations: map[string]string{"for": image}},
			Spec:       corev1.PodSpec{HostNetwork: true, Containers: []corev1.Container{{Name: "server", Image: image}}},
		})
		require.NoError(t, k.WaitReady(t.Context()))
	}
	assert.Equal(t, []string{"server:1 true", "server:1 false", "server:2 true"}, []string{<-heard, <-heard, <-heard})
	mirror := c.Pods(t, "kube-system", "tier=static", 1)[0]
	assert.Equal(t, "server-worker-1", mirror.Name)
	assert.Equal(t, "server:2", mirror.Annotations["for"])
	assert.Equal(t, "127.0.1.1", mirror.Status.HostIP)

	require.NoError(t, c.Client().CoreV1().Pods("kube-system").Delete(t.Context(), mirror.Name, metav1.DeleteOptions{}))
	assert.NotEqual(t, mirror.UID, c.Pods(t, "kube-system", "tier=static", 1)[0].UID)
	assert.Empty(t, heard, "deleting a mirror restarts nothing")

	k.SetStaticPods()
	c.Pods(t, "kube-system", "tier=static", 0)
}

func (c cluster) reboot(t *testing.T) {
	k, member, pods := c.Fleet.Kubelet("worker-1"), c.Member("cp-1"), c.Client().CoreV1().Pods("default")
	c.runPod(t, "stays", "")
	c.runPod(t, "goes", "")
	c.Pods(t, "default", "app in (stays,goes)", 2)

	k.Stop()
	c.awaitPod(t, "stays", "Running false")
	planetest.Eventually(t, func(ct *assert.CollectT) { assert.False(ct, kubelet.NodeReady(c.node(t))) })
	require.NoError(t, pods.Delete(t.Context(), "goes", metav1.DeleteOptions{}))
	c.awaitPod(t, "goes", "Running false")

	member.Stop()
	k.Start(planetest.Worker(1, "second"))
	require.NoError(t, member.Start())
	require.NoError(t, k.WaitReady(t.Context()))
	assert.Equal(t, "second", c.node(t).Status.NodeInfo.BootID)
	assert.EqualValues(t, 1, c.Pods(t, "default", "app=stays", 1)[0].Status.ContainerStatuses[0].RestartCount)
	planetest.Eventually(t, func(ct *assert.CollectT) {
		_, err := pods.Get(t.Context(), "goes", metav1.GetOptions{})
		assert.True(ct, apierrors.IsNotFound(err))
	})
}
