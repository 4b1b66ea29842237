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
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
)

// cli is the path of the pulumi program.
type cli string

func findCLI() (cli, error) {
	path, err := exec.LookPath("pulumi")
	if err != nil {
		return "", fmt.Errorf("%w: pulumi is not on PATH", ErrNone)
	}
	return cli(path), nil
}

// command never interrupts Pulumi. Ctrl-C reaches it from the terminal, and a second signal would make it quit in the
// middle of a hop, with a node cordoned and the stack locked.
func (c cli) command(dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(string(c), slices.Concat([]string{"--non-interactive"}, args)...)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), []string{"PULUMI_SKIP_UPDATE_CHECK=true"}, env)
	return cmd
}

// output runs a short command. Its error is what Pulumi said.
func (c cli) output(ctx context.Context, dir string, stdin io.Reader, args ...string) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	cmd := c.command(dir, nil, args...)
	cmd.Stdin = stdin
	out, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && len(failure.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(failure.Stderr)), "error: "))
	}
	if err != nil {
		return "", fmt.Errorf("pulumi %s: %w", args[0], err)
	}
	return string(out), nil
}

// automation runs the Automation API's commands. The API's own runner kills Pulumi ten seconds after Ctrl-C,
// which is too soon for a hop to clean up.
type automation struct {
	auto.PulumiCommand
	cli cli
}

// Run waits for Pulumi to end by itself.
func (a automation) Run(ctx context.Context, dir string, stdin io.Reader, outs, errOuts []io.Writer, env []string, args ...string) (string, string, int, error) {
	if slices.Equal(args[:min(2, len(args))], []string{"stack", "select"}) {
		// Every command names its stack, and --stack must not change which one the operator has selected.
		return "", "", 0, nil
	}
	// What follows an update only collects its result, which must not turn a finished hop into a failed one.
	if ctx.Err() != nil && (args[0] == "preview" || args[0] == "up") {
		return "", "", -1, context.Cause(ctx)
	}
	var stdout, stderr strings.Builder
	var turn sync.Mutex
	cmd := a.cli.command(dir, env, args...)
	cmd.Stdin = stdin
	cmd.Stdout = inTurn{&turn, io.MultiWriter(append(outs, &stdout)...)}
	cmd.Stderr = inTurn{&turn, io.MultiWriter(append(errOuts, &stderr)...)}
	err := cmd.Run()
	return stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), err
}

// inTurn lets two streams share a writer.
type inTurn struct {
	turn *sync.Mutex
	to   io.Writer
}

func (w inTurn) Write(data []byte) (int, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	return w.to.Write(data)
}
