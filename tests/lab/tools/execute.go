package tools

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// exitNotFound is the shell's status for a command that cannot be run.
const exitNotFound = 127

// EndSignals are the signals that ask a program to end.
var EndSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}

// Execute runs a command as a shell would, and returns its exit status.
func Execute(cmd *exec.Cmd) (int, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// Pulumi takes a second interrupt as an order to abandon its clean-up, so each must arrive once. A terminal
	// sends it to the command itself. Elsewhere the command gets a process group of its own, and hears it from here.
	terminal := inForeground()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !terminal
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, EndSignals...)
	defer signal.Stop(signals)

	child, err := StartChild(cmd)
	if err != nil {
		return exitNotFound, fmt.Errorf("running the command: %w", err)
	}
	for {
		select {
		case received := <-signals:
			if !terminal {
				_ = syscall.Kill(-cmd.Process.Pid, received.(syscall.Signal))
			} else if received != syscall.SIGINT {
				_ = cmd.Process.Signal(received)
			}
		case <-child.Done():
			if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
				return 128 + int(wait.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
