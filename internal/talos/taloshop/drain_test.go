package taloshop_test

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/workloads"
	"github.com/hop-cluster/hop/tests/runnertest"
)

func withPolicy(edit func(*policy.Policy)) option {
	return func(r *runner.Request) { edit(&r.Policy) }
}

// underWay is a hop that runs beside its test.
type underWay struct {
	log   *runnertest.Log
	ctrlC func()
	ended chan struct{}
	err   error
}

func (b bench) launch(t *testing.T, hop taloshop.Hop, options ...option) *underWay {
	request, log := runnertest.Request(t, hop)
	for _, set := range options {
		set(&request)
	}
	b.Journal.Clear()
	ctx, cancel := context.WithCancel(t.Context())
	u := &underWay{log: log, ctrlC: cancel, ended: make(chan struct{})}
	go func() {
		defer close(u.ended)
		_, u.err = b.session.Apply(ctx, request)
	}()
	t.Cleanup(func() { <-u.ended })
	return u
}

// says waits until the hop has said something, and fails if it ends without.
func (u *underWay) says(t *testing.T, text string) {
	t.Helper()
	for !strings.Contains(u.log.String(), text) {
		select {
		case <-u.ended:
			require.Contains(t, u.log.String(), text, "the hop ended with: %v", u.err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (u *underWay) end() error {
	<-u.ended
	return u.err
}

// evicted lists the evicted pods whose names start with a prefix, in order.
func (b bench) evicted(prefix string) (pods []string) {
	for _, entry := range b.Journal.Entries(journal.Evict) {
		if strings.HasPrefix(entry.Pod, prefix) {
			pods = append(pods, entry.Pod)
		}
	}
	return pods
}

func (b bench) patchNode(t *testing.T, name, patch string) {
	t.Helper()
	_, err := b.Kube().CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(t, err)
}

func (b bench) pod(t *testing.T, namespace, name string) *corev1.Pod {
	t.Helper()
	pod, err := b.Kube().CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return pod
}

// Before 1.13 the node drains itself as well, and passes a budget by once its time is up.
func TestABudgetThatNeverReleases(t *testing.T) {
	b := start(t, "talos: v1.12.6\nkubernetes: v1.35.2\nworkers: 2")
	hop, first := to("v1.12.12"), only("worker-1")
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.Postgres{Instances: 1, Nodes: []string{"worker-1"}, StorageClass: "local-path"}))
	database := b.pod(t, "db", "pg-1").UID
	waived := withPolicy(func(p *policy.Policy) {
		p.Waivers = []policy.Waiver{{Guard: "drain-blocked", Component: "talos", Target: "v1.12.12", Reason: "to see what happens"}}
	})

	t.Run("it is named before any cordon", func(t *testing.T) {
		said, err := b.up(t, hop, first)
		require.ErrorContains(t, err, "[drain-blocked]")
		assert.Contains(t, said, "worker-1: db/pg-1 is the only instance behind budget db/pg-primary.")
		assert.Contains(t, said, "Tied to the node by local volumes: db/pg-1.")
		assert.Empty(t, b.Journal.Entries())
	})

	t.Run("a drain that times out stops the hop and uncordons", func(t *testing.T) {
		_, err := b.up(t, hop, first, waived, withPolicy(func(p *policy.Policy) { p.Rollout.Timeouts.Drain = 4 * time.Second }))
		require.ErrorContains(t, err, "worker-1 is not drained after 4s: db/pg-1 is held by budget db/pg-primary")
		assert.Equal(t, []string{"worker-1"}, b.Journal.Nodes(journal.Cordon))
		assert.Empty(t, b.Journal.Entries(journal.Install, journal.Reboot))
		assert.Equal(t, database, b.pod(t, "db", "pg-1").UID)
		b.tidy(t)
	})

	t.Run("so does Ctrl-C", func(t *testing.T) {
		run := b.launch(t, hop, first, waived)
		run.says(t, "db/pg-1 is held by budget db/pg-primary")
		run.ctrlC()
		require.ErrorContains(t, run.end(), "interrupted")
		b.tidy(t)
	})

	t.Run("deleteBehind stops the pod cleanly, also after a run that was killed in the drain", func(t *testing.T) {
		b.patchNode(t, "worker-1", `{"metadata":{"annotations":{"hop/cordoned":"true"}},"spec":{"unschedulable":true}}`)
		require.NoError(t, b.Kube().CoreV1().Pods("db").Delete(t.Context(), "pg-1", metav1.DeleteOptions{}))
		var deletes atomic.Int32
		defer b.Plane.Intercept(func(w plane.Write, next func() int) {
			if next(); w.Method == http.MethodDelete && strings.HasSuffix(w.Path, "/db/pods/pg-1") {
				deletes.Add(1)
			}
		})()

		_, err := b.up(t, hop, first, withPolicy(func(p *policy.Policy) { p.Rollout.DeleteBehind = []string{"db/pg-primary"} }))
		require.NoError(t, err)
		assert.EqualValues(t, 1, deletes.Load())
		assert.Empty(t, b.evicted("db/"))
		assert.Equal(t, []string{"worker-1"}, b.Journal.Nodes(journal.Reboot))
		assert.True(t, kubelet.PodReady(b.pod(t, "db", "pg-1")), "the hop waits for the database")
		b.tidy(t)
	})

	t.Run("with none, the node does not drain itself either", func(t *testing.T) {
		require.NoError(t, b.Workloads.Install(t.Context(), workloads.App{Name: "web", Node: "worker-2", MinAvailable: 1}))
		said, err := b.up(t, hop, only("worker-2"), withPolicy(func(p *policy.Policy) { p.Rollout.Drain = policy.DrainNone }))
		require.NoError(t, err)
		assert.Contains(t, said, "worker-2: It is not drained, and has every ready replica of")
		assert.Empty(t, b.Journal.Entries(journal.Cordon, journal.Evict))
		assert.Equal(t, "v1.12.12", b.versions()["worker-2"])
	})

	t.Run("an operator's cordon stays", func(t *testing.T) {
		b.patchNode(t, "cp-1", `{"spec":{"unschedulable":true}}`)
		_, err := b.up(t, hop, only("cp-1"))
		require.NoError(t, err)
		assert.Equal(t, []string{"cp-1"}, b.Journal.Nodes(journal.Reboot))
		assert.Equal(t, []string{"cp-1"}, b.cordoned(t))
	})
}

const oddPods = `
apiVersion: v1
kind: Pod
metadata: {name: scratch, namespace: default}
spec:
  nodeName: worker-1
  containers: [{name: main, image: example.com/scratch:1}]
  volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: clinger, namespace: kube-system}
spec:
  selector: {matchLabels: {app: clinger}}
  template:
    metadata: {labels: {app: clinger}}
    spec:
      nodeSelector: {kubernetes.io/hostname: worker-1}
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: example.com/clinger:1}]
`

func TestPodsLeaveInOrder(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 3\nmaxUnavailable: 2")
	hop := to("v1.13.11")
	require.NoError(t, b.Plane.Apply(t.Context(), []byte(oddPods)))
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.App{Name: "tunnel", Replicas: 2, Node: "worker-1"}, workloads.MetricsServer{}))
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.Kyverno{Node: "worker-1"}))
	tunnel, err := b.Workloads.Site("default", "tunnel")
	require.NoError(t, err)
	slow := func(selector string) (release func()) {
		return b.Fleet.AddRule(kubelet.Rule{Selector: selector, OnlyNew: true, NeverReady: true})
	}

	t.Run("a webhook's backend first, then replicas one at a time, though the API drops calls", func(t *testing.T) {
		var writes atomic.Int32
		defer b.Plane.Intercept(func(w plane.Write, next func() int) {
			if drains := strings.HasSuffix(w.Path, "/eviction") || strings.Contains(w.Path, "/nodes/"); !drains || writes.Add(1)%2 == 0 {
				next()
			}
		})()
		b.patchNode(t, "worker-3", `{"spec":{"unschedulable":true}}`)
		b.Workloads.SetNodeUsage("worker-2", "7", "8Gi")
		startKyverno, startTunnel := slow("app=kyverno-admission-controller"), slow("app=tunnel")

		run := b.launch(t, hop, only("worker-1"))
		run.says(t, "admission webhook kyverno/kyverno-svc has no ready endpoint on another node")
		assert.Equal(t, b.evicted("kyverno/"), b.evicted(""))
		startKyverno()
		run.says(t, "stays until another pod of Deployment default/tunnel is ready")
		startTunnel()
		require.NoError(t, run.end())

		assert.Len(t, b.evicted("default/tunnel"), 2)
		assert.Zero(t, tunnel.Failures())
		assert.Len(t, b.evicted("default/scratch"), 1, "a pod with an emptyDir")
		assert.Len(t, b.evicted("kube-system/clinger"), 1, "a pod that comes straight back")
		said := run.log.String()
		// The scheduler may have put both of CoreDNS's pods on this node too.
		moved := regexp.MustCompile(`will be moved one at a time: default/tunnel(, kube-system/coredns)?\.`)
		assert.Len(t, moved.FindAllString(said, -1), 2, "in the plan, and before the drain")
		assert.Contains(t, said, "Gone for good, as nothing owns them: default/scratch.")
		assert.Regexp(t, `piled up on worker-2 \(\d+ pods, using 88% of its CPU(?s:.*)kubectl -n default rollout restart deployment/tunnel `, said)
	})

	t.Run("two drains at once do not take both replicas", func(t *testing.T) {
		b.patchNode(t, "worker-3", `{"spec":{"unschedulable":false}}`)
		require.NoError(t, b.Plane.Apply(t.Context(), []byte(spreadSite)))
		require.NoError(t, b.Workloads.Settle(t.Context()))
		site, err := b.Workloads.Site("default", "site")
		require.NoError(t, err)
		startSite := slow("app=site")

		run := b.launch(t, hop, only("worker-2", "worker-3"), withPolicy(func(p *policy.Policy) { p.Rollout.MaxUnavailable = 2 }))
		run.says(t, "stays until another pod of Deployment default/site is ready")
		assert.Len(t, b.evicted("default/site"), 1)
		startSite()
		require.NoError(t, run.end())
		assert.Zero(t, site.Failures())
		assert.Equal(t, []string{"worker-2", "worker-3"}, slices.Sorted(slices.Values(b.Journal.Nodes(journal.Reboot))))
	})
}

// spreadSite starts with a replica on each of worker-2 and worker-3.
const spreadSite = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: site, namespace: default, labels: {lab.hop/stand-in: "true"}}
spec:
  replicas: 2
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      containers: [{name: main, image: example.com/site:1, ports: [{containerPort: 80, hostPort: 80}]}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [worker-1]}]}}
---
apiVersion: v1
kind: Service
metadata: {name: site, namespace: default, labels: {lab.hop/stand-in: "true"}}
spec: {selector: {app: site}, ports: [{name: http, port: 80}]}
`
