package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

func TestAHopNamesTheLinesOfRenderedConfigs(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.9, kubernetes: v1.36.2, timings: {boot: 300ms}, workers: 1}")
	p := h.NewProject(t)
	render := func() {
		require.NoError(t, os.WriteFile(filepath.Join(p.Dir, "worker.yaml"), h.Node("worker-1").State().Config, 0o600))
	}
	const staleFiles = "The project's rendered configs name other images"

	t.Log("a project without rendered configs hears which lines they need")
	p.Set(t, "kubeVersion", "v1.36.4")
	result := p.Run(t, "hop", "up", "--yes").Succeeds("Rendered machine configs must now have these lines",
		"machine.kubelet.image: ghcr.io/siderolabs/kubelet:v1.36.4  # cp-1, worker-1", "cluster.apiServer.image: registry.k8s.io/kube-apiserver:v1.36.4  # cp-1\n")
	assert.NotContains(t, result.Output, staleFiles)

	t.Log("one that has them hears which are stale")
	render()
	p.SetYAML(t, "{machineConfigs: {worker: worker.yaml}, talosVersion: v1.13.11}")
	result = p.Run(t, "hop", "up", "--yes").Succeeds(staleFiles, "worker-1\n    stale machine.install.image: the file has ")
	assert.Contains(t, result.Output, "machine.install.image: "+h.Node("worker-1").State().InstallImage+"  # cp-1, worker-1")
	assert.Equal(t, 1, strings.Count(result.Output, "must now have these lines"))

	render()
	p.Run(t, "hop", "route", "--kubernetes", "1.36.5", "--run", "--yes").Succeeds(staleFiles,
		"stale machine.kubelet.image: the file has ghcr.io/siderolabs/kubelet:v1.36.4, and the node ghcr.io/siderolabs/kubelet:v1.36.5")
	drift := p.Run(t, "hop", "drift").Succeeds("warning: the rendered configs of 1 node name other images")
	assert.NotContains(t, drift.Output, "worker-1: in sync (")

	render()
	assert.NotContains(t, p.Run(t, "hop", "drift").Succeeds("worker-1: in sync (").Output, "warning: the rendered")
}
