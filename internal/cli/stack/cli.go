package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// cli is the path of the pulumi program.
type cli string

func findCLI() (cli, error) {
	path, err := exec.LookPath("pulumi")
	if err != nil {
		return "", errors.New("there is no pulumi on PATH; install the Pulumi CLI first")
	}
	return cli(path), nil
}

// command ends Pulumi only if ctx has a deadline. Ctrl-C reaches it from the terminal, and a second signal would make it
// quit in the middle of a hop, with a node cordoned and the stack locked.
func (c cli) command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	if _, bounded := ctx.Deadline(); !bounded {
		ctx = context.WithoutCancel(ctx)
	}
	return c.commandUntil(ctx, dir, args...)
}

func (c cli) commandUntil(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(c), slices.Concat([]string{"--non-interactive"}, args)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PULUMI_SKIP_UPDATE_CHECK=true")
	return cmd
}

// output runs a short command. Its error is what Pulumi said, and comes with what it has printed.
func (c cli) output(ctx context.Context, dir string, stdin io.Reader, args ...string) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	cmd := c.command(ctx, dir, args...)
	cmd.Stdin = stdin
	out, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && len(failure.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(failure.Stderr)), "error: "))
	}
	if err != nil {
		return string(out), fmt.Errorf("pulumi %s: %w", args[0], err)
	}
	return string(out), nil
}
