// Package sandbox runs this program again in network, mount and process namespaces of its own.
//
// The network has no way out. When the program ends, however it ends, the kernel ends every process inside and drops
// the mounts and the network. Only cgroups and files outlast a namespace, and a janitor removes those.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// variable holds the sandbox's folder, for the processes inside.
const variable = "HOP_LAB_SANDBOX"

// Inside reports whether this process is in a sandbox.
func Inside() bool { return os.Getenv(variable) != "" }

// Cgroup is the name below which every cgroup of this sandbox has to be.
func Cgroup() string { return filepath.Base(os.Getenv(variable)) }

// Run runs this program with its arguments in a new sandbox, and returns its exit status. There it must call Furnish.
func Run() (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "hop-sandbox-")
	if err != nil {
		return 0, err
	}
	sweep, err := startJanitor(dir)
	if err != nil {
		return 0, errors.Join(err, os.Remove(dir))
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), variable+"="+dir, "TMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	status, err = tools.Execute(cmd)
	return status, errors.Join(err, sweep())
}

// Furnish gives a new sandbox its own /proc and /run, and loopback. It does nothing in any but the first process.
func Furnish() error {
	if !Inside() || os.Getpid() != 1 {
		return nil
	}
	for dir, kind := range map[string]string{"/proc": "proc", "/run": "tmpfs"} {
		if err := syscall.Mount(kind, dir, kind, syscall.MS_NOSUID|syscall.MS_NODEV, ""); err != nil {
			return fmt.Errorf("mounting the sandbox's %s: %w", dir, err)
		}
	}
	// A new network takes this setting from the host's.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("0"), 0); err != nil {
		return err
	}
	return tools.Run(exec.Command("ip", "link", "set", "lo", "up"))
}
