package talos

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// ownFolders are those on EPHEMERAL that Talos fills again by itself. What is written to /opt lies there too.
var ownFolders = map[string][]string{
	"/opt":     {"cni", "containerd"},
	"/var":     {"cache", "lib", "lock", "log", "mnt", "run", "system", "tmp"},
	"/var/lib": {"cni", "containerd", "etcd", "etcd.snapshot", "kubelet"},
	"/var/mnt": nil,
}

// Volumes finds the data on a node that is not Talos's own, without the Kubernetes API. Beside an error it gives what it found.
func (c *Client) Volumes(ctx context.Context, node string) (volumes []cluster.LocalVolume, err error) {
	mounts := c.diskMounts(ctx, node)
	for _, parent := range slices.Sorted(maps.Keys(ownFolders)) {
		names, listErr := c.entries(ctx, node, parent)
		if !missing(listErr) {
			err = cmp.Or(err, listErr)
		}
		for _, name := range names {
			folder := path.Join(parent, name)
			if slices.Contains(ownFolders[parent], name) || strings.HasPrefix(folder, EtcdAsidePrefix) {
				continue
			}
			found, listErr := c.volumesIn(ctx, node, folder)
			for _, volume := range found {
				volume.OwnDisk = slices.Contains(mounts, folder)
				volumes = append(volumes, volume)
			}
			if !slices.Contains(mounts, folder) {
				err = cmp.Or(err, listErr)
			}
		}
	}
	return volumes, err
}

// diskMounts may miss some, as one mount that cannot be read fails the call. Too much then counts as on EPHEMERAL, never too little.
func (c *Client) diskMounts(ctx context.Context, node string) (mounts []string) {
	_ = c.read(ctx, node, func(ctx context.Context, api *client.Client) error {
		reply, err := api.Mounts(ctx)
		for _, message := range reply.GetMessages() {
			for _, mount := range message.GetStats() {
				if strings.HasPrefix(mount.GetFilesystem(), "/dev/") {
					mounts = append(mounts, mount.GetMountedOn())
				}
			}
		}
		return err
	})
	return mounts
}

var (
	claimFolder = regexp.MustCompile(`^(.*?/pvc-[^/]+)`)
	// Longhorn names a replica's folder after its volume, with eight characters added.
	replicaFile = regexp.MustCompile(`^(.*/replicas/([^/]+)-[0-9a-z]{8})/`)
)

// volumesIn tells Longhorn's replicas and the folders of claims apart. Any other folder that is not empty is one volume.
func (c *Client) volumesIn(ctx context.Context, node, folder string) ([]cluster.LocalVolume, error) {
	files, err := c.walk(ctx, node, &machineapi.ListRequest{Root: folder, Recurse: true, RecursionDepth: 2})
	if slices.ContainsFunc(files, func(file *machineapi.FileInfo) bool { return file.GetName() == folder+"/longhorn-disk.cfg" }) {
		files, err = c.walk(ctx, node, &machineapi.ListRequest{Root: folder + "/replicas", Recurse: true, RecursionDepth: 2})
		if missing(err) {
			return nil, nil
		}
		return replicas(files), err
	}
	var volumes []cluster.LocalVolume
	for _, file := range files {
		if claim := claimFolder.FindString(file.GetName()); claim != "" {
			volumes = append(volumes, cluster.LocalVolume{Path: claim})
		}
	}
	if len(volumes) == 0 && slices.ContainsFunc(files, func(file *machineapi.FileInfo) bool { return file.GetName() != folder || !file.GetIsDir() }) {
		volumes = []cluster.LocalVolume{{Path: folder}}
	}
	return slices.Compact(volumes), err
}

func replicas(files []*machineapi.FileInfo) (volumes []cluster.LocalVolume) {
	for _, file := range files {
		match := replicaFile.FindStringSubmatch(file.GetName())
		if match == nil {
			continue
		}
		if len(volumes) == 0 || volumes[len(volumes)-1].Path != match[1] {
			volumes = append(volumes, cluster.LocalVolume{Path: match[1], ReplicaOf: match[2]})
		}
		if written, last := time.Unix(file.GetModified(), 0), &volumes[len(volumes)-1]; written.After(last.Written) {
			last.Written = written
		}
	}
	return volumes
}
