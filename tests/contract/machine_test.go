package contract_test

import (
	"context"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
)

const (
	installer = "factory.talos.dev/metal-installer/" + image.Schematic + ":" + image.Talos
	kernelArg = "hop.example=kept"
)

func TestAWorkerWithGRUB(t *testing.T) {
	n := start(t, "talos: v1.13.8\nkubernetes: v1.34.3\nworkers: 1\n", "nodes: {worker-1: {vm: true}}", "timings: {boot: 200ms, install: 200ms}")
	n.apply(t, "machine: {install: {grubUseUKICmdline: false, extraKernelArgs: [%s]}}", kernelArg)
	inTurn(t,
		clause{"it says what it booted", n.booted},
		clause{"the lifecycle service installs, and drops kernel arguments", n.lifecycleUpgrade},
		clause{"a rollback boots the other entry", n.rollback},
		clause{"the legacy call reboots, and keeps kernel arguments", n.upgradeInOneCall},
		clause{"a reset wipes what it names, and reboots", n.reset},
	)
}

func (n node) booted(t *testing.T) {
	assert.False(t, get[*runtime.SecurityState](t, n, runtime.SecurityStateID).TypedSpec().BootedWithUKI)
	// An extension's ID depends on who built the image, so hop goes by its name.
	extensions, err := safe.StateListAll[*runtime.ExtensionStatus](n.to(t), n.api.COSI)
	require.NoError(t, err)
	require.Equal(t, 1, extensions.Len())
	schematic := extensions.Get(0).TypedSpec().Metadata
	assert.Equal(t, []string{"schematic", image.Schematic}, []string{schematic.Name, schematic.Version})
	assert.Contains(t, n.commandLine(t), "talos.platform=metal")
}

func (n node) commandLine(t *testing.T) string {
	line, err := n.read(t, "/proc/cmdline")
	require.NoError(t, err)
	return line
}

func (n node) version(t *testing.T) string {
	reply, err := n.api.Version(n.to(t))
	require.NoError(t, err)
	return reply.GetMessages()[0].GetVersion().GetTag()
}

// through has a call reboot the node, and waits until that is ready and has dropped its upgrade marker.
func (n node) through(t *testing.T, reboot func() error) {
	t.Helper()
	before := n.object(t).Status.NodeInfo.BootID
	require.NoError(t, reboot())
	eventually(t, "the node is back", func() bool {
		ctx, cancel := context.WithTimeout(n.to(t), 10*time.Second)
		defer cancel()
		if n.object(t).Status.NodeInfo.BootID == before {
			return false
		}
		status, err := safe.StateGetByID[*runtime.MachineStatus](ctx, n.api.COSI, runtime.MachineStatusID)
		_, noMarker := safe.StateGetByID[*runtime.MetaKey](ctx, n.api.COSI, runtime.MetaKeyTagToID(meta.Upgrade))
		return err == nil && status.TypedSpec().Stage == runtime.MachineStageRunning && status.TypedSpec().Status.Ready && noMarker != nil
	})
}

func (n node) lifecycleUpgrade(t *testing.T) {
	_, err := n.install(t, installer)
	assert.Equal(t, codes.Internal, client.StatusCode(err))
	assert.ErrorContains(t, err, "not found in containerd store", "it does not pull")

	pulled, err := n.pull(t, installer)
	require.NoError(t, err)
	code, err := n.install(t, pulled)
	require.NoError(t, err)
	require.Zero(t, code)
	assert.Equal(t, image.OlderTalos, n.version(t), "it does not reboot")

	n.through(t, func() error { return n.api.Reboot(n.to(t)) })
	assert.Equal(t, image.Talos, n.version(t))
	assert.NotContains(t, n.commandLine(t), kernelArg)
}

func (n node) rollback(t *testing.T) {
	n.through(t, func() error { return n.api.Rollback(n.to(t)) })
	assert.Equal(t, image.OlderTalos, n.version(t))
}

func (n node) upgradeInOneCall(t *testing.T) {
	n.through(t, func() error { return n.legacyUpgrade(t, installer) })
	assert.Equal(t, image.Talos, n.version(t))
	assert.Contains(t, n.commandLine(t), kernelArg)
}
