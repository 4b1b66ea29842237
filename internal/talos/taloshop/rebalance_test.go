package taloshop_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func (b bench) workerPods(t *testing.T) []corev1.Pod {
	t.Helper()
	pods, err := b.Kube().CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return !strings.HasPrefix(pod.Spec.NodeName, "worker-") || metav1.GetControllerOf(&pod).Kind == "DaemonSet"
	})
}

// idleMilliCPU is what a pod in the lab uses, unless a test says otherwise.
const idleMilliCPU = 10

// heaviest is how many times its share the busiest worker has. A pod weighs what its app does, or else as an idle one.
func (b bench) heaviest(t *testing.T, weights map[string]float64) float64 {
	t.Helper()
	on, total := map[string]float64{}, 0.0
	for _, pod := range b.workerPods(t) {
		weight := cmp.Or(weights[pod.Labels["app"]], idleMilliCPU)
		on[pod.Spec.NodeName] += weight
		total += weight
	}
	t.Log("load:", on)
	return slices.Max(slices.Collect(maps.Values(on))) * float64(b.Scenario.Workers) / total
}

// afterReboots matches the nth entry of an event since a hop has uncordoned the last of so many workers.
func afterReboots(workers int, event journal.Event, n int) journal.Match {
	return func(e journal.Entry) bool {
		if workers > 0 {
			if e.Event == journal.Uncordon && strings.HasPrefix(e.Node, "worker-") {
				workers--
			}
			return false
		}
		if e.Event == event {
			n--
		}
		return e.Event == event && n == 0
	}
}

// lastMoves lists the pods that were evicted after the journal's last reboot.
func (b bench) lastMoves() (pods []string) {
	for _, e := range b.Journal.Entries(journal.Evict, journal.Reboot) {
		if pods = append(pods, e.Pod); e.Event == journal.Reboot {
			pods = nil
		}
	}
	return pods
}

var rebalance = withPolicy(func(p *policy.Policy) { p.Rollout.Rebalance = true })

const fourWorkers = "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 4"

func TestAnUnevenLoadIsReported(t *testing.T) {
	b := start(t, fourWorkers)
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.App{Name: "web", Replicas: 32}))

	t.Run("by default it is only reported", func(t *testing.T) {
		said, err := b.up(t, to("v1.13.6"))
		require.NoError(t, err)
		assert.Regexp(t, `The load is uneven: (worker-\d has \d+ pods; ){3}worker-\d has 0 pods. rollout.rebalance: true`, said)
		assert.Empty(t, b.lastMoves())
		assert.Greater(t, b.heaviest(t, nil), 1.25)
	})

	t.Run("no pod is taken from a node that the rollout leaves out", func(t *testing.T) {
		drained := b.Journal.Nodes(journal.Reboot)[1:]
		said, err := b.up(t, to("v1.13.7"), rebalance, only(drained[0]))
		require.NoError(t, err)
		assert.Contains(t, said, "hop has moved all that it may")
		assert.Equal(t, drained[:1], b.Journal.Nodes(journal.Cordon))
		assert.Empty(t, b.lastMoves())
	})
}

func TestARebalanceIsStoppedAndGoesOn(t *testing.T) {
	b := start(t, fourWorkers)
	hop := to("v1.13.6")
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.App{Name: "web", Replicas: 44}))
	var displaced, moved []string
	note := func() {
		for _, pod := range b.workerPods(t) {
			displaced = append(displaced, pod.Namespace+"/"+pod.Name)
		}
	}

	_, err := b.upWith(t, afterReboots(4, journal.Cordon, 1), func(func()) {
		note()
		_, err := lock.AskPause(t.Context(), b.session.Kube)
		assert.NoError(t, err)
	}, hop, rebalance)
	require.ErrorContains(t, err, "is paused")
	b.tidy(t)
	moved = append(moved, b.lastMoves()...)
	require.Len(t, moved, 1, "a pause lets the move under way end")

	_, err = b.upWith(t, journal.On("", journal.Evict), func(ctrlC func()) { ctrlC() }, hop, rebalance)
	require.ErrorContains(t, err, "interrupted")
	b.tidy(t)
	moved = append(moved, b.lastMoves()...)

	said, err := b.up(t, hop, rebalance)
	require.NoError(t, err)
	b.tidy(t)
	assert.Subset(t, displaced, append(moved, b.lastMoves()...), "no pod moves twice")
	assert.LessOrEqual(t, b.heaviest(t, nil), 1.25)
	assert.NotContains(t, said, "hop has moved all that it may")
}

// pinned has two replicas, and each keeps files on its node.
const pinned = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: a-cache, namespace: default, labels: {lab.hop/stand-in: "true"}}
spec:
  replicas: 2
  selector: {matchLabels: {app: a-cache}}
  template:
    metadata: {labels: {app: a-cache}}
    spec:
      containers: [{name: main, image: example.com/cache:1}]
      volumes: [{name: files, hostPath: {path: /var/cache}}]
`

func TestTheLoadIsEvenedOutByUsage(t *testing.T) {
	b := start(t, fourWorkers)
	// The pods that must stay sort first, so they are the first that a rebalance looks at.
	require.NoError(t, b.Plane.Apply(t.Context(), []byte(pinned)))
	require.NoError(t, b.Workloads.Install(t.Context(),
		workloads.MetricsServer{}, workloads.App{Name: "a-sole"}, workloads.App{Name: "a-held", Replicas: 4, MinAvailable: 4},
		workloads.App{Name: "big", Replicas: 4, MinAvailable: 3}, workloads.App{Name: "web", Replicas: 28},
		workloads.Postgres{Instances: 2, Nodes: []string{"worker-1", "worker-2"}, StorageClass: "local-path", NoBudget: true},
	))
	weights := map[string]float64{"big": 900, "web": 200}
	for app, milli := range weights {
		b.Workloads.SetPodUsage("default", app, fmt.Sprint(milli, "m"), "1Mi")
	}
	said, err := b.up(t, to("v1.13.6"), rebalance, withPolicy(func(p *policy.Policy) { p.Rollout.DeleteBehind = []string{"default/*-held"} }))
	require.NoError(t, err)
	assert.Contains(t, said, "to even out the load")
	assert.NotContains(t, said, "hop has moved all that it may")
	for _, pod := range b.lastMoves() {
		assert.Regexp(t, `^(default/(big|web)|kube-system/coredns)-`, pod)
	}
	assert.LessOrEqual(t, b.heaviest(t, weights), 1.25)
	b.tidy(t)
}
