//go:build unix

package stack

import (
	"os"
	"os/exec"
	"syscall"
)

// interruptOnce has a command get one SIGINT when its context ends, whether hop was signalled alone or with its process
// group. A second one would make Pulumi quit in the middle of a hop.
func interruptOnce(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
}
