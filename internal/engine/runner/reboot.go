package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/base/urgent"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

func (r *run) reboot(ctx context.Context, t *task) error {
	node, start := t.env.Node, time.Now()
	// Without an image of its own, the step boots what an earlier run installed.
	earlier, _ := r.OpenStep(node)
	image, action := cmp.Or(t.Image, earlier.Image), cluster.Reboot
	if t.Image != "" && t.Install == nil {
		action = cluster.Install
	}

	r.Doing("install")
	if err := r.install(ctx, t); errors.As(err, new(plan.HalfApplied)) {
		return failedChange{err, false}
	} else if err != nil {
		return r.clearStepIfRefused(ctx, node, err)
	}
	if t.RebootDue != nil {
		if due, err := t.RebootDue(ctx, t.env); err != nil {
			return failedChange{err, false}
		} else if !due {
			return r.awaitReturn(ctx, t, "", nil)
		}
	}
	r.Doing("reboot")
	if err := r.recordRebootIntent(ctx, node, action, image); err != nil {
		if t.Install != nil && r.lock.Lost() == nil {
			r.Warn("%s was not rebooted, but has the change in place for its next boot. The next run finishes that, or takes it back.", node.Name)
		}
		return err
	}
	// No wait for the lock may come between the proof of quorum and the reboot. A call that got no answer may have
	// worked, and is never sent again: the node is watched instead.
	if err := t.do(urgent.Mark(ctx), t.Apply); err != nil && (!errors.As(err, new(driver.Unanswered)) || ctx.Err() != nil) {
		return r.clearStepIfRefused(ctx, node, err)
	}
	if err := r.awaitReturn(ctx, t, node.BootID, t.Booted); err != nil {
		return err
	}
	back := "back"
	if !t.env.Node.OS.Version.IsZero() {
		back += " on " + t.env.Node.OS.String()
	}
	r.Say("%s is %s, after %s", t.env.Node.Name, back, time.Since(start).Round(time.Second))
	return nil
}

func (r *run) install(ctx context.Context, t *task) error {
	if t.Install == nil {
		return t.do(ctx, t.Fetch)
	}
	if t.RebootDue != nil {
		// This install may take the node down, or leave it unfit to boot, which later runs of any hop must know.
		action := cluster.Install
		if r.Component == cluster.Reboots {
			action = cluster.Reboot
		}
		if err := r.recordRebootIntent(ctx, t.env.Node, action, ""); err != nil {
			return err
		}
	}
	// An install that no reboot could follow would leave a trap for the next one.
	if err := r.awaitQuorum(ctx, t.env.Node); err != nil {
		return err
	}
	if err := t.do(ctx, t.Fetch); err != nil {
		return err
	}
	if t.Image != "" {
		if err := r.recordIntent(ctx, t.env.Node, cluster.Install, t.Image); err != nil {
			return err
		}
	}
	return t.do(ctx, t.Install)
}

// recordRebootIntent proves quorum after the write, which may have been slow because another control plane had just died.
func (r *run) recordRebootIntent(ctx context.Context, node cluster.Node, action cluster.Action, image string) error {
	if err := r.awaitOtherAPIServer(ctx, node); err != nil {
		return err
	}
	r.handOverLeader(ctx, node)
	if err := r.awaitQuorum(ctx, node); err != nil {
		return err
	}
	if err := r.recordIntent(ctx, node, action, image); err != nil {
		return err
	}
	return r.awaitQuorum(ctx, node)
}

func (r *run) clearStepIfRefused(ctx context.Context, node cluster.Node, err error) error {
	if !errors.As(err, new(plan.Refused)) {
		return err
	}
	ctx, cancel := urgent.CleanUp(ctx)
	defer cancel()
	return errors.Join(err, r.update(ctx, func(record *cluster.Record) { delete(record.Steps, node.Address) }))
}

func (r *run) rebootedSinceRecord(node cluster.Node) bool {
	step, recorded := r.Last.Steps[node.Address]
	return recorded && step.BootID != node.BootID
}

// awaitEarlierReboot sees a node through that an earlier run rebooted, and did not live to see again.
func (r *run) awaitEarlierReboot(ctx context.Context, t *task) error {
	if !r.rebootedSinceRecord(t.Node) {
		return nil
	}
	if err := r.awaitReturn(ctx, t, r.Last.Steps[t.Node.Address].BootID, nil); err != nil {
		return err
	}
	r.Say("%s came back from the reboot of an earlier run", t.Node.Name)
	return nil
}

// awaitReturn waits until the step's node has left a boot, runs what verify (which may be nil) wants, and is healthy.
func (r *run) awaitReturn(ctx context.Context, t *task, bootID string, verify func(cluster.Machine) error) error {
	node, asked, booted, replaced := &t.env.Node, time.Now(), false, false
	name, timeout := node.Name, r.Policy.Rollout.Timeouts.Node
	if t.PullsAtBoot {
		timeout += r.Policy.Rollout.Timeouts.Pull
	}
	err := wait.For(ctx, timeout, func(why string) { r.Awaiting(name + " to come back; " + why) }, func(ctx context.Context) error {
		machine, err := r.Machines.Read(ctx, *node)
		if err != nil {
			booted = booted && wait.Over(ctx)
			return fmt.Errorf("it does not answer (%w)", err)
		}
		node.Machine = machine
		if machine.BootID == bootID {
			if machine.Running() && time.Since(asked) > rebootGrace {
				return wait.Final(errors.New("it never began to reboot"))
			}
			return errors.New("it has not gone down yet")
		}
		if verify != nil {
			// A staged upgrade boots the old version once more, to install, so only a running node has the last word.
			if err := verify(machine); err != nil && machine.Running() {
				return wait.Final(err)
			} else if err != nil {
				return errors.New(machine.Unready)
			}
		}
		booted = true
		if !replaced && machine.Running() {
			// This only saves time, so its failure is not the node's.
			replaced = r.drainer.ReplaceEndedDaemons(ctx, name) == nil
		}
		return r.rejoined(ctx, node)
	})
	if timedOut, ok := errors.AsType[*wait.Timeout](err); ok {
		return failedChange{fmt.Errorf("%s was not healthy again within %s (rollout.timeouts.node): %w%s", name, timeout, timedOut.Last, r.stuckIn(ctx, *node, bootID)), booted}
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return r.check(ctx, t)
}

// stuckIn says where a node's shutdown or boot hangs, if it still answers.
func (r *run) stuckIn(ctx context.Context, node cluster.Node, bootID string) string {
	if node.Running() {
		return ""
	}
	switch task := r.Machines.StuckIn(ctx, node); {
	case task == "":
		return ""
	case node.BootID == bootID:
		return fmt.Sprintf("\nIts shutdown hangs in %s. Cut its power; from then on, rollout.reboot: force skips the unmounting that usually causes this.", task)
	default:
		return fmt.Sprintf("\nIts boot hangs in %s.", task)
	}
}
