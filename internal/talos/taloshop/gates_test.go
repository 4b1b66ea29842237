package taloshop_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func (b bench) patchLonghorn(t *testing.T, resource, name, patch string, subresources ...string) {
	t.Helper()
	_, err := b.Plane.Dynamic().Resource(schema.GroupVersionResource{Group: "longhorn.io", Version: "v1beta2", Resource: resource}).
		Namespace("longhorn-system").Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	require.NoError(t, err)
}

func TestStateSetsThePace(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 3")
	hop := to("v1.13.11")
	b.Workloads.Rebuild.Set(0)
	require.NoError(t, b.Workloads.Install(t.Context(),
		workloads.Longhorn{}, workloads.Rook{}, workloads.ArgoCD{}, workloads.Flux{},
		workloads.LonghornVolume{Name: "files"}, workloads.App{Name: "files", Claim: "files", Node: "worker-2"},
		workloads.LonghornVolume{Name: "detached"},
		workloads.Postgres{Instances: 2, Nodes: []string{"worker-2", "worker-3"}, StorageClass: "longhorn"},
	))
	files := workloads.VolumeName("default", "files")
	workersFirst := withPolicy(func(p *policy.Policy) { p.Rollout.Order = policy.WorkersFirst })

	t.Run("the add-ons are found, and the worker with the most state is last", func(t *testing.T) {
		said, err := b.preview(t, hop, workersFirst)
		require.NoError(t, err)
		assert.Contains(t, said, "etcd, nodes, workloads, argo-cd, cloudnative-pg, flux, longhorn, rook")
		assert.Contains(t, said, "worker-1 (canary), worker-3, worker-2, cp-1")
		assert.NotContains(t, said, "unhealthy")
	})

	t.Run("a degraded volume blocks the hop", func(t *testing.T) {
		b.patchLonghorn(t, "volumes", files, `{"metadata":{"annotations":{"lab.hop/robustness":"degraded"}}}`)
		require.NoError(t, b.Workloads.Settle(t.Context()))
		said, err := b.preview(t, hop)
		require.ErrorContains(t, err, "[storage-unhealthy]")
		assert.Contains(t, said, "Volume longhorn-system/"+files+": It is degraded.")
		b.patchLonghorn(t, "volumes", files, `{"metadata":{"annotations":null}}`)
		require.NoError(t, b.Workloads.Settle(t.Context()))
	})

	t.Run("the next node waits for storage, and the reboot for the database", func(t *testing.T) {
		rebuild, promote := b.Workloads.Rebuild.Hold(), b.Workloads.Switchover.Hold()
		startPostgres := b.Fleet.AddRule(kubelet.Rule{Namespace: "db", Selector: "cnpg.io/cluster", OnlyNew: true, NeverReady: true})
		run := b.launch(t, hop, only("worker-1", "worker-2"))

		run.says(t, "is degraded")
		assert.Equal(t, []string{"worker-1"}, b.Journal.Nodes(journal.Cordon))
		assert.Empty(t, b.cordoned(t), "a replica is rebuilt only on a node that takes pods")
		rebuild()

		run.says(t, "db/pg-1 stays until Cluster db/pg has switched over")
		require.Eventually(t, func() bool { return b.pod(t, "db", "pg-1").Labels["cnpg.io/instanceRole"] != "primary" }, time.Minute, 20*time.Millisecond)
		assert.Never(t, func() bool { return len(b.evicted("db/")) > 0 }, time.Second, 20*time.Millisecond, "though no budget covers it now")
		promote()

		run.says(t, "Cluster db/pg has 1 of 2 instances ready")
		assert.Equal(t, []string{"worker-1"}, b.Journal.Nodes(journal.Reboot))
		startPostgres()
		require.NoError(t, run.end())
		assert.Equal(t, []string{"worker-1", "worker-2"}, b.Journal.Nodes(journal.Reboot))
	})

	t.Run("a replica that was last seen before the reboot does not count", func(t *testing.T) {
		require.NoError(t, b.Plane.Apply(t.Context(), []byte(`
apiVersion: longhorn.io/v1beta2
kind: Replica
metadata: {name: stale, namespace: longhorn-system}
spec: {nodeID: worker-3, volumeName: other, lastHealthyAt: "`+time.Now().UTC().Format(time.RFC3339)+`"}`)))
		b.patchLonghorn(t, "replicas", "stale", `{"status":{"currentState":"running"}}`, "status")

		run := b.launch(t, hop, only("worker-3"))
		run.says(t, "Replica longhorn-system/stale has not been seen healthy since worker-3 booted")
		b.patchLonghorn(t, "replicas", "stale", `{"status":{"currentState":"stopped"}}`, "status")
		require.NoError(t, run.end())
	})
}

func TestWorkloadsAndHooksCanStopAHop(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 3")
	hop := to("v1.13.11")
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.App{Name: "broken"}, workloads.App{Name: "web", Node: "worker-2"}))
	b.Fleet.AddRule(kubelet.Rule{Selector: "app=broken", Fail: true})
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		broken, err := b.Kube().AppsV1().Deployments("default").Get(t.Context(), "broken", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Zero(c, broken.Status.ReadyReplicas)
	}, time.Minute, 20*time.Millisecond)

	t.Run("a hook that fails after the drain", func(t *testing.T) {
		said, err := b.up(t, hop, only("worker-1"), withPolicy(func(p *policy.Policy) {
			p.Hooks = []policy.Hook{{At: policy.AfterDrain, Command: []string{"sh", "-c", "exit 1 # marker-secret"}}}
		}))
		require.ErrorContains(t, err, "hooks[0], at afterDrain of worker-1: sh: exit status 1")
		assert.NotContains(t, said+err.Error(), "marker-secret")
		assert.Contains(t, said, "[workload-unhealthy] Unhealthy now: Deployment default/broken has 0 of 1 pods ready.")
		assert.Empty(t, b.Journal.Entries(journal.Install, journal.Reboot))
		b.tidy(t)
	})

	t.Run("hooks that pass see each moment, and what was red before is not waited for", func(t *testing.T) {
		log := filepath.Join(t.TempDir(), "log")
		script := `echo $HOP_EVENT $HOP_NODE $(grep -c '"cordon"' "$2") $(grep -c '"boot"' "$2") >>"$1"; test -d "$HOP_BACKUP_DIR"`
		_, err := b.up(t, hop, only("worker-1"), withPolicy(func(p *policy.Policy) {
			for _, at := range []policy.Moment{policy.AfterHop, policy.AfterNode, policy.AfterDrain, policy.BeforeNode, policy.BeforeHop} {
				p.Hooks = append(p.Hooks, policy.Hook{At: at, Command: []string{"sh", "-c", script, "hook", log, b.JournalFile}})
			}
		}))
		require.NoError(t, err)
		lines, err := os.ReadFile(log)
		require.NoError(t, err)
		assert.Equal(t, []string{"beforeHop 0 0", "beforeNode worker-1 0 0", "afterDrain worker-1 1 0", "afterNode worker-1 1 1", "afterHop 1 1"},
			strings.Split(strings.TrimSpace(string(lines)), "\n"), "each with the cordons and boots so far")
	})

	t.Run("a workload that does not come back, also on the next run", func(t *testing.T) {
		heal := b.Fleet.AddRule(kubelet.Rule{Selector: "app=web", OnlyNew: true, NeverReady: true})
		defer heal()
		impatient := withPolicy(func(p *policy.Policy) { p.Rollout.Timeouts.Gate = 4 * time.Second })
		const shut = "the health gates still fail after 4s: Deployment default/web has 0 of 1 pods ready."
		_, err := b.up(t, hop, only("worker-2"), impatient)
		require.ErrorContains(t, err, shut)
		assert.Empty(t, b.Journal.Entries(journal.Rollback))
		b.tidy(t)

		_, err = b.up(t, hop, impatient)
		require.ErrorContains(t, err, shut)
		assert.Empty(t, b.Journal.Entries(journal.Cordon, journal.Reboot))
	})

	t.Run("a sealed Vault asks for a person", func(t *testing.T) {
		b.patchNode(t, "worker-1", `{"spec":{"unschedulable":true}}`)
		b.patchNode(t, "worker-2", `{"spec":{"unschedulable":true}}`)
		require.NoError(t, b.Kube().AppsV1().Deployments("default").Delete(t.Context(), "broken", metav1.DeleteOptions{}))
		require.NoError(t, b.Kube().CoreV1().Services("default").Delete(t.Context(), "broken", metav1.DeleteOptions{}))
		require.NoError(t, b.Workloads.Install(t.Context(), workloads.Vault{Replicas: 1}))
		b.patchNode(t, "worker-1", `{"spec":{"unschedulable":false}}`)

		run := b.launch(t, hop, only("worker-3"), withPolicy(func(p *policy.Policy) { p.Rollout.Drain = policy.DrainDelete }))
		run.says(t, "StatefulSet vault/vault has 0 of 1 members unsealed. Without auto-unseal, a restarted Vault pod stays sealed until a person")
		assert.Empty(t, b.Journal.Entries(journal.Evict))
		b.Workloads.Unseal()
		require.NoError(t, run.end())
	})
}
