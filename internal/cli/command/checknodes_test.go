package command

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

func TestAPatchFindsItsNodes(t *testing.T) {
	const label = "machine:\n  nodeLabels: {a: b}\n"
	cases := map[string]struct{ text, want string }{
		"talos/main/controlplane/ayaka.yaml":      {label, "ayaka.lan"},
		"talos/main/nodes/big-1/disk.yaml":        {label, "big-1"},
		"talos/main/home-big-1.yaml":              {label, "big-1"},
		"talos/main/nodes/big-9.yaml":             {label, ""},
		"talos/main/patches/gpu-workers.yaml":     {label, "big-1"},
		"talos/main/patches/control-plane/a.yaml": {label, "ayaka.lan"},
		"talos/main/patches/etcd.yaml":            {"cluster:\n  etcd: {extraArgs: {a: b}}\n", "ayaka.lan"},
		"talos/main/patches/all.yaml":             {label, "ayaka.lan big-1"},
		"talos/main/patches/name.yaml":            {"machine:\n  network: {hostname: big-1}\n", "big-1"},
		"talos/common/patches/all.yaml":           {label, "ayaka.lan big-1"},
		"talos/test/patches/all.yaml":             {label, "talos/test"},
		"talos/test/controlplane/citlali.yaml":    {label, "talos/test"},
	}
	f := newFleet(&cluster.Cluster{Name: "home", Nodes: []cluster.Node{{Name: "ayaka.lan", ControlPlane: true}, {Name: "big-1"}}}, slices.Collect(maps.Keys(cases)))
	for name, c := range cases {
		file := gitops.MachineFile{Name: name, Text: []byte(c.text), InRepository: true}
		placed, err := f.place(placedFile{MachineFile: file})
		require.NoError(t, err, name)
		assert.Equal(t, c.want, cmp.Or(f.elsewhere(file), strings.Join(placed.nodes, " ")), name)
	}
	_, err := f.place(placedFile{MachineFile: gitops.MachineFile{Name: "a.yaml", For: []string{"big-2"}}})
	assert.ErrorContains(t, err, `unknown node "big-2"`)
}

func TestWhatAPatchNoLongerSetsIsTakenBack(t *testing.T) {
	const document = "apiVersion: v1alpha1\nkind: UserVolumeConfig\nname: data\nprovisioning: {minSize: 1GB}\n"
	for _, c := range []struct{ before, after, undo string }{
		{"machine: {env: {A: a, B: b}}", "machine: {env: {A: c}}", "machine: {env: {B: {$patch: delete}}}"},
		{"machine: {certSANs: [a, b]}", "machine: {certSANs: [a, c]}", "machine: {certSANs: {$patch: delete}}"},
		{"machine: {certSANs: [a]}", "machine: {certSANs: [a, b]}", ""},
		{"machine: {nodeLabels: {a: {$patch: delete}}}", "", ""},
		{document, "", "{apiVersion: v1alpha1, kind: UserVolumeConfig, name: data, $patch: delete}"},
	} {
		assert.YAMLEq(t, c.undo, string(comparePatches([]byte(c.before), []byte(c.after)).undo), c.before)
	}
	const operations = "[{op: add, path: /machine/env, value: {A: a}}]"
	assert.True(t, comparePatches([]byte(operations), nil).lostOperations)
	assert.False(t, comparePatches([]byte(operations), []byte(strings.Replace(operations, "A: a", "A: b", 1))).lostOperations)
}
