package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/hop-cluster/hop/tests/lab/rig/sandbox"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// Disk is the folder, in that of a container, whose content outlasts the container's restarts.
const Disk = "disk"

// capabilities leaves out those that reach the host's kernel, clock and hardware: SYS_BOOT, SYS_MODULE, SYS_TIME and
// SYS_RAWIO above all.
var capabilities = strings.Fields(`
	CAP_AUDIT_WRITE CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID CAP_IPC_LOCK CAP_IPC_OWNER CAP_KILL
	CAP_LEASE CAP_MKNOD CAP_NET_ADMIN CAP_NET_BIND_SERVICE CAP_NET_BROADCAST CAP_NET_RAW CAP_SETFCAP CAP_SETGID CAP_SETPCAP
	CAP_SETUID CAP_SYS_ADMIN CAP_SYS_CHROOT CAP_SYS_NICE CAP_SYS_PTRACE`)

// Container is the Hardware of a node that runs under runc.
type Container struct{ name, dir, runc string }

// System is what a container boots.
type System struct {
	Root specs.Root
	// Mounts come after those that every node has.
	Mounts []specs.Mount
	Init   string
	Env    []string
}

// NewContainer gives a node its network and its Disk in dir. Install must follow.
func (r *Rig) NewContainer(m scenario.Machine, dir string) (*Container, error) {
	c := &Container{name: m.Name, dir: dir, runc: r.store.Runc()}
	if err := IP("netns add %s\nlink add %[1]s master %s up type veth peer name eth0 netns %[1]s", m.Name, Bridge); err != nil {
		return nil, err
	}
	r.OnClose(func() error { return IP("link delete %s\nnetns delete %[1]s", m.Name) })
	if err := c.IP("link set lo up\nlink set eth0 up\naddress add %s/%d dev eth0\nroute add default via %s", m.Address, PrefixBits, Gateway); err != nil {
		return nil, err
	}

	// On the host's disk, a node would be as full as the host is.
	disk := filepath.Join(dir, Disk)
	if err := errors.Join(os.MkdirAll(disk, 0o755), syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=8g,mode=755")); err != nil {
		return nil, fmt.Errorf("making the disk of %s: %w", m.Name, err)
	}
	r.OnClose(func() error { return syscall.Unmount(disk, syscall.MNT_DETACH) })
	return c, nil
}

// IP runs lines of iproute2 commands in the node's network, which outlasts its restarts.
func (c *Container) IP(format string, args ...any) error {
	return runBatch(fmt.Sprintf(format, args...), "-netns", c.name)
}

// Bind mounts a path of the host.
func Bind(destination, source string) specs.Mount {
	return specs.Mount{Destination: destination, Type: "bind", Source: source, Options: []string{"rbind", "rprivate"}}
}

// Install says what the container boots.
func (c *Container) Install(system System) error {
	spec, err := json.Marshal(specs.Spec{
		Version:  specs.Version,
		Hostname: c.name,
		Root:     &system.Root,
		Mounts: append([]specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
			{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"newinstance", "ptmxmode=0666"}},
			{Destination: "/dev/shm", Type: "tmpfs", Source: "shm"},
			{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
			{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup"},
			{Destination: "/run", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
			{Destination: "/tmp", Type: "tmpfs", Source: "tmpfs"},
			Bind("/dev/kmsg", os.DevNull),
		}, system.Mounts...),
		Process: &specs.Process{
			Args:         []string{system.Init},
			Cwd:          "/",
			Env:          system.Env,
			Capabilities: &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
		},
		Linux: &specs.Linux{
			// A relative path keeps the node within the limits of whoever started the lab.
			CgroupsPath: filepath.Join(sandbox.Cgroup(), c.name),
			Resources:   &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}},
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.UTSNamespace}, {Type: specs.IPCNamespace},
				{Type: specs.CgroupNamespace}, {Type: specs.NetworkNamespace, Path: "/run/netns/" + c.name},
			},
			MaskedPaths:   []string{"/proc/kcore", "/proc/kmsg", "/proc/cmdline", "/proc/sysrq-trigger", "/sys/firmware"},
			ReadonlyPaths: []string{"/proc/sys", "/proc/irq", "/proc/bus"},
		},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.dir, "config.json"), spec, 0o644)
}

// Boot returns the process that runs the node until it reboots.
func (c *Container) Boot() *exec.Cmd { return exec.Command(c.runc, "run", "--bundle", c.dir, c.name) }

// Cut goes through runc, which then removes the node's cgroups. It fails if the node is not there yet, or no longer.
func (c *Container) Cut(*tools.Child) { _ = exec.Command(c.runc, "kill", c.name, "KILL").Run() }

// Command prepares a program to run in the node, as root.
func (c *Container) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.runc, append([]string{"exec", c.name, program}, args...)...)
	// runc passes the signal on and reaps the program. A killed runc leaves a zombie, which keeps the node from ending.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}
