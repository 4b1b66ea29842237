package workloads_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func (c cluster) longhorn(t *testing.T) {
	const api, state = "/apis/longhorn.io/v1beta2/namespaces/longhorn-system/", "{.status.state} {.status.robustness} {.status.currentNodeID}"
	used, idle := api+"volumes/"+workloads.VolumeName("default", "used"), api+"volumes/"+workloads.VolumeName("default", "idle")
	budget := func(node string) string {
		return "/apis/policy/v1/namespaces/longhorn-system/poddisruptionbudgets/" + workloads.InstanceManager(node)
	}
	kept := func(node string) {
		t.Helper()
		c.await(t, api+"nodes/"+node, "{.status.conditions[1].reason}", "KubernetesNodeCordoned")
		c.settle(t)
		assert.True(t, apierrors.IsTooManyRequests(c.evict(t, "longhorn-system", workloads.InstanceManager(node))))
	}
	c.install(t, workloads.Longhorn{},
		workloads.LonghornVolume{Name: "used", Nodes: []string{"worker-1", "worker-2"}},
		workloads.LonghornVolume{Name: "idle", Nodes: []string{"worker-3"}},
		workloads.App{Name: "writer", Claim: "used", Node: "worker-1"})
	assert.Equal(t, "attached healthy worker-1", c.read(t, used, state))
	assert.Equal(t, "detached unknown ", c.read(t, idle, state))

	// Draining a node degrades a volume that is attached elsewhere, until it has been rebuilt.
	c.cordon(t, "worker-2", true)
	c.await(t, budget("worker-2"), "", "absent")
	require.NoError(t, c.evict(t, "longhorn-system", workloads.InstanceManager("worker-2")))
	c.await(t, used, state, "attached degraded worker-1")
	release := c.w.Rebuild.Hold()
	c.cordon(t, "worker-2", false)
	c.await(t, api+"replicas/pvc-default-used-r-00000002", "{.status.currentState} {.spec.healthyAt}{.spec.failedAt}", "running ")
	assert.Equal(t, "attached degraded worker-1", c.read(t, used, state))
	release()
	c.await(t, used, state, "attached healthy worker-1")

	// An attached volume keeps the budget until its pod has moved.
	c.cordon(t, "worker-1", true)
	kept("worker-1")
	require.NoError(t, c.evict(t, "default", c.Pods(t, "default", "app=writer", 1)[0].Name))
	c.await(t, budget("worker-1"), "", "absent")
	c.cordon(t, "worker-1", false)

	// A last replica keeps it for as long as the policy says.
	c.cordon(t, "worker-3", true)
	if pod := c.Pods(t, "default", "app=writer", 1)[0]; pod.Spec.NodeName == "worker-3" {
		c.await(t, "/api/v1/nodes/worker-3", "{.spec.taints[0].key}", "node.kubernetes.io/unschedulable")
		require.NoError(t, c.evict(t, "default", pod.Name))
	}
	kept("worker-3")
	c.patch(t, api+"settings/node-drain-policy", `{"value":"block-for-eviction-if-contains-last-replica"}`)
	c.await(t, budget("worker-3"), "", "absent")
	assert.NotEqual(t, "worker-3", c.read(t, api+"replicas/pvc-default-idle-r-00000001", "{.spec.nodeID}"))
	c.cordon(t, "worker-3", false)

	// A volume whose only replica is down is faulted, and comes back with it.
	lone := api + "volumes/" + workloads.VolumeName("default", "lone")
	c.install(t, workloads.LonghornVolume{Name: "lone", Nodes: []string{"worker-2"}}, workloads.App{Name: "remote", Claim: "lone", Node: "worker-3"})
	powerOn := c.powerOff(t, 2)
	c.await(t, lone, state, "detached faulted ")
	powerOn()
	c.await(t, lone, state, "attached healthy worker-3")
}

func (c cluster) postgres(t *testing.T) {
	const api = "/apis/postgresql.cnpg.io/v1/namespaces/db/clusters/"
	const state = "{.status.phase}: {.status.readyInstances} {.status.currentPrimary} {.status.targetPrimary}"
	c.install(t,
		workloads.Postgres{Name: "pair", Nodes: []string{"worker-1", "worker-2"}},
		workloads.Postgres{Name: "alone", Nodes: []string{"worker-1"}, StorageClass: "local-path"})
	assert.Equal(t, "Cluster in healthy state: 2 pair-1 pair-1", c.read(t, api+"pair", state))
	assert.True(t, apierrors.IsTooManyRequests(c.evict(t, "db", "pair-1")))

	release := c.w.Switchover.Hold()
	c.cordon(t, "worker-1", true)
	c.await(t, api+"pair", state, "Switchover in progress: 1 pair-1 pair-2")
	c.Pods(t, "db", "cnpg.io/cluster=pair,cnpg.io/instanceRole=primary", 0)
	release()
	c.await(t, api+"pair", state, "Cluster in healthy state: 2 pair-2 pair-2")
	require.NoError(t, c.evict(t, "db", "pair-1"))
	assert.NotEqual(t, "worker-1", c.Pods(t, "db", "cnpg.io/instanceName=pair-1", 1)[0].Spec.NodeName)
	assert.True(t, apierrors.IsTooManyRequests(c.evict(t, "db", "alone-1")))
	c.cordon(t, "worker-1", false)

	c.await(t, api+"pair", state, "Cluster in healthy state: 2 pair-2 pair-2")
	restore := c.Fleet.AddRule(kubelet.Rule{Selector: "cnpg.io/instanceName=pair-2", Fail: true})
	c.await(t, api+"pair", state, "Waiting for the instances to become active: 1 pair-1 pair-1")
	restore()
}
