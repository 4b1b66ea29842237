package talos

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

// etcdVolume is a folder of EPHEMERAL, or from Talos 1.14 on perhaps a partition.
const etcdVolume = "ETCD"

// ownFolders are those below /var that Talos fills again by itself.
var ownFolders = map[string][]string{
	"/var":     {"cache", "lib", "lock", "log", "mnt", "run", "system", "tmp"},
	"/var/lib": {"cni", "containerd", "etcd", "etcd.snapshot", "kubelet"},
	"/var/mnt": nil,
}

// Wipe is what a control plane loses with etcd's data.
type Wipe struct {
	Partitions []string
	// Folders are those on them that are not Talos's own, such as local volumes.
	Folders []string
}

// PlanWipe finds the least that a reset can wipe to empty etcd.
func (c *Client) PlanWipe(ctx context.Context, node string) (wipe Wipe, err error) {
	var mounts []string
	err = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		wipe.Partitions = []string{constants.EphemeralPartitionLabel}
		// One mount that cannot be read fails the call. Too many folders are then named, never too few.
		reply, _ := api.Mounts(ctx)
		for _, message := range reply.GetMessages() {
			for _, mount := range message.GetStats() {
				if strings.HasPrefix(mount.GetFilesystem(), "/dev/") {
					mounts = append(mounts, mount.GetMountedOn())
				}
			}
		}
		volume, err := safe.StateGetByID[*block.VolumeStatus](ctx, api.COSI, etcdVolume)
		if state.IsNotFoundError(err) {
			return nil
		} else if err == nil && volume.TypedSpec().Type == block.VolumeTypePartition {
			wipe.Partitions = append(wipe.Partitions, etcdVolume)
		}
		return err
	})
	for _, parent := range slices.Sorted(maps.Keys(ownFolders)) {
		names, listErr := c.entries(ctx, node, parent)
		if !missing(listErr) {
			err = cmp.Or(err, listErr)
		}
		for _, name := range names {
			if folder := path.Join(parent, name); !slices.Contains(ownFolders[parent], name) && !slices.Contains(mounts, folder) {
				wipe.Folders = append(wipe.Folders, folder)
			}
		}
	}
	return wipe, err
}

// entries names what is in a folder.
func (c *Client) entries(ctx context.Context, node, folder string) (names []string, err error) {
	paths, err := c.list(ctx, node, &machineapi.ListRequest{Root: folder})
	for _, found := range paths {
		if below, inside := strings.CutPrefix(found, folder+"/"); inside {
			name, _, _ := strings.Cut(below, "/")
			names = append(names, name)
		}
	}
	return slices.Compact(names), err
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
