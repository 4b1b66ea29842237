package contract_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hop-cluster/hop/tests/lab/labtest"
)

func TestTheWaysBackOfAContainer(t *testing.T) {
	n := start(t, "talos: v1.13.9\nkubernetes: v1.34.3\n", "", "defaults: {platform: container}")
	n.awaitWell(t)
	inTurn(t,
		clause{"a tried config goes away unless it is confirmed", n.try},
		clause{"a firewall spares the connections that are open", n.firewall},
		clause{"etcd's data goes down a minor, and up again", n.downgrade},
		clause{"an empty member waits, and recovers from a snapshot", n.recovery},
	)
}

func (n node) tryFor(t *testing.T, raw []byte, timeout time.Duration) {
	_, err := n.api.ApplyConfiguration(n.to(t), &machine.ApplyConfigurationRequest{
		Data: raw, Mode: machine.ApplyConfigurationRequest_TRY, TryModeTimeout: durationpb.New(timeout),
	})
	require.NoError(t, err)
}

func (n node) try(t *testing.T) {
	const timeout = 3 * time.Second
	before, tried := n.config(t, config.ActiveID), n.patched(t, "machine: {nodeLabels: {tried: once}}")
	active := func(raw []byte) func() bool {
		return func() bool { return slices.Equal(raw, n.config(t, config.ActiveID)) }
	}
	n.tryFor(t, tried, timeout)
	assert.True(t, active(tried)())
	assert.True(t, slices.Equal(before, n.config(t, config.PersistentID)), "it is not saved")
	eventually(t, "it goes away", active(before))

	n.tryFor(t, tried, timeout)
	require.NoError(t, n.send(t, tried, machine.ApplyConfigurationRequest_NO_REBOOT, false))
	time.Sleep(timeout + time.Second)
	assert.True(t, active(tried)(), "it stays once it is confirmed")
}

func (n node) firewall(t *testing.T) {
	connects := func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := labtest.TalosClient(t, n.Lab).Version(ctx)
		return err == nil
	}
	undo := n.apply(t, "{apiVersion: v1alpha1, kind: NetworkDefaultActionConfig, ingress: block}")
	eventually(t, "no new connection gets through", func() bool { return !connects() })
	undo()
	eventually(t, "the open one has undone that", connects)
}

func (n node) storage(t *testing.T, want string) func() bool {
	return func() bool {
		reply, err := n.api.EtcdStatus(n.to(t))
		return err == nil && reply.GetMessages()[0].GetMemberStatus().GetStorageVersion() == want
	}
}

func (n node) downgrade(t *testing.T) {
	validate := func(version string) error {
		_, err := n.api.EtcdDowngradeValidate(n.to(t), &machine.EtcdDowngradeValidateRequest{Version: version})
		return err
	}
	assert.ErrorContains(t, validate("3.5.0"), "MAJOR.MINOR")
	assert.ErrorContains(t, validate("3.6"), "invalid downgrade target version")
	require.NoError(t, validate("3.5"))
	_, err := n.api.EtcdDowngradeEnable(n.to(t), &machine.EtcdDowngradeEnableRequest{Version: "3.5"})
	require.NoError(t, err)
	assert.Error(t, validate("3.5"), "it cannot be asked for twice")
	eventually(t, "the data goes down", n.storage(t, "3.5.0"))

	_, err = n.api.EtcdDowngradeCancel(n.to(t))
	require.NoError(t, err)
	eventually(t, "the data follows its member up", n.storage(t, "3.6.0"))
	_, err = n.api.EtcdDowngradeCancel(n.to(t))
	assert.NoError(t, err, "there is nothing to cancel, and it does not say so")
}

func (n node) recovery(t *testing.T) {
	if n.Real == nil && n.Talos == nil {
		t.Skip("needs the lab's own nodes")
	}
	fromSnapshot := &machine.BootstrapRequest{RecoverEtcd: true}
	assert.Equal(t, codes.AlreadyExists, client.StatusCode(n.api.Bootstrap(n.to(t), fromSnapshot)))
	assert.Equal(t, block.VolumeTypeDirectory, get[*block.VolumeStatus](t, n, "ETCD").TypedSpec().Type)
	stream, err := n.api.EtcdSnapshot(n.to(t), &machine.EtcdSnapshotRequest{})
	require.NoError(t, err)
	snapshot, err := io.ReadAll(stream)
	require.NoError(t, errors.Join(err, stream.Close()))
	uid := n.object(t).UID

	require.NoError(t, errors.Join(n.StopNode(n.Name), n.EraseEtcd(n.Name), n.StartNode(n.Name)))
	eventually(t, "etcd waits", func() bool {
		services, err := n.api.ServiceInfo(n.to(t), "etcd")
		return err == nil && len(services) == 1 && services[0].Service.GetState() == "Preparing"
	})
	assert.Equal(t, runtime.MachineStageBooting, get[*runtime.MachineStatus](t, n, runtime.MachineStatusID).TypedSpec().Stage)
	_, err = n.api.EtcdRecover(n.to(t), bytes.NewReader(snapshot))
	require.NoError(t, err)
	eventually(t, "it is bootstrapped", func() bool { return n.api.Bootstrap(n.to(t), fromSnapshot) == nil })
	n.awaitWell(t)
	assert.Equal(t, uid, n.object(t).UID)
}

// reset is a worker's here, which no restore may make.
func (n node) reset(t *testing.T) {
	wipe := func(label string) error {
		return n.api.ResetGeneric(n.to(t), &machine.ResetRequest{
			Reboot: true, Mode: machine.ResetRequest_SYSTEM_DISK, SystemPartitionsToWipe: []*machine.ResetPartitionSpec{{Label: label, Wipe: true}},
		})
	}
	assert.Error(t, wipe("ETCD"), "only a partition can be named")
	before, version := n.config(t, config.ActiveID), n.version(t)
	n.through(t, func() error { return wipe("EPHEMERAL") })
	assert.True(t, slices.Equal(before, n.config(t, config.ActiveID)), "it keeps its config")
	assert.Equal(t, version, n.version(t))
	n.Referee.Dismiss()
}
