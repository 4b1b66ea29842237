package hook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// stopGrace is how long a command has to clean up after it was asked to stop.
const stopGrace = 5 * time.Second

// Command is a program and its arguments. It runs without a shell.
type Command struct {
	Args []string
	// Dir is where it runs, and where the path of its program starts.
	Dir string
}

// Validate looks for the program, so that its absence does not first show in the middle of a hop.
func (c Command) Validate() error {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return errors.New("the command is empty: give a program and its arguments as a list")
	}
	_, err := exec.LookPath(c.program())
	if err == nil {
		return nil
	}
	if strings.ContainsAny(c.Args[0], " \t\n") {
		return errors.New("the command's first item is no program: there is no shell, so give each argument as an item of its own")
	}
	return fmt.Errorf("cannot run %s: %w", c.Args[0], errors.Unwrap(err))
}

func (c Command) program() string {
	if filepath.Base(c.Args[0]) == c.Args[0] {
		return c.Args[0]
	}
	return userfile.In(c.Dir, c.Args[0])
}

// Run waits for the command, and stops it and its children when time runs out. Output may be nil.
func (c Command) Run(ctx context.Context, timeout time.Duration, environment []string, output *os.File) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(bounded, c.program(), c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Environ(), environment...)
	if output != nil {
		cmd.Stdout, cmd.Stderr = output, output
	}
	cmd.WaitDelay = stopGrace
	killChildren := stopAsGroup(cmd)

	err := cmd.Run()
	if err == nil {
		return nil
	}
	if bounded.Err() == nil {
		return fmt.Errorf("%s: %w", c.Args[0], err)
	}
	killChildren()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s did not end within %s", c.Args[0], timeout)
}
