package restore

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

func TestWhatANodeGoesBackTo(t *testing.T) {
	node := func(name, address, talos, machine string) cluster.Node {
		return cluster.Node{Name: name, Address: address, ControlPlane: !strings.Contains(machine, "worker"), Machine: cluster.Machine{
			OS: cluster.OS{Version: version.MustParse(talos)}, Config: []byte("machine: {" + machine + "}"),
		}}
	}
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
		assert.Equal(t, test.installer, found.installer, name)
	}

	bootstrapNode, err := backup.newTarget(backup.nodes[1])
	require.NoError(t, err)
	assert.Contains(t, string(bootstrapNode.wanted.Bytes()), "controlplane", "a node of type init would ignore the snapshot")
	assert.NotEmpty(t, bootstrapNode.changes)
}
