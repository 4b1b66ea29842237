// Package hook runs the operator's own commands, on the machine that runs hop.
//
// Their arguments and output may hold secrets. Messages therefore name only the program, and what a failed hook
// printed goes to a private file.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// DefaultTimeout leaves room for a snapshot or a backup.
const DefaultTimeout = 30 * time.Minute

// Event is what a hook is told, in its environment.
type Event struct {
	At                                     policy.Moment
	Component                              cluster.Component
	From, To, Node, NodeAddress, BackupDir string
	// Result is how the run has ended, once it has.
	Result string
}

func (e Event) environment() []string {
	return []string{
		"HOP_EVENT=" + string(e.At), "HOP_COMPONENT=" + string(e.Component), "HOP_FROM=" + e.From, "HOP_TO=" + e.To,
		"HOP_NODE=" + e.Node, "HOP_NODE_ADDRESS=" + e.NodeAddress, "HOP_BACKUP_DIR=" + e.BackupDir, "HOP_RESULT=" + e.Result,
	}
}

// Validate names every hook that could not run.
func Validate(hooks []policy.Hook) error {
	var errs []error
	for i, hook := range hooks {
		if err := validate(hook); err != nil {
			errs = append(errs, fmt.Errorf("hooks[%d]: %w", i, err))
		}
	}
	return errors.Join(errs...)
}

func validate(hook policy.Hook) error {
	moments := []policy.Moment{policy.BeforeHop, policy.BeforeNode, policy.AfterDrain, policy.AfterNode, policy.AfterHop, policy.AfterFailure, policy.Finally}
	switch {
	case hook.At == "":
		return fmt.Errorf("at is missing: give one of %v", moments)
	case !slices.Contains(moments, hook.At):
		return spelling.Unknown("moment", string(hook.At), moments)
	case hook.Timeout < 0:
		return errors.New("timeout must be positive")
	}
	return Command{hook.Command, hook.Dir}.Validate()
}

// Run runs the hooks of the event's moment in order, and stops at the first that fails.
func Run(ctx context.Context, hooks []policy.Hook, event Event) error {
	for i, hook := range hooks {
		if hook.At != event.At {
			continue
		}
		if err := run(ctx, hook, event); err != nil {
			moment := string(event.At)
			if event.Node != "" {
				moment += " of " + event.Node
			}
			return fmt.Errorf("hooks[%d], at %s: %w", i, moment, err)
		}
	}
	return nil
}

func run(ctx context.Context, hook policy.Hook, event Event) error {
	output, err := os.CreateTemp("", "hop-hook-*.log")
	if err != nil {
		return fmt.Errorf("making a file for its output: %w", err)
	}
	err = Command{hook.Command, hook.Dir}.Run(ctx, cmp.Or(hook.Timeout, DefaultTimeout), event.environment(), output)
	written, statErr := output.Stat()
	output.Close()
	if err != nil && statErr == nil && written.Size() > 0 {
		return fmt.Errorf("%w; its output is in %s", err, output.Name())
	}
	os.Remove(output.Name())
	return err
}
