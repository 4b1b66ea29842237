package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hop-cluster/hop/provider/internal/client/talos"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/model/policy"
)

// Reboot is one node's change that takes a reboot. Only Node and Change are required.
type Reboot struct {
	Node cluster.Node
	// Install does the slow part on the drained node, so that quorum is proved after it, just before the reboot.
	Install func(ctx context.Context) error
	// Change calls BeginReboot, and then makes the node reboot.
	Change func(ctx context.Context) error
	// Verify says why what booted is not what was meant.
	Verify func(cluster.Machine) error
	// Undo makes a node that booted the change, and then failed, reboot into what it ran before; or says why not.
	Undo func(ctx context.Context, failed cluster.Node) error
	// Finish runs once the node is back and well, before it takes pods again.
	Finish func(ctx context.Context, back cluster.Node) error
}

// Cycle reboots one node under all guards.
func (r *Run) Cycle(ctx context.Context, reboot Reboot) error {
	return r.together(ctx, reboot.Node.Name, []Reboot{reboot})
}

// Roll reboots nodes in the order given: control planes alone, workers up to rollout.maxUnavailable at once.
func (r *Run) Roll(ctx context.Context, reboots []Reboot) error {
	for start, end := 0, 0; start < len(reboots); start = end {
		names := []string{reboots[start].Node.Name}
		for end = start + 1; end < len(reboots) && end-start < r.Policy.Rollout.MaxUnavailable; end++ {
			if reboots[start].Node.ControlPlane || reboots[end].Node.ControlPlane {
				break
			}
			names = append(names, reboots[end].Node.Name)
		}
		place := fmt.Sprintf("%s (node %d of %d)", strings.Join(names, " and "), end, len(reboots))
		if err := r.together(ctx, place, reboots[start:end]); err != nil {
			return err
		}
	}
	return nil
}

// together sees each node through even if another fails, since a node that is left mid-reboot is worse than both.
func (r *Run) together(ctx context.Context, place string, reboots []Reboot) error {
	if err := r.At(ctx, place); err != nil {
		return err
	}
	failures := make([]error, len(reboots))
	var nodes sync.WaitGroup
	for i, reboot := range reboots {
		nodes.Go(func() {
			failures[i] = r.emptied(ctx, reboot.Node, func(ctx context.Context) error { return r.reboot(ctx, reboot) })
		})
	}
	nodes.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}

	// The nodes are uncordoned by now: storage rebuilds, and pods return, only on a node that takes them.
	if err := r.Gates(ctx); err != nil {
		return err
	}
	for _, reboot := range reboots {
		if err := r.endStep(ctx, reboot.Node); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) reboot(ctx context.Context, reboot Reboot) error {
	node, start := reboot.Node, time.Now()
	if reboot.Install != nil {
		// An install that no reboot could follow would leave a trap for the next one.
		if err := r.awaitQuorum(ctx, node); err != nil {
			return err
		}
		if err := reboot.Install(ctx); err != nil {
			return err
		}
	}
	if err := r.makeWay(ctx, node); err != nil {
		return err
	}
	// A call that got no answer may have worked. It is never sent again: the node is watched instead.
	if err := reboot.Change(ctx); err != nil && (!errors.As(err, new(talos.Unanswered)) || ctx.Err() != nil) {
		return err
	}

	back, err := r.awaitReturn(ctx, node, reboot.Verify)
	if broken := (brokenNode{}); errors.As(err, &broken) && broken.booted && reboot.Undo != nil {
		return r.undo(ctx, reboot, back, broken)
	} else if err != nil {
		return err
	}
	if reboot.Finish != nil {
		if err := reboot.Finish(ctx, back); err != nil {
			return err
		}
	}
	r.Say("%s is back on Talos %s, after %s", back.Name, back.Talos.Tag(), time.Since(start).Round(time.Second))
	return nil
}

// undo rolls a failed node back. The hop stops either way, and the error says what was done.
func (r *Run) undo(ctx context.Context, reboot Reboot, failed cluster.Node, cause brokenNode) error {
	if r.Policy.Rollout.OnFailure != policy.RollBack {
		return fmt.Errorf("%w; it was left as it is, since rollout.onFailure is stop", cause)
	}
	if failed.ControlPlane {
		if err := r.quorum(ctx, failed); err != nil {
			return fmt.Errorf("%w; it was not rolled back: %w", cause, err)
		}
	}
	r.Warn("%v; rolling it back", cause)
	if err := reboot.Undo(ctx, failed); err != nil && !errors.As(err, new(talos.Unanswered)) {
		return fmt.Errorf("%w; it was not rolled back: %w", cause, err)
	}
	back, err := r.awaitReturn(ctx, failed, func(m cluster.Machine) error {
		if m.Talos != reboot.Node.Talos || m.Schematic != reboot.Node.Schematic {
			return fmt.Errorf("it runs Talos %s, not what it ran before", m.Talos.Tag())
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w; rolling it back failed too: %w", cause, err)
	}
	// No longer a brokenNode, so that it is uncordoned.
	return fmt.Errorf("%s; hop rolled it back, and it is well again on Talos %s", cause.Error(), back.Talos.Tag())
}
