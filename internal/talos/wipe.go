package talos

import (
	"context"
	"errors"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

// The partitions that may hold etcd's data. ETCD is a folder of EPHEMERAL, or from Talos 1.14 on perhaps a partition.
const (
	EtcdPartition      = "ETCD"
	EphemeralPartition = constants.EphemeralPartitionLabel
)

// HasEtcdPartition reports whether a control plane keeps etcd's data apart from all else.
func (c *Client) HasEtcdPartition(ctx context.Context, node string) (has bool, err error) {
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		volume, err := safe.StateGetByID[*block.VolumeStatus](ctx, api.COSI, EtcdPartition)
		if state.IsNotFoundError(err) {
			return nil
		}
		has = err == nil && volume.TypedSpec().Type == block.VolumeTypePartition
		return err
	})
	return has, err
}

// Reset wipes some partitions and reboots, without leaving etcd or draining.
func (c *Client) Reset(ctx context.Context, node string, partitions []string) error {
	if len(partitions) == 0 {
		return errors.New("a reset that names no partition would wipe the whole disk")
	}
	request := &machineapi.ResetRequest{Reboot: true, Mode: machineapi.ResetRequest_SYSTEM_DISK}
	for _, label := range partitions {
		request.SystemPartitionsToWipe = append(request.SystemPartitionsToWipe, &machineapi.ResetPartitionSpec{Label: label, Wipe: true})
	}
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error { return api.ResetGeneric(ctx, request) })
}
