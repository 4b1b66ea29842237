package realtalos

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/rig"
)

// volumes outlast a container node's restarts.
var volumes = []string{"/var", "/system/state", "/etc/cni", "/etc/kubernetes", "/usr/libexec/kubernetes", "/opt"}

// buildContainer prepares Talos in container mode.
func (c *Cluster) buildContainer(ctx context.Context, n *Node) (rig.Hardware, error) {
	root, err := c.store.ContainerRoot(ctx, n.Talos)
	if err != nil {
		return nil, err
	}
	container, err := c.NewContainer(n.Machine, n.dir)
	if err != nil {
		return nil, err
	}
	var errs []error
	mounts := []specs.Mount{{Destination: "/system", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}}}
	for _, volume := range volumes {
		errs = append(errs, os.MkdirAll(n.volume(volume), 0o755))
		mounts = append(mounts, rig.Bind(volume, n.volume(volume)))
	}
	for name, content := range map[string]string{"hostname": n.Name, "resolv.conf": "nameserver " + rig.Gateway + "\n"} {
		errs = append(errs, os.WriteFile(filepath.Join(n.dir, name), []byte(content), 0o644))
		mounts = append(mounts, rig.Bind("/etc/"+name, filepath.Join(n.dir, name)))
	}
	return container, errors.Join(append(errs, container.Install(rig.System{
		Root:   specs.Root{Path: root, Readonly: true},
		Mounts: mounts,
		Init:   image.ContainerInit,
		Env:    []string{"PATH=/usr/bin", "PLATFORM=container", "USERDATA=" + base64.StdEncoding.EncodeToString(n.config)},
	}))...)
}

func (n *Node) volume(path string) string { return filepath.Join(n.dir, rig.Disk, path) }

// EraseEtcd empties etcd's folder in a container's volume.
func (n *Node) EraseEtcd() error {
	if n.VM {
		return errors.New(n.Name + " is a machine, whose disk only Talos can wipe")
	}
	return os.RemoveAll(n.volume("/var/lib/etcd/member"))
}
