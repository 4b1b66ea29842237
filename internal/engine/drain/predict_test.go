package drain

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// onlyOne needs its only pod, so that just a catalog rule can let it pass.
func onlyOne(pod corev1.Pod, name string) cluster.Budget {
	var budget cluster.Budget
	budget.Namespace, budget.Name = pod.Namespace, name
	budget.Spec.MinAvailable, budget.Spec.Selector = new(intstr.FromInt(1)), &metav1.LabelSelector{MatchLabels: pod.Labels}
	return budget
}

func TestBudgetsThatReleaseByThemselves(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	replica := func(volume, node, failedAt string) map[string]any {
		return ct.Object(t, "{spec: {volumeName: "+volume+", nodeID: "+node+", healthyAt: then, failedAt: '"+failedAt+"'}}").Object
	}
	longhorn := func(policy string, replicas ...map[string]any) related {
		setting := ct.Object(t, "{metadata: {name: node-drain-policy}, value: '"+policy+"'}").Object
		return related{"longhorn.io/v1beta2/replicas": replicas, "longhorn.io/v1beta2/settings": {setting}}
	}
	manager := ct.Pod("longhorn/instance-manager-a", "a", ct.OwnedBy("InstanceManager"))
	primary := ct.Pod("db/pg-1", "a", ct.Instance, ct.Claiming, func(pod *corev1.Pod) { pod.Labels["role"] = "primary" })
	postgres := func(instances string) related {
		return related{"postgresql.cnpg.io/v1/clusters": {ct.Object(t, "{metadata: {namespace: db, name: pg}, spec: {instances: "+instances+"}}").Object}}
	}
	const noHeir = "warn: The primary behind budget db/pg-primary has no ready replica, so the drain will wait for one."
	type pods = []corev1.Pod

	for name, test := range map[string]struct {
		pods    pods
		budget  string
		related related
		want    string
	}{
		"Longhorn, no volumes":         {pods{manager}, "instance-manager-a", longhorn(""), ""},
		"Longhorn, a replica to spare": {pods{manager}, "instance-manager-a", longhorn("", replica("v", "a", ""), replica("v", "b", "")), ""},
		"Longhorn, told to let go":     {pods{manager}, "instance-manager-a", longhorn("always-allow", replica("v", "a", "")), ""},
		"Longhorn, only replicas": {
			pods{manager}, "instance-manager-a",
			longhorn("block-if-contains-last-replica", replica("v", "a", ""), replica("v", "''", ""), replica("w", "a", ""), replica("x", "b", "")),
			"block: It holds the only replica of Longhorn volume v and 1 more, so Longhorn will not release budget longhorn/instance-manager-a.",
		},
		"Longhorn, the other has failed": {
			pods{manager}, "instance-manager-a", longhorn("", replica("v", "a", ""), replica("v", "b", "now")),
			"warn: It holds the last healthy replica of Longhorn volume v, so the drain will wait until another is rebuilt.",
		},
		"Postgres, a replica":            {pods{primary, ct.Pod("db/pg-2", "b", ct.Instance)}, "pg-primary", postgres("2"), ""},
		"Postgres, a replica that moves": {pods{primary, ct.Pod("db/pg-2", "a", ct.Instance)}, "pg-primary", postgres("2"), ""},
		"Postgres, an unhealthy replica": {pods{primary, ct.Pod("db/pg-2", "b", ct.Instance, ct.Unready)}, "pg-primary", postgres("2"), noHeir},
		"Postgres, a replica on its way": {pods{primary}, "pg-primary", postgres("2"), noHeir},
		"Postgres, alone":                {pods{primary}, "pg-primary", postgres("1"), "block: db/pg-1 is the only instance behind budget db/pg-primary."},
		"Postgres, both tied here": {
			pods{primary, ct.Pod("db/pg-2", "a", ct.Instance, ct.Pinned)}, "pg-primary", postgres("2"),
			"block: Every instance is tied to this node, so the primary behind budget db/pg-primary cannot switch over.",
		},
		"Rook's OSDs": {pods{ct.Pod("rook/osd-1", "a", ct.Pinned)}, "rook-ceph-osd", nil, ""},
		"Rook, while Ceph recovers": {
			pods{ct.Pod("rook/osd-1", "a", ct.Pinned)}, "rook-ceph-osd-host-a", nil,
			"warn: Rook holds budget rook/rook-ceph-osd-host-a while Ceph recovers, so the drain will wait.",
		},
		"only named like Postgres": {pods{ct.Pod("db/redis-1", "a")}, "redis-primary", nil, "block: db/redis-1 is the only instance behind budget db/redis-primary."},
	} {
		t.Run(name, func(t *testing.T) {
			v := &view{
				placement: cluster.NewPlacement(ct.Nodes("a", "b"), test.pods, []corev1.PersistentVolume{ct.LocalVolume("db/pg-1", "a")}),
				budgets:   []cluster.Budget{onlyOne(test.pods[0], test.budget)},
			}
			require.NoError(t, markManaged(v, cat.Gates.Budgets, func([]catalog.Resource) (related, error) { return test.related, nil }))
			var seen string
			for _, finding := range guard.Budgets(v.placement, v.budgets, nil, "a") {
				seen += string(finding.Level) + ": " + finding.Seen
			}
			assert.Equal(t, test.want, seen)
		})
	}
}

func TestPodsThatPostgresKeeps(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	rule := cat.Gates.Addons["cloudnative-pg"].Resources["postgresql.cnpg.io/v1/clusters"]
	w := ct.Workloads(ct.Pod("db/pg-1", "a", ct.Instance), ct.Pod("db/pg-2", "b", ct.Instance, ct.Unready))
	for body, want := range map[string][]string{
		"spec: {instances: 2}, status: {currentPrimary: pg-1, targetPrimary: pg-1}":                   {"db/pg-1"},
		"spec: {instances: 2}, status: {currentPrimary: pg-1, targetPrimary: pg-2}":                   {"db/pg-1", "db/pg-2"},
		"spec: {instances: 1}, status: {currentPrimary: pg-1, targetPrimary: pg-1}":                   nil,
		"spec: {instances: 2, enablePDB: false}, status: {currentPrimary: pg-1, targetPrimary: pg-1}": nil,
	} {
		kept := map[string]string{}
		object := ct.Object(t, "{kind: Cluster, metadata: {namespace: db, name: pg}, "+body+"}")
		require.NoError(t, addKept(kept, rule, []unstructured.Unstructured{object}, w, "a"))
		assert.Equal(t, want, slices.Sorted(maps.Keys(kept)), body)
	}
}

func TestAnInterruptedHopsNodeCountsAsBack(t *testing.T) {
	pod := ct.Pod("shop/web-1", "a")
	nodes := ct.Nodes("a", "b")
	nodes[1].Spec = corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}}
	nodes[1].Status.Conditions = nil
	tied := func() bool {
		return cluster.NewPlacement([]corev1.Node{nodes[0], reopened(nodes[1])}, nil, nil).Tied(&pod)
	}

	assert.True(t, tied(), "the operator's cordon")
	nodes[1].Annotations = map[string]string{cordonMark: "true"}
	assert.False(t, tied())
}

func TestTheBudgetOfAVirtualMachine(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	judge := func(migratable string, options ...ct.Option) []guard.Finding {
		pod := ct.Pod("vms/virt-launcher-1", "a", append(options, ct.OwnedBy("VirtualMachineInstance"))...)
		pod.Labels["kubevirt.io/created-by"] = "1234"
		budget := onlyOne(pod, "kubevirt-disruption-budget-x7k2p")
		budget.OwnerReferences = []metav1.OwnerReference{{Kind: "VirtualMachineInstance", Name: "router", UID: "1234"}}
		instance := ct.Object(t, "{metadata: {namespace: vms, name: router}, status: {conditions: [{type: LiveMigratable, status: '"+migratable+"', reason: DisksNotLiveMigratable}]}}")
		v := &view{placement: cluster.NewPlacement(ct.Nodes("a", "b"), []corev1.Pod{pod}, nil), budgets: []cluster.Budget{budget}}
		require.NoError(t, markManaged(v, cat.Gates.Budgets, func([]catalog.Resource) (related, error) {
			return related{"kubevirt.io/v1/virtualmachineinstances": {instance.Object}}, nil
		}))
		return guard.Budgets(v.placement, v.budgets, nil, "a")
	}
	assert.Empty(t, judge("True"))
	for seen, findings := range map[string][]guard.Finding{
		"The VM vms/router cannot migrate (DisksNotLiveMigratable)": judge("False"),
		"No other node can take the VM vms/router":                  judge("True", ct.Pinned),
	} {
		require.Len(t, findings, 1)
		assert.Contains(t, findings[0].Seen, seen)
		assert.Equal(t, "Shut the VM down for the hop, or make it migratable.", findings[0].Next)
	}
}
