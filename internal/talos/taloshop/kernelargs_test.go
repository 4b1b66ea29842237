package taloshop_test

import (
	"io"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
)

func TestKernelArgumentsAndContainers(t *testing.T) {
	const grub = `configPatches: ["machine: {install: {grubUseUKICmdline: false, extraKernelArgs: [intel_iommu=on, -console]}}"]`
	b := start(t, `
talos: v1.13.5
kubernetes: v1.35.2
workers: 4
nodes:
  worker-1: {`+grub+`}
  worker-2: {`+grub+`}
  worker-3: {`+grub+`, secureBoot: true}
  worker-4: {platform: container}`)
	hop := to("v1.13.11")

	t.Run("a container is refused before anything is drained", func(t *testing.T) {
		said, err := b.up(t, hop)
		require.ErrorContains(t, err, "[installer-mismatch]")
		require.Contains(t, said, "worker-4: It runs in a container")
		require.Empty(t, b.Journal.Entries())
	})

	t.Run("a GRUB node keeps its arguments", func(t *testing.T) {
		said, err := b.up(t, hop, only("worker-1", "worker-3"))
		require.NoError(t, err)
		line, err := labtest.TalosClient(t, b.Lab).Read(client.WithNode(t.Context(), b.Node("worker-1").Address()), "/proc/cmdline")
		require.NoError(t, err)
		defer line.Close()
		booted, err := io.ReadAll(line)
		require.NoError(t, err)
		require.Contains(t, string(booted), "intel_iommu=on")
		require.Contains(t, said, "machine.install.extraKernelArgs are kept on worker-1, and compared after the boot")
	})

	t.Run("a node that boots without them stops the hop", func(t *testing.T) {
		b.Node("worker-2").SetFile("/proc/cmdline", "talos.platform=metal")
		_, err := b.up(t, hop, only("cp-1", "worker-2"), func(r *runner.Request) { r.Policy.Rollout.Order = policy.WorkersFirst })
		require.ErrorContains(t, err, "worker-2 runs Talos v1.13.11, but booted without intel_iommu of machine.install.extraKernelArgs")
		require.Equal(t, "v1.13.5", b.versions()["cp-1"])
	})

	t.Run("any other that is gone is named, without its value", func(t *testing.T) {
		node := b.Node("cp-1")
		node.SetFile("/proc/cmdline", "talos.platform=metal ip=SECRET")
		said, err := b.upWith(t, journal.On("cp-1", journal.Reboot), func(func()) { node.SetFile("/proc/cmdline", "talos.platform=metal") }, hop, only("cp-1"))
		require.NoError(t, err)
		require.Contains(t, said, "warning: cp-1 booted without these kernel arguments, which it had before: ip.")
	})
}
