package tools

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
)

// Child is a process that the kernel kills when this one ends, however it ends.
type Child struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// StartChild starts cmd as a Child.
func StartChild(cmd *exec.Cmd) (*Child, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL

	child := &Child{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The signal comes when the starting thread ends, so that thread has to outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			child.err = cmd.Wait()
			close(child.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return child, nil
}

// Done is closed once the process has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Wait waits for the process to end, and returns what exec.Cmd.Wait returned.
func (c *Child) Wait() error {
	<-c.done
	return c.err
}

// Kill ends the process and waits for it.
func (c *Child) Kill() {
	_ = c.cmd.Process.Kill() // It fails only if the process has ended.
	<-c.done
}

// Run runs a command to its end. An error has what it printed.
func Run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
