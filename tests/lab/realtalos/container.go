package realtalos

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hop-cluster/hop/tests/lab/realtalos/image"
	"github.com/hop-cluster/hop/tests/lab/realtalos/sandbox"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// capabilities leaves out those that reach the host's kernel, clock and hardware: SYS_BOOT, SYS_MODULE, SYS_TIME and
// SYS_RAWIO above all.
var capabilities = strings.Fields(`
	CAP_AUDIT_WRITE CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID CAP_IPC_LOCK CAP_IPC_OWNER CAP_KILL
	CAP_LEASE CAP_MKNOD CAP_NET_ADMIN CAP_NET_BIND_SERVICE CAP_NET_BROADCAST CAP_NET_RAW CAP_SETFCAP CAP_SETGID CAP_SETPCAP
	CAP_SETUID CAP_SYS_ADMIN CAP_SYS_CHROOT CAP_SYS_NICE CAP_SYS_PTRACE`)

// volumes outlast a container node's restarts.
var volumes = []string{"/var", "/system/state", "/etc/cni", "/etc/kubernetes", "/usr/libexec/kubernetes", "/opt"}

// containerNode runs Talos in container mode, under runc.
type containerNode struct {
	*Node
	runc string
}

func (c *Cluster) buildContainer(ctx context.Context, n *Node) (hardware, error) {
	root, err := c.store.ContainerRoot(ctx, n.Talos)
	if err != nil {
		return nil, err
	}
	if err := ip("netns add %s\nlink add %[1]s master %s up type veth peer name eth0 netns %[1]s", n.Name, bridge); err != nil {
		return nil, err
	}
	c.onClose(func() error { return ip("link delete %s\nnetns delete %[1]s", n.Name) })
	for _, command := range []string{"link set lo up", "link set eth0 up", "address add " + n.prefix() + " dev eth0", "route add default via " + gateway} {
		if err := tools.Run(exec.Command("ip", append([]string{"-netns", n.Name}, strings.Fields(command)...)...)); err != nil {
			return nil, err
		}
	}

	// On the host's disk, a node would be as full as the host is.
	disk := n.volume("/")
	if err := errors.Join(os.MkdirAll(disk, 0o755), syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=8g")); err != nil {
		return nil, fmt.Errorf("making the disk of %s: %w", n.Name, err)
	}
	c.onClose(func() error { return syscall.Unmount(disk, syscall.MNT_DETACH) })

	node := containerNode{n, c.store.Runc()}
	spec, err := json.Marshal(node.spec(root))
	errs := []error{err}
	for _, volume := range volumes {
		errs = append(errs, os.MkdirAll(n.volume(volume), 0o755))
	}
	for name, content := range map[string]string{"config.json": string(spec), "hostname": n.Name, "resolv.conf": "nameserver " + gateway + "\n"} {
		errs = append(errs, os.WriteFile(filepath.Join(n.dir, name), []byte(content), 0o644))
	}
	return node, errors.Join(errs...)
}

func (n *Node) volume(path string) string { return filepath.Join(n.dir, "volumes", path) }

// EraseEtcd empties etcd's folder in a container's volume.
func (n *Node) EraseEtcd() error {
	if n.VM {
		return errors.New(n.Name + " is a machine, whose disk only Talos can wipe")
	}
	return os.RemoveAll(n.volume("/var/lib/etcd/member"))
}

func (n containerNode) spec(root string) specs.Spec {
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc"},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"newinstance", "ptmxmode=0666"}},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm"},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
		{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup"},
		{Destination: "/run", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
		{Destination: "/system", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
		{Destination: "/tmp", Type: "tmpfs", Source: "tmpfs"},
	}
	bind := func(destination, source string) {
		mounts = append(mounts, specs.Mount{Destination: destination, Type: "bind", Source: source, Options: []string{"rbind", "rprivate"}})
	}
	for _, volume := range volumes {
		bind(volume, n.volume(volume))
	}
	bind("/etc/hostname", filepath.Join(n.dir, "hostname"))
	bind("/etc/resolv.conf", filepath.Join(n.dir, "resolv.conf"))
	bind("/dev/kmsg", os.DevNull)

	return specs.Spec{
		Version:  specs.Version,
		Hostname: n.Name,
		Root:     &specs.Root{Path: root, Readonly: true},
		Mounts:   mounts,
		Process: &specs.Process{
			Args:         []string{image.ContainerInit},
			Cwd:          "/",
			Env:          []string{"PATH=/usr/bin", "PLATFORM=container", "USERDATA=" + base64.StdEncoding.EncodeToString(n.config)},
			Capabilities: &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
		},
		Linux: &specs.Linux{
			// A relative path keeps the node within the limits of whoever started the lab.
			CgroupsPath: filepath.Join(sandbox.Cgroup(), n.Name),
			Resources:   &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}},
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.UTSNamespace}, {Type: specs.IPCNamespace},
				{Type: specs.CgroupNamespace}, {Type: specs.NetworkNamespace, Path: "/run/netns/" + n.Name},
			},
			MaskedPaths:   []string{"/proc/kcore", "/proc/kmsg", "/proc/cmdline", "/proc/sysrq-trigger", "/sys/firmware"},
			ReadonlyPaths: []string{"/proc/sys", "/proc/irq", "/proc/bus"},
		},
	}
}

func (n containerNode) boot() *exec.Cmd {
	return exec.Command(n.runc, "run", "--bundle", n.dir, n.Name)
}

// cut goes through runc, which then removes the node's cgroups. It fails if the node is not there yet, or no longer.
func (n containerNode) cut(*tools.Child) { _ = exec.Command(n.runc, "kill", n.Name, "KILL").Run() }
