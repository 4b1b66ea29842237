package scenario_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/scenario"
)

const (
	versions = "talos: v1.13.5\nkubernetes: 1.36.2\n"
	kubeadm  = "engine: kubeadm\nkubernetes: 1.32.3\n"
)

func TestMachinesTakeTheirDefaults(t *testing.T) {
	s, err := scenario.Parse([]byte(versions + `
controlPlanes: 2
workers: 1
configPatches: [all]
defaults: {platform: aws, extensions: [fuse3]}
nodes:
  worker-1: {talos: v1.12.6, schematic: none, configPatches: [own], faults: [boot-fallback]}
timings: {pull: 2s}
`))
	require.NoError(t, err)
	assert.Equal(t, scenario.Timings{Pull: 2 * time.Second, Boot: time.Second, NodeDrain: 5 * time.Minute}, s.Timings)

	machines := s.Machines()
	require.Len(t, machines, 3)
	cp, worker := machines[1], machines[2]
	assert.Equal(t, []string{"cp-2", "127.0.0.12", "v1.13.5", "v1.36.2", "aws"}, []string{cp.Name, cp.Address.String(), cp.Talos, cp.Kubernetes, cp.Platform})
	assert.Equal(t, []string{"fuse3"}, cp.Extensions)
	assert.Equal(t, []string{"worker-1", "127.0.1.1", "v1.12.6"}, []string{worker.Name, worker.Address.String(), worker.Talos})
	assert.Empty(t, worker.Extensions)
	assert.Equal(t, []string{"all", "own"}, worker.ConfigPatches)
	assert.Equal(t, []scenario.Fault{scenario.BootFallback}, worker.Faults)
}

func TestMistakesAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		"":                                                         "talos: missing",
		"talos: v1.10.3\nkubernetes: v1.33.0":                      `talos: "v1.10.3" is not a full version from v1.11.0 to v1.14`,
		"talos: v1.13.5\nkubernetes: 1.30":                         `kubernetes: "1.30" is not a full version`,
		versions + "engine: qemu":                                  `engine: "qemu" is not simulated, real or kubeadm`,
		versions + "engine: kubeadm":                               "talos: only Talos nodes have this, and the engine is kubeadm",
		versions + "layout: kubespray":                             "layout: only kubeadm nodes have this, and the engine is simulated",
		kubeadm + "layout: kops":                                   `layout: "kops" is neither packages nor kubespray`,
		kubeadm + "configPatches: [x]":                             "configPatches: only Talos nodes have this",
		kubeadm + "defaults: {extensions: [fuse3]}":                "extensions: only simulated Talos nodes have this",
		versions + "nodes: {cp-1: {vm: true}}":                     "vm: only a real node can be a QEMU machine",
		versions + "engine: real\ndualStack: true":                 "dualStack: only simulated nodes have this",
		versions + "engine: real\ndefaults: {faults: [disk-full]}": "faults: only simulated nodes have this",
		versions + "worker: 2":                                     "line 3: field worker not found",
		versions + "controlPlanes: 0":                              "controlPlanes: 0 is not from 1 to 7",
		versions + "endpoint: cp-2":                                `endpoint: "cp-2" is not a control plane`,
		versions + "cilium: {}":                                    `cilium.version: "" is not a version`,
		versions + "timings: {boot: soon}":                         "line 3: cannot unmarshal !!str `soon`",
		versions + "nodes: {worker-1: {}}":                         "nodes.worker-1: no such node; the scenario has cp-1",
		versions + "nodes: {cp-1: {faults: [fallback]}}":           `nodes.cp-1.faults: no fault is called "fallback"; use one of boot-fallback,`,
		versions + "nodes: {cp-1: {files: {motd: hi}}}":            `nodes.cp-1.files: "motd" is not an absolute path`,
	} {
		_, err := scenario.Parse([]byte(source))
		assert.ErrorContains(t, err, want)
	}
}

func TestManifestsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	file, manifest := filepath.Join(dir, "scenario.yaml"), filepath.Join(dir, "app.yaml")
	require.NoError(t, os.WriteFile(file, []byte(versions+"manifests: [app.yaml]"), 0o600))
	_, err := scenario.Load(file)
	assert.ErrorContains(t, err, manifest)

	require.NoError(t, os.WriteFile(manifest, nil, 0o600))
	s, err := scenario.Load(file)
	require.NoError(t, err)
	assert.Equal(t, []string{manifest}, s.Manifests)
}
