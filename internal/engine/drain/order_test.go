package drain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// clusterOf taints the control planes, as Talos does.
func clusterOf(names ...string) *cluster.Cluster {
	c := &cluster.Cluster{}
	for _, object := range ct.Nodes(names...) {
		node := cluster.Node{Name: object.Name, ControlPlane: strings.HasPrefix(object.Name, "cp"), Object: object}
		if node.ControlPlane {
			node.Object.Spec.Taints = []corev1.Taint{{Key: controlPlaneTaint, Effect: corev1.TaintEffectNoSchedule}}
		}
		c.Nodes = append(c.Nodes, node)
	}
	return c
}

func TestOrder(t *testing.T) {
	c := clusterOf("cp-1", "cp-2", "cp-3", "w-1", "w-2", "w-3", "w-4")
	c.Etcd.Members = []cluster.Member{{Node: "cp-1", Leader: true}}
	w := ct.Workloads(
		ct.Pod("db/pg-1", "w-1", ct.Claiming), ct.Pod("db/vault-1", "w-1", ct.Claiming), ct.Pod("db/pg-2", "w-2", ct.Claiming),
		ct.Pod("shop/web-1", "w-3"), ct.Pod("shop/web-2", "w-3"), ct.Pod("shop/web-3", "w-3"),
		ct.Pod("shop/web-4", "w-4"), ct.Pod("shop/job-1", "w-4", ct.Finished), ct.Pod("shop/job-2", "w-4", ct.Finished), ct.Pod("shop/job-3", "w-4", ct.Finished),
	)
	order := func(order policy.Order) string {
		return strings.Join(cluster.Names((&Drainer{Rollout: policy.Rollout{Order: order}}).Order(c, w, c.Nodes)), " ")
	}
	assert.Equal(t, "cp-2 cp-3 cp-1 w-4 w-3 w-2 w-1", order(policy.ControlPlanesFirst))
	assert.Equal(t, "w-4 w-3 w-2 w-1 cp-2 cp-3 cp-1", order(policy.WorkersFirst))

	c.Nodes[2].Unreachable, c.Nodes[3].Object.Status.Conditions = "no route", nil
	assert.Equal(t, "cp-3 cp-2 cp-1 w-1 w-4 w-3 w-2", order(policy.ControlPlanesFirst), "nodes that are down go first")
}

func TestMode(t *testing.T) {
	for name, test := range map[string]struct {
		nodes []string
		other func(*corev1.Node)
		asked policy.DrainMode
		want  policy.DrainMode
	}{
		"a single node":          {nodes: []string{"cp-1"}, want: policy.DrainNone},
		"a single node, told to": {nodes: []string{"cp-1"}, asked: policy.DrainEvict, want: policy.DrainEvict},
		"the only worker":        {nodes: []string{"w-1", "cp-1"}, want: policy.DrainNone},
		"its control plane":      {nodes: []string{"cp-1", "w-1"}, want: policy.DrainEvict},
		"combined nodes":         {nodes: []string{"cp-1", "cp-2"}, other: func(n *corev1.Node) { n.Spec.Taints = nil }, want: policy.DrainEvict},
		"the other is cordoned":  {nodes: []string{"w-1", "w-2"}, other: func(n *corev1.Node) { n.Spec.Unschedulable = true }, want: policy.DrainNone},
		"the other is in its own hop": {nodes: []string{"w-1", "w-2"}, other: func(n *corev1.Node) {
			n.Spec.Unschedulable, n.Annotations = true, map[string]string{cordonMark: "true"}
		}, want: policy.DrainEvict},
	} {
		t.Run(name, func(t *testing.T) {
			c := clusterOf(test.nodes...)
			if test.other != nil {
				test.other(&c.Nodes[1].Object)
			}
			d := &Drainer{Rollout: policy.Default().Rollout}
			if test.asked != "" {
				d.Rollout.Drain = test.asked
			}
			assert.Equal(t, test.want, d.Mode(c, c.Nodes[0]))
		})
	}
}
