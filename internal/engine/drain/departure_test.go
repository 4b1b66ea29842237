package drain

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// round is what a drain of node a sees, and what it should then do.
type round struct {
	pods           []corev1.Pod
	endpoints      []string
	kept           map[string]string
	going, waiting []string
}

func (r round) view(nodes []corev1.Node) *view {
	w := ct.Workloads(r.pods...)
	return &view{
		nodes: nodes, placement: cluster.NewPlacement(nodes, w.Pods, nil), wanted: w.Replicas(),
		webhooks: map[string][]string{"kyverno/svc": r.endpoints}, kept: r.kept,
	}
}

func evicts(*view, *corev1.Pod) bool { return false }

func names(pods []*corev1.Pod) (all []string) {
	for _, pod := range pods {
		all = append(all, cluster.PodName(pod))
	}
	return all
}

func TestDeparture(t *testing.T) {
	type pods = []corev1.Pod
	type list = []string
	web, kyverno := ct.Pod("shop/web-1", "a"), ct.Pod("kyverno/admit-1", "a")
	pinned := ct.Pod("kyverno/admit-1", "a", ct.Pinned)
	noEndpoint := list{"admission webhook kyverno/svc has no ready endpoint on another node"}
	spared := func(pod string) list { return list{pod + " stays until another pod of Deployment shop/web is ready"} }

	for name, rounds := range map[string][]round{
		"all but the node's own pods go at once": {
			{pods: pods{
				web, ct.Pod("shop/api-1", "a"), ct.Pod("shop/api-2", "b"), ct.Pod("shop/debug-1", "a", ct.Bare), ct.Pod("shop/job-1", "a", ct.Finished),
				ct.Pod("kube-system/cni-1", "a", ct.OwnedBy("DaemonSet")), ct.Pod("kube-system/api-1", "a", ct.Static),
			}, going: list{"shop/web-1", "shop/api-1", "shop/debug-1"}},
			{pods: pods{ct.Pod("shop/web-1", "a", ct.Stopping)}, waiting: list{"shop/web-1 is stopping"}},
			{},
		},
		"a pod that tolerates the cordon is not chased": {
			{pods: pods{web}, going: list{"shop/web-1"}},
			{pods: pods{ct.Pod("shop/web-2", "a")}},
		},
		"a webhook's backend moves first": {
			{pods: pods{web, kyverno}, endpoints: list{"kyverno/admit-1"}, going: list{"kyverno/admit-1"}},
			{pods: pods{web}, endpoints: list{"kyverno/admit-1"}, waiting: noEndpoint},
			{pods: pods{web, ct.Pod("kyverno/admit-2", "b")}, waiting: noEndpoint},
			{pods: pods{web, ct.Pod("kyverno/admit-2", "b")}, endpoints: list{"kyverno/admit-2"}, going: list{"shop/web-1"}},
		},
		"a backend with nowhere to go is last": {
			{pods: pods{web, pinned}, endpoints: list{"kyverno/admit-1"}, going: list{"shop/web-1"}},
			{pods: pods{ct.Pod("shop/web-1", "a", ct.Stopping), pinned}, endpoints: list{"kyverno/admit-1"}, waiting: list{"shop/web-1 is stopping"}},
			{pods: pods{pinned}, endpoints: list{"kyverno/admit-1"}, going: list{"kyverno/admit-1"}},
			{},
		},
		"a backend that finds no node after all is not waited for": {
			{pods: pods{web, kyverno}, endpoints: list{"kyverno/admit-1"}, going: list{"kyverno/admit-1"}},
			{pods: pods{web, ct.Pod("kyverno/admit-2", "", ct.Unschedulable)}, going: list{"shop/web-1"}},
		},
		"replicas on one node move one at a time": {
			{pods: pods{web, ct.Pod("shop/web-2", "a"), ct.Pod("shop/web-3", "a")}, going: list{"shop/web-1"}, waiting: append(spared("shop/web-2"), spared("shop/web-3")...)},
			{pods: pods{ct.Pod("shop/web-2", "a"), ct.Pod("shop/web-3", "a"), ct.Pod("shop/web-4", "b", ct.Unready)}, waiting: append(spared("shop/web-2"), spared("shop/web-3")...)},
			{pods: pods{ct.Pod("shop/web-2", "a"), ct.Pod("shop/web-3", "a"), ct.Pod("shop/web-4", "b")}, going: list{"shop/web-2"}, waiting: spared("shop/web-3")},
		},
		"unless the replacement finds no node": {
			{pods: pods{web, ct.Pod("shop/web-2", "a")}, going: list{"shop/web-1"}, waiting: spared("shop/web-2")},
			{pods: pods{ct.Pod("shop/web-2", "a"), ct.Pod("shop/web-3", "", ct.Unschedulable)}, going: list{"shop/web-2"}},
		},
		"a sibling that was unhealthy before is not waited for": {
			{pods: pods{web, ct.Pod("shop/web-2", "b", ct.Unready)}, going: list{"shop/web-1"}},
		},
		"a primary stays until it has switched over": {
			{pods: pods{ct.Pod("db/pg-1", "a", ct.Instance)}, kept: map[string]string{"db/pg-1": "Cluster db/pg"}, waiting: list{"db/pg-1 stays until Cluster db/pg has switched over"}},
			{pods: pods{ct.Pod("db/pg-1", "a", ct.Instance)}, going: list{"db/pg-1"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := ct.Nodes("a", "b")
			d := newDeparture(rounds[0].view(nodes), "a", evicts, map[cluster.Owner]int{})
			for i, r := range rounds {
				going, waiting := d.pick(r.view(nodes))
				assert.Equal(t, r.going, names(going), "round %d", i)
				assert.Equal(t, r.waiting, waiting, "round %d", i)
			}
		})
	}
}

func TestTwoDrainsDoNotTakeBothReplicas(t *testing.T) {
	nodes, readyBefore := ct.Nodes("a", "b", "c"), map[cluster.Owner]int{}
	before := round{pods: []corev1.Pod{ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "b")}}.view(nodes)
	going, _ := newDeparture(before, "a", evicts, readyBefore).pick(before)
	assert.Equal(t, []string{"shop/web-1"}, names(going))

	after := round{pods: []corev1.Pod{ct.Pod("shop/web-2", "b"), ct.Pod("shop/web-3", "c", ct.Unready)}}.view(nodes)
	going, waiting := newDeparture(after, "b", evicts, readyBefore).pick(after)
	assert.Empty(t, going)
	assert.Equal(t, []string{"shop/web-2 stays until another pod of Deployment shop/web is ready"}, waiting)
}

func TestTheSecondOfTwoDrainsWaitsForTheFirstsReplacementsAndNoLonger(t *testing.T) {
	nodes, readyBefore := ct.Nodes("a", "b", "c"), map[cluster.Owner]int{}
	onB := []corev1.Pod{ct.Pod("shop/web-3", "b"), ct.Pod("shop/web-4", "b")}
	with := func(pods ...corev1.Pod) *view { return round{pods: append(pods, onB...)}.view(nodes) }
	before := with(ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "a"))
	going, _ := newDeparture(before, "a", evicts, readyBefore).pick(before)
	assert.Len(t, going, 2)

	starting := with(ct.Pod("shop/web-5", "c", ct.Unready), ct.Pod("shop/web-6", "c", ct.Unready))
	second := newDeparture(starting, "b", evicts, readyBefore)
	going, _ = second.pick(starting)
	assert.Empty(t, going)
	going, _ = second.pick(with(ct.Pod("shop/web-5", "c"), ct.Pod("shop/web-6", "c", ct.Unready)))
	assert.Empty(t, going)
	going, _ = second.pick(with(ct.Pod("shop/web-5", "c"), ct.Pod("shop/web-6", "c")))
	assert.Equal(t, []string{"shop/web-3", "shop/web-4"}, names(going))
}

func TestDeadKubeletIsNotWaitedFor(t *testing.T) {
	nodes := ct.Nodes("a", "b")
	nodes[0].Status.Conditions = nil
	v := round{pods: []corev1.Pod{ct.Pod("shop/web-1", "a", ct.Stopping)}}.view(nodes)
	going, waiting := newDeparture(v, "a", evicts, map[cluster.Owner]int{}).pick(v)
	assert.Empty(t, going)
	assert.Empty(t, waiting)
}

func TestReplicasThatShareAVolumeLeaveTogether(t *testing.T) {
	sharing := func(pod *corev1.Pod) {
		ct.Claiming(pod)
		pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName = "data"
	}
	w := ct.Workloads(ct.Pod("shop/web-1", "a", sharing), ct.Pod("shop/web-2", "a", sharing))
	nodes := ct.Nodes("a", "b")
	on := func(mode corev1.PersistentVolumeAccessMode) *view {
		volume := corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{mode}, ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: "data"},
		}}
		return &view{nodes: nodes, placement: cluster.NewPlacement(nodes, w.Pods, []corev1.PersistentVolume{volume}), wanted: w.Replicas()}
	}
	leaving := func(v *view) []string {
		going, _ := newDeparture(v, "a", evicts, map[cluster.Owner]int{}).pick(v)
		return names(going)
	}
	assert.Equal(t, []string{"shop/web-1"}, leaving(on(corev1.ReadWriteMany)))

	v := on(corev1.ReadWriteOnce)
	assert.Equal(t, []string{"shop/web-1", "shop/web-2"}, leaving(v))
	assert.Contains(t, fmt.Sprint(guard.DrainOutage(v.placement, nil, "a")), "share a volume that only one node can mount: shop/web.")
	assert.Contains(t, fmt.Sprint(guard.Budgets(v.placement, []cluster.Budget{onlyOne(w.Pods[0], "web")}, nil, "a")), "[drain-blocked]",
		"a budget that keeps one of them")
}
