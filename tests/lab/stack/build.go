package stack

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// Build runs `make build` in a checkout.
func Build(ctx context.Context, root string) error { return build(ctx, root, "make", "build") }

// build runs a command that writes to bin/. Test processes run side by side, and take turns.
func build(ctx context.Context, root, program string, args ...string) error {
	lock, err := os.Open(filepath.Join(root, "Makefile"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	return tools.Run(cmd)
}
