package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestDrainOutage(t *testing.T) {
	const spread = "\nTo keep a service up, give it a ready replica on another node."
	services := []corev1.Service{{ObjectMeta: metav1.ObjectMeta{Namespace: "db"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "pg"}}}}
	volumes := []corev1.PersistentVolume{ct.LocalVolume("db/pg-1", "a")}
	for name, test := range map[string]struct {
		pods []corev1.Pod
		want string
	}{
		"a replica elsewhere": {pods: []corev1.Pod{ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "b")}},
		"down already":        {pods: []corev1.Pod{ct.Pod("shop/web-1", "a", ct.Unready)}},
		"no services": {pods: []corev1.Pod{
			ct.Pod("shop/report-1", "a", ct.OwnedBy("Job")), ct.Pod("kube-system/agent-1", "a", ct.OwnedBy("DaemonSet")),
			ct.Pod("kube-system/api-1", "a", ct.Static), ct.Pod("longhorn/manager-1", "a", ct.OwnedBy("InstanceManager")),
		}},
		"the only ready replica": {
			pods: []corev1.Pod{ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "b", ct.Unready)},
			want: "Down for a moment, as each has one ready replica and it must move: shop/web." + spread,
		},
		"both replicas of a tunnel": {
			pods: []corev1.Pod{ct.Pod("edge/tunnel-1", "a"), ct.Pod("edge/tunnel-2", "a")},
			want: "All replicas are on this node, and will be moved one at a time: edge/tunnel." + spread,
		},
		"a database on a local volume": {
			pods: []corev1.Pod{ct.Pod("db/pg-1", "a", ct.Instance, ct.Claiming)},
			want: "Down until the node is back, as no other node can run them: db/pg.\nTied to the node by local volumes: db/pg-1." + spread +
				" Pods with local volumes start again once the node is uncordoned.",
		},
		"one instance of two on a local volume": {
			pods: []corev1.Pod{ct.Pod("db/pg-1", "a", ct.Instance, ct.Claiming), ct.Pod("db/pg-2", "b", ct.Instance, ct.Claiming)},
			want: "Tied to the node by local volumes: db/pg-1.\nPods with local volumes start again once the node is uncordoned.",
		},
		"an ownerless pod": {
			pods: []corev1.Pod{ct.Pod("default/debug-shell", "a", ct.Bare)},
			want: "Gone for good, as nothing owns them: default/debug-shell.\nSave the manifest of any such pod that you need.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var want []string
			if test.want != "" {
				want = []string{"warn [outage] a: " + test.want}
			}
			assert.Equal(t, want, workloadLines(guard.DrainOutage(cluster.NewPlacement(ct.Nodes("a", "b"), test.pods, volumes), services, "a")))
		})
	}
}

func TestUndrainedOutage(t *testing.T) {
	placement := cluster.NewPlacement(ct.Nodes("a"), []corev1.Pod{ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "a"), ct.Pod("shop/api-1", "a")}, nil)
	assert.Equal(t,
		[]string{"warn [outage] a: It is not drained, and has every ready replica of shop/api, shop/web.\nExpect them to be down until the node is back."},
		workloadLines(guard.UndrainedOutage(placement, nil, "a")))
}

func TestPodHeadroom(t *testing.T) {
	pods := []corev1.Pod{
		ct.Pod("shop/web-1", "a", ct.Requesting("500m", "3Gi")), ct.Pod("shop/api-1", "a", ct.Requesting("1", "4Gi")),
		ct.Pod("shop/cache-1", "a", ct.Requesting("1", "1Gi"), ct.Pinned), ct.Pod("shop/search-1", "b", ct.Requesting("1", "2Gi")),
	}
	short := []string{"warn [headroom] a: The other nodes have no room for shop/web-1 (requests: 500m CPU, 3.0 GiB of memory).\n" +
		"Make room, or expect them to stay Pending until the node is back. A budget over them may stall the drain."}
	for name, test := range map[string]struct {
		third func(*corev1.Node)
		want  []string
	}{
		"room on a third node": {func(*corev1.Node) {}, nil},
		"which is cordoned":    {func(n *corev1.Node) { n.Spec.Unschedulable = true }, short},
		"which is down":        {func(n *corev1.Node) { n.Status.Conditions = nil }, short},
		"which is tainted": {func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}, short},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := ct.Nodes("a", "b", "c")
			test.third(&nodes[2])
			assert.Equal(t, test.want, workloadLines(guard.PodHeadroom(cluster.NewPlacement(nodes, pods, nil), "a")))
		})
	}
}
