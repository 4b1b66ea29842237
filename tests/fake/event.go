package fake

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/lab/referee"
)

// Kind is a kind of event.
type Kind string

// The kinds.
const (
	Lock   Kind = "takes the lock"
	Unlock Kind = "is about to give up the lock"
	// Summary is a write to the progress record before the hop has a record of its own, and Record is any later one.
	// A Record with a node says that a step on it is about to start.
	Summary  Kind = "writes the summary"
	Record   Kind = "writes the record"
	Backup   Kind = "backs up"
	Hook     Kind = "runs the hook"
	Cordon   Kind = "cordons"
	Uncordon Kind = "uncordons"
	// Change installs a Talos, starts apt, sets a Kubernetes component, or applies the chart. Undo is the same, for a failed step.
	Change Kind = "changes"
	Undo   Kind = "undoes"
	Reboot Kind = "reboots"
	// Download, Label and Forget are a package hop's, and Command is that of `hop reboot --around`.
	Download Kind = "downloads packages"
	Label    Kind = "labels"
	Forget   Kind = "removes the downloads"
	Command  Kind = "runs the command"
	// Configure and Recover are a restore's. Recover gives a member the snapshot.
	Configure Kind = "applies a config"
	Recover   Kind = "recovers etcd"
)

// Event is something that a run does to the cluster.
type Event struct {
	Kind Kind
	Run  *Run
	// Component is that of the resource which the run is at.
	Component cluster.Component
	Node      string
	Process   cluster.Process
	From, To  version.Version
	Moment    policy.Moment
	// MovesKubelet is true of an edit that has the kubelet, whichever Process comes first in it.
	MovesKubelet bool
	// Installs is what apt is about to install.
	Installs Packages
	// Result is what the last hooks are told.
	Result string
	// Fails is true if a fault makes this very act fail, at once or by its outcome.
	Fails bool

	cluster *Cluster
}

// State is the cluster just before the event. Only Cluster.Watch may call it.
func (e Event) State() State { return e.cluster.state() }

func (e Event) String() string {
	words := []string{e.Run.Stack.Name, string(e.Component), string(e.Kind), string(e.Moment), e.Result, e.Node, string(e.Process)}
	if !e.To.IsZero() {
		words = append(words, e.From.String(), "to", e.To.String())
	}
	if e.Fails {
		words = append(words, "(fails)")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

var errKilled = errors.New("the process is dead")

// act lets a run do one thing. prepare sees the cluster and fills in the event, and returns the effect.
func (r *Run) act(ctx context.Context, prepare func(*Event) (effect func() error, err error)) error {
	c := r.cluster
	e := Event{Run: r, Component: r.component, cluster: c}
	happened := false
	err := func() error {
		defer c.lock()()
		if err := r.alive(ctx); err != nil {
			return err
		}
		effect, err := prepare(&e)
		if err != nil {
			return err
		}
		if r.runner != nil && e.Kind != Lock && e.Kind != Unlock && !strings.Contains(c.stored.holder(), "run "+r.ID+")") {
			c.Referee.Object(referee.Unlocked, "%s, without the lock", e)
		}
		if happened = true; c.Watch != nil {
			c.Watch(e)
		}
		if e.Kind == Change {
			c.stored.workloadBroken = c.has(WorkloadBreaks)
		}
		if e.Kind == Change || e.Kind == Undo || e.Kind == Reboot || e.Kind == Cordon || e.Kind == Uncordon {
			c.stored.stale()
		}
		return effect()
	}()
	if happened && c.After != nil {
		c.After(e)
	}
	return err
}

// change is act for what a driver does, which confirms the lock first.
func (r *Run) change(ctx context.Context, prepare func(*Event) (func() error, error)) error {
	if err := r.session.BeforeChange(ctx); err != nil {
		return wait.Final(err)
	}
	return r.act(ctx, prepare)
}

// alive is nil unless the run was killed, or the call's context has ended.
func (r *Run) alive(ctx context.Context) error {
	if r.killed.Load() {
		return wait.Final(errKilled)
	}
	return ctx.Err()
}

// failsIf is the effect of an act that changes nothing.
func failsIf(fails bool, text string) func() error {
	return func() error {
		if fails {
			return errors.New(text)
		}
		return nil
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
