package fake

import (
	"context"
	"errors"
	"time"

	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/hops/reboothop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// Around is a command for `hop reboot --around`.
type Around string

// The commands.
const (
	DoesNothing Around = "true"
	Exits       Around = "false"
	// PowerCycles ends while the node is off.
	PowerCycles Around = "power-cycle"
)

// Reboots is the command line of `hop reboot`. Both fields may be empty.
type Reboots struct {
	Nodes  []string
	Around Around
}

func (m machines) Restart(ctx context.Context, of cluster.Node, mode policy.RebootMode) error {
	return m.Reboot(ctx, of.Address, mode)
}

func (m machines) NextBoot(ctx context.Context, of cluster.Node) ([]guard.Finding, error) {
	return ask(ctx, m.Run, of.Address, func(n *node) []guard.Finding {
		if n.fault != BreaksNextBoot || n.packages["libc6"] == 1 {
			return nil
		}
		return []guard.Finding{{Guard: guard.NextBoot, Level: guard.Block, Subject: n.name, Seen: "Its kubelet is not enabled.", Next: "Repair that first."}}
	})
}

// reboot is `hop reboot`, as a preview or as an update.
func (r *Run) reboot(step func(runner.Request) (runner.Outcome, error)) Result {
	var around []string
	if r.Reboots.Around != "" {
		around = []string{string(r.Reboots.Around)}
	}
	r.component = cluster.Reboots
	request := runner.Request{Policy: r.Stack.inputs(cluster.Reboots).policy, Requester: "hop reboot", Command: "hop reboot", Log: &r.Log}
	result := Result{Component: cluster.Reboots}
	c, err := r.session.Observe(r.ctx)
	if err == nil {
		request.Hop, err = reboothop.New(c, r.Reboots.Nodes, around, "")
	}
	if result.Err = err; err == nil {
		result.Outcome, result.Err = step(request)
	}
	return result
}

func (r *Run) runAround(ctx context.Context, command Around, name string) error {
	err := r.act(ctx, func(e *Event) (func() error, error) {
		e.Kind, e.Node, e.Fails = Command, name, command == Exits
		return failsIf(e.Fails, "exit status 1"), nil
	})
	if err != nil || command != PowerCycles {
		return err
	}
	if err := (machines{r}).Reboot(ctx, name, ""); err != nil && !errors.As(err, new(driver.Unanswered)) {
		return err
	}
	return sleep(ctx, shutdownTime+time.Second)
}
