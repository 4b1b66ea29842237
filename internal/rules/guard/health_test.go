package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func TestUnhealthy(t *testing.T) {
	assert.Empty(t, guard.Unhealthy(nil))
	assert.Equal(t, []string{
		"block [node-unhealthy] cp-2: It is not Ready. It has an unhealthy etcd member (no leader).\nNodes and etcd must be healthy before a hop. Repair it first.",
		"block [storage-unhealthy] Volume longhorn-system/data: It is degraded.\nStorage must be healthy before a hop. Let it rebuild.",
		"block [check-failed] site: It fails: the status is 503, and should be 200.\nA check must pass before a hop, to say anything after it. Fix the check, or what it tests.",
		"warn [workload-unhealthy] Unhealthy now: Deployment shop/web has 0 of 2 pods ready; Application argocd/apps is Degraded.\n" +
			"The gates wait only for what was healthy when the hop began.",
	}, workloadLines(guard.Unhealthy([]cluster.Problem{
		{Area: cluster.AreaNodes, Subject: "cp-2", Seen: "is not Ready"},
		{Area: cluster.AreaWorkloads, Subject: "Deployment shop/web", Seen: "has 0 of 2 pods ready"},
		{Area: cluster.AreaWorkloads, Subject: "Deployment shop/web", Seen: "has 0 of 2 pods ready"},
		{Area: cluster.AreaNodes, Subject: "cp-2", Seen: "has an unhealthy etcd member (no leader)"},
		{Area: cluster.AreaEtcd, Subject: "etcd", Seen: "is not healthy"},
		{Area: cluster.AreaStorage, Subject: "Volume longhorn-system/data", Seen: "is degraded", Advice: "Let it rebuild."},
		{Area: cluster.AreaWorkloads, Subject: "Application argocd/apps", Seen: "is Degraded"},
		{Area: cluster.AreaChecks, Subject: "site", Seen: "fails: the status is 503, and should be 200"},
	})))
}
