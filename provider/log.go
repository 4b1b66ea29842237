package provider

import (
	"context"
	"errors"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/engine/progress"
)

// log is a report.Log that speaks through Pulumi. It is the last place to catch a secret input that a hook, a check
// or a server has quoted.
type log struct {
	logger p.Logger
	// stack speaks in the stack's row of Pulumi's table. A resource's row begins with its diff, which leaves no room in 80 columns.
	stack p.Logger
	mask  secret.Mask
}

// newLog outlives Ctrl-C, after which a hop still has to say where it stopped.
func (c *connection) newLog(ctx context.Context, mask secret.Mask) log {
	return log{logger: p.GetLogger(context.WithoutCancel(ctx)), stack: c.stackLog, mask: mask}
}

func (l log) Info(text string) { l.logger.Info(l.mask.Text(text)) }

func (l log) Warn(text string) { l.logger.Warning(l.mask.Text(text)) }

func (l log) Status(text string) { l.stack.InfoStatus(l.mask.Text(text)) }

// event is for `hop up`. The runner has masked it.
func (l log) event(event progress.Event) { l.logger.InfoStatus(stack.EncodeEvent(event)) }

func (l log) masked(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(l.mask.Text(err.Error()))
}
