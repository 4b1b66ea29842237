package restore

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

func node(name, address, talos, machine string) cluster.Node {
	return cluster.Node{Name: name, Address: address, ControlPlane: !strings.Contains(machine, "worker"), Machine: cluster.Machine{
		OS: cluster.OS{Version: version.MustParse(talos)}, Config: []byte("machine: {" + machine + "}"),
	}}
}

func TestWhatANodeGoesBackTo(t *testing.T) {
	const (
		older = "type: controlplane, install: {disk: /dev/sda}, nodeLabels: {a: b}, kubelet: {image: 'a.example/kubelet:v1.35.9'}"
		newer = "type: controlplane, install: {disk: /dev/sda}, nodeLabels: {a: c}, kubelet: {image: 'a.example/kubelet:v1.36.5'}"
	)
	backup := Restore{nodes: []cluster.Node{
		node("cp-1", "192.0.2.1", "v1.13.11", older),
		node("cp-2", "192.0.2.2", "v1.13.11", strings.Replace(older, "controlplane", "init", 1)),
		node("worker-1", "192.0.2.9", "v1.13.11", "type: worker"),
	}}
	for name, test := range map[string]struct {
		node               cluster.Node
		changes, installer string
	}{
		"the same machine":                        {node("cp-1", "192.0.2.1", "v1.14.2", newer), "machine.kubelet.image machine.nodeLabels.a", "ghcr.io/siderolabs/installer:v1.13.11"},
		"another disk under its name":             {node("cp-1", "192.0.2.1", "v1.13.11", strings.Replace(newer, "sda", "sdb", 1)), "machine.kubelet.image", ""},
		"another address under its name":          {node("cp-1", "192.0.2.7", "v1.13.11", newer), "machine.kubelet.image", ""},
		"one that has joined since":               {node("cp-4", "192.0.2.4", "v1.14.2", newer), "machine.kubelet.image", "ghcr.io/siderolabs/installer:v1.13.11"},
		"a worker on a newer Talos keeps its pin": {node("worker-1", "192.0.2.9", "v1.14.2", "type: worker, kubelet: {image: 'a.example/kubelet:v1.35.9'}"), "", ""},
	} {
		found, err := backup.newTarget(test.node)
		require.NoError(t, err, name)
		assert.ElementsMatch(t, strings.Fields(test.changes), machineconfig.Paths(found.changes), name)
		if assert.Equal(t, test.installer != "", found.reinstalls(), name) && found.reinstalls() {
			assert.Equal(t, test.installer, found.installer, name)
		}
	}

	bootstrapNode, err := backup.newTarget(backup.nodes[1])
	require.NoError(t, err)
	assert.Contains(t, string(bootstrapNode.wanted.Bytes()), "controlplane", "a node of type init would ignore the snapshot")
	assert.NotEmpty(t, bootstrapNode.changes)
}

func TestNoKubeletStaysAheadOfTheBackup(t *testing.T) {
	ran := func(n cluster.Node) cluster.Node {
		n.Runs = map[cluster.Process]cluster.Running{cluster.Kubelet: {Version: version.MustParse("v1.35.9")}}
		return n
	}
	controlPlane, worker := ran(node("cp-1", "192.0.2.1", "v1.13.11", "type: controlplane")), ran(node("worker-1", "192.0.2.9", "v1.13.11", "type: worker"))
	off := worker
	off.Config = nil
	const pinned = "type: worker, kubelet: {image: 'a.example/kubelet:v1.36.5-slim'}"
	for name, test := range map[string]struct {
		backup      []cluster.Node
		now, wanted string
	}{
		"the backup left the version to Talos": {[]cluster.Node{controlPlane, worker}, pinned, "a.example/kubelet:v1.35.9-slim"},
		"and so does the node":                 {[]cluster.Node{controlPlane, worker}, "type: worker", "ghcr.io/siderolabs/kubelet:v1.35.9"},
		"the only worker was off":              {[]cluster.Node{controlPlane, off}, pinned, "a.example/kubelet:v1.35.9-slim"},
		"there was no worker":                  {[]cluster.Node{controlPlane}, pinned, "a.example/kubelet:v1.35.9-slim"},
	} {
		found, err := Restore{nodes: test.backup}.newTarget(node("worker-1", "192.0.2.9", "v1.14.2", test.now))
		require.NoError(t, err, name)
		assert.Equal(t, test.wanted, found.wanted.Image(cluster.Kubelet), name)
		assert.Empty(t, found.wanted.Image(cluster.APIServer), name)
	}
}

func TestThePlanNamesWhatCannotBeRestored(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	const controlPlane = "type: controlplane}\ncluster: {apiServer: {image: 'a.example/api:v1.35.9'}"
	container := node("cp-1", "192.0.2.1", "v1.13.11", controlPlane)
	container.Talos.Platform = "container"
	ahead := node("worker-1", "192.0.2.9", "v1.14.2", "type: worker, kubelet: {image: 'a.example/kubelet:v1.36.5'}")

	r := &rollout{Restore: Restore{nodes: []cluster.Node{node("cp-1", "192.0.2.1", "v1.14.2", controlPlane), ahead}}}
	first, err := r.newTarget(container)
	require.NoError(t, err)
	second, err := r.newTarget(ahead)
	require.NoError(t, err)
	r.controlPlanes, r.workers = []*target{first}, []*target{second}
	findings := r.evaluate(&session.Observation{
		Session: &session.Session{Catalog: cat},
		Cluster: &cluster.Cluster{Nodes: []cluster.Node{container, ahead}, Etcd: cluster.Etcd{Unreadable: "no leader"}},
	})
	require.Len(t, findings, 2)
	assert.Equal(t, guard.Refuse, findings[0].Level)
	assert.Equal(t, "It would run etcd 3.6, which cannot open the backup's data from etcd 3.7.", findings[0].Seen)
	assert.Equal(t, "Its kubelet will be at v1.36.5, and the API server on cp-1 at v1.35.9. Kubernetes does not support that.", findings[1].Seen)
}
