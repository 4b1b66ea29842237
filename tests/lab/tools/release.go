package tools

import (
	"context"
	"fmt"
	"os/exec"
)

// LastRelease is the commit of 0.1.0.
const LastRelease = "79c7935"

// UnpackLastRelease writes its files into a folder. The error wraps ErrUnavailable in a checkout without that history.
func UnpackLastRelease(ctx context.Context, dir string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	if exec.CommandContext(ctx, "git", "-C", root, "cat-file", "-e", LastRelease+"^{commit}").Run() != nil {
		return fmt.Errorf("commit %s is %w", LastRelease, ErrUnavailable)
	}
	return Run(exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", `git -C "$0" archive "$1" | tar -x -C "$2"`, root, LastRelease, dir))
}
