package taloshop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

const cephCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: cephclusters.ceph.rook.io}
spec:
  group: ceph.rook.io
  scope: Namespaced
  names: {kind: CephCluster, plural: cephclusters}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

func TestAWaiverCoversOnlyTheProblemThatWasShown(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 3")
	hop := to("v1.13.11")
	require.NoError(t, b.Plane.Apply(t.Context(), []byte(cephCRD)))
	reports := func(health, details string) {
		assert.NoError(t, b.Plane.Apply(t.Context(), fmt.Appendf(nil, `{apiVersion: ceph.rook.io/v1, kind: CephCluster,
			metadata: {name: ceph, namespace: default}, status: {phase: Ready, ceph: {health: %s, details: {%s}}}}`, health, details)))
	}
	warns := func() { reports("HEALTH_WARN", "POOL_APP_NOT_ENABLED: {}") }
	fails := func() { reports("HEALTH_ERR", "POOL_APP_NOT_ENABLED: {}, PG_DAMAGED: {}") }
	waive := func(problems string) option {
		return withPolicy(func(p *policy.Policy) {
			p.Rollout.Order, p.Rollout.Timeouts.Gate = policy.WorkersFirst, 5*time.Second
			p.Waivers = []policy.Waiver{{Guard: "storage-unhealthy", Component: "talos", Target: "v1.13.11", Subject: "CephCluster default/ceph", Problems: problems, Reason: "known"}}
		})
	}

	warns()
	said, err := b.preview(t, hop)
	require.ErrorContains(t, err, "[storage-unhealthy]")
	assert.Contains(t, said, `subject: "CephCluster default/ceph", problems: "POOL_APP_NOT_ENABLED", reason: ""}`)

	t.Run("before the hop", func(t *testing.T) {
		fails()
		defer warns()
		said, err := b.preview(t, hop, waive("POOL_APP_NOT_ENABLED"))
		require.ErrorContains(t, err, "[storage-unhealthy]")
		assert.Contains(t, said, "Its waiver does not cover HEALTH_ERR, PG_DAMAGED.")
	})

	t.Run("during the hop, and when it resumes", func(t *testing.T) {
		defer warns()
		_, err := b.upWith(t, journal.On("", journal.Reboot), func(func()) { fails() }, hop, waive(""))
		require.ErrorContains(t, err, "CephCluster default/ceph reports HEALTH_ERR")
		assert.Len(t, b.Journal.Entries(journal.Reboot), 1)

		said, err := b.up(t, hop, waive(""))
		require.ErrorContains(t, err, "CephCluster default/ceph reports HEALTH_ERR")
		assert.Contains(t, said, "Its waiver is older than this problem")
		assert.Contains(t, said, `problems: "HEALTH_ERR, PG_DAMAGED, POOL_APP_NOT_ENABLED"`)
		assert.Empty(t, b.Journal.Entries(journal.Cordon, journal.Reboot))
	})

	t.Run("after an afterNode hook", func(t *testing.T) {
		running := filepath.Join(t.TempDir(), "running")
		run := b.launch(t, hop, waive("POOL_APP_NOT_ENABLED"), withPolicy(func(p *policy.Policy) {
			p.Hooks = []policy.Hook{{At: policy.AfterNode, Command: []string{"sh", "-c", `touch "$0"; while [ -e "$0" ]; do sleep .05; done`, running}}}
		}))
		require.Eventually(t, func() bool { _, err := os.Stat(running); return err == nil }, time.Minute, 20*time.Millisecond)
		fails()
		require.NoError(t, os.Remove(running))
		run.says(t, "reports HEALTH_ERR")
		require.ErrorContains(t, run.end(), "the health gates still fail")
		assert.Empty(t, b.Journal.Entries(journal.Cordon, journal.Reboot))
	})

	t.Run("the waiver that is printed then lets it go on", func(t *testing.T) {
		_, err := b.up(t, hop, waive("HEALTH_ERR, PG_DAMAGED, POOL_APP_NOT_ENABLED"), withPolicy(func(p *policy.Policy) { p.Rollout.Timeouts.Gate = time.Minute }))
		require.NoError(t, err)
		assert.Len(t, b.Journal.Entries(journal.Reboot), 3)
	})
}
