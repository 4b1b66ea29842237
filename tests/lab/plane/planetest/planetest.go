// Package planetest starts the Kubernetes half of the lab, without Talos, for tests that need no more.
package planetest

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/queue"
)

// Version is the Kubernetes version that the fronts and the kubelets report.
const Version = "v1.35.2"

// Cluster has control planes cp-1, cp-2, … and nodes worker-1, worker-2, …. Only the workers have kubelets.
type Cluster struct {
	*plane.Plane
	Fleet *kubelet.Fleet

	mu     sync.Mutex
	events []plane.Event
}

// Start starts a cluster that ends with the test. It skips the test under -short.
func Start(t testing.TB, controlPlanes, workers int) *Cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the lab")
	}
	queue.Wait(t)
	pki, err := plane.NewPKI()
	require.NoError(t, err)
	c := &Cluster{}
	config := plane.Config{Dir: t.TempDir(), PKI: pki, OnEvent: func(event plane.Event) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.events = append(c.events, event)
	}}
	for n := 1; n <= controlPlanes; n++ {
		config.ControlPlanes = append(config.ControlPlanes, plane.ControlPlane{
			Name: fmt.Sprint("cp-", n), Addr: netip.AddrFrom4([4]byte{127, 0, 0, byte(10 + n)}), Version: Version,
		})
	}
	c.Plane, err = plane.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	c.Fleet, err = kubelet.NewFleet(c.Plane, 0)
	require.NoError(t, err)

	for n := 1; n <= workers; n++ {
		c.Fleet.Add(fmt.Sprint("worker-", n)).Start(Worker(n, "first"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for n := 1; n <= workers; n++ {
		require.NoError(t, c.Fleet.Kubelet(fmt.Sprint("worker-", n)).WaitReady(ctx))
	}
	return c
}

// Worker describes worker n.
func Worker(n int, bootID string) kubelet.Node {
	return kubelet.Node{
		Addresses:      []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 1, byte(n)})},
		KubeletVersion: Version, TalosVersion: "v1.13.5", BootID: bootID,
	}
}

// Events returns the events so far.
func (c *Cluster) Events() []plane.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

// Config returns an administrator's settings for a front.
func (c *Cluster) Config(t testing.TB, url string) *rest.Config {
	t.Helper()
	kubeconfig, err := c.Kubeconfig(url)
	require.NoError(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	require.NoError(t, err)
	config.QPS = -1
	return config
}

// Pods waits until exactly n pods match a selector, all of them ready, and returns them in order of name.
func (c *Cluster) Pods(t *testing.T, namespace, selector string, n int) (pods []corev1.Pod) {
	t.Helper()
	Eventually(t, func(ct *assert.CollectT) {
		list, err := c.Client().CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
		require.NoError(ct, err)
		require.Equal(ct, n, len(list.Items), "pods that match %s", selector)
		for _, pod := range list.Items {
			assert.True(ct, kubelet.PodReady(&pod) && pod.DeletionTimestamp == nil, "%s is ready", pod.Name)
		}
		pods = list.Items
	})
	return pods
}

const patience = 2 * time.Minute

// Eventually waits for assertions to hold, for as long as a busy machine may need.
func Eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, 50*time.Millisecond)
}
