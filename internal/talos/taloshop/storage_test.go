package taloshop_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// storageAPI is the Service of an add-on's API, in front of the pods of an App, and one volume of its driver.
const storageAPI = `
apiVersion: v1
kind: Service
metadata: {name: %[1]s, namespace: default, labels: {%[2]s}}
spec: {selector: {app: api}, ports: [{port: %[3]d}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: %[4]s, volumeHandle: one}}`

func TestStorageThatKeepsItsStateOutsideKubernetes(t *testing.T) {
	b := start(t, "talos: v1.13.5\nkubernetes: v1.35.2\nworkers: 2")
	// Three pods put worker-2 last, wherever the scheduler has placed the two of CoreDNS.
	require.NoError(t, b.Workloads.Install(t.Context(), workloads.App{Name: "api", Replicas: 3, Node: "worker-2"}))
	var drbd, mayastor atomic.Value
	drbd.Store("UpToDate")
	mayastor.Store("Online")
	b.Workloads.Answer("/v1/view/resources", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"name": "pvc-1", "node_name": "worker-1", "layer_object": {"type": "DRBD"}, "volumes": [{"state": {"disk_state": %q}}]},
			{"name": "pvc-1", "node_name": "cp-1", "flags": ["DISKLESS", "TIE_BREAKER"], "volumes": [{"state": {"disk_state": "Diskless"}}]},
			{"name": "pvc-2", "node_name": "cp-1", "layer_object": {"type": "STORAGE"}, "volumes": [{"state": {"disk_state": "Created"}}]}]`, drbd.Load())
	})
	b.Workloads.Answer("/v0/volumes", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("starting_token") == "0" {
			fmt.Fprint(w, `{"entries": [{"spec": {"uuid": "first"}, "state": {"status": "Online"}}], "next_token": 1}`)
		} else {
			fmt.Fprintf(w, `{"entries": [{"spec": {"uuid": "second"}, "state": {"status": %q}}]}`, mayastor.Load())
		}
	})
	for _, addon := range [][]any{
		{"linstor", "app.kubernetes.io/component: linstor-controller", 3370, "linstor.csi.linbit.com"},
		{"mayastor", "app: api-rest, openebs.io/release: openebs", 8081, "io.openebs.csi-mayastor"},
		{"other", "", 80, "csi.storage.example"},
	} {
		require.NoError(t, b.Plane.Apply(t.Context(), fmt.Appendf(nil, storageAPI, addon...)))
	}
	require.NoError(t, b.Settle(t.Context()))
	hop := to("v1.13.11")

	t.Run("only a driver without a gate is named", func(t *testing.T) {
		said, err := b.preview(t, hop)
		require.NoError(t, err)
		assert.Contains(t, said, "etcd, nodes, workloads, linstor, mayastor")
		assert.Contains(t, said, "warn    [storage-unhealthy] csi.storage.example: No gate watches this CSI driver (volumes: 1)")
		assert.Equal(t, 1, strings.Count(said, "[storage-unhealthy]"))
	})

	t.Run("a volume that is not in sync blocks", func(t *testing.T) {
		drbd.Store("Inconsistent")
		mayastor.Store("Degraded")
		said, err := b.preview(t, hop)
		require.ErrorContains(t, err, "[storage-unhealthy]")
		assert.Contains(t, said, "LINSTOR resource pvc-1 on worker-1: It is Inconsistent.")
		assert.Contains(t, said, "Mayastor volume second: It is degraded.")
		drbd.Store("UpToDate")
		mayastor.Store("Online")
	})

	t.Run("the next node waits for the resync", func(t *testing.T) {
		reboot := b.Journal.Hold(journal.On("worker-1", journal.Reboot))
		run := b.launch(t, hop, only("worker-1", "worker-2"))
		_, err := reboot.Wait(t.Context())
		require.NoError(t, err)
		drbd.Store("SyncTarget(40%)")
		reboot.Release()
		run.says(t, "is SyncTarget")
		assert.Equal(t, []string{"worker-1"}, b.Journal.Nodes(journal.Cordon))
		drbd.Store("UpToDate")
		require.NoError(t, run.end())
	})
}
