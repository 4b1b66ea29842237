package fake

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/kubeadm/packagehop"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
)

// embedded is the catalog without what the cluster does not run.
var embedded = sync.OnceValue(func() *catalog.Catalog {
	cat, err := catalog.Load(nil)
	if err != nil {
		panic(err)
	}
	cat.Gates = catalog.Gates{}
	maps.DeleteFunc(cat.Components, func(name cluster.Component, _ catalog.Component) bool { return !slices.Contains(Components, name) })
	for name, component := range cat.Components {
		component.Upgraders = nil
		cat.Components[name] = component
	}
	return cat
})

// Run is one process of hop.
type Run struct {
	ID    string
	Stack *Stack
	// Interrupt is Ctrl-C.
	Interrupt context.CancelFunc
	// Reboots, if set, makes Up `hop reboot`, and Preview its dry run.
	Reboots *Reboots
	// Log has all that the run has said.
	Log Log

	ctx       context.Context
	cluster   *Cluster
	session   *session.Session
	runner    *runner.Runner
	component cluster.Component
	killed    atomic.Bool
}

// Start gives a process that has connected, and done nothing else.
func (s *Stack) Start() *Run {
	r := s.connect()
	r.runner = runner.New(r.session)
	return r
}

func (s *Stack) connect() *Run {
	c := s.cluster
	unlock := c.lock()
	c.runs++
	r := &Run{ID: strconv.Itoa(c.runs), Stack: s, cluster: c}
	unlock()
	r.ctx, r.Interrupt = context.WithCancel(context.Background())
	r.session = &session.Session{
		Machines: machines{r}, Etcd: etcd{r}, Kube: r.kube(), Catalog: embedded(), Backups: backups{r}, RunHooks: r.runHook, ClusterID: clusterID, Run: r.ID,
	}
	if c.shape.Kubeadm {
		r.session.Machines = hosts{machines{r}}
	}
	return r
}

// Kill ends the process: nothing that it does from now on has any effect.
func (r *Run) Kill() {
	r.killed.Store(true)
	r.Interrupt()
}

// Interrupted reports whether the run has got Ctrl-C, or was killed.
func (r *Run) Interrupted() bool { return r.ctx.Err() != nil }

// Killed reports whether Kill was called.
func (r *Run) Killed() bool { return r.killed.Load() }

// Result is how the preview or the update of one resource has ended.
type Result struct {
	Component cluster.Component
	runner.Outcome
	Err error
}

func (r *Run) request(component cluster.Component) runner.Request {
	now := r.Stack.inputs(component)
	request := runner.Request{Hop: chartHop{r, now.target}, Policy: now.policy, Requester: r.Stack.Name, Command: "pulumi up", Log: &r.Log}
	switch r.component = component; component {
	case cluster.Talos:
		request.Hop = taloshop.Hop{Target: now.target}
	case cluster.OSPackages:
		request.Hop = packagehop.Hop{Label: LabelOf(now.target), OnlyIfNeeded: r.Stack.OnlyIfNeeded}
	case cluster.Kubernetes:
		request.Hop = kubehop.Hop{Target: now.target, Trial: now.trial}
	}
	if before, adopted := r.Stack.applied[component]; r.Stack.Stateless {
		request.Edit.Stateless = true
	} else if adopted {
		request.Edit = session.Edit{Made: before.target != now.target, From: before.target}
	}
	if component == cluster.OSPackages {
		request.Edit.From = version.Version{}
	}
	return request
}

// due is the provider's Diff.
func (r *Run) due(request runner.Request) bool {
	if !r.Stack.Stateless && !reflect.DeepEqual(r.Stack.applied[r.component], r.Stack.inputs(r.component)) {
		return true
	}
	outcome, err := r.runner.Status(r.ctx, request)
	return err != nil || len(outcome.Pending) > 0 || r.runner.CleanUpDue(r.ctx, outcome) != ""
}

// each goes through the resources that are due, until one fails.
func (r *Run) each(step func(runner.Request) (runner.Outcome, error)) (results []Result) {
	defer r.Interrupt()
	if r.Reboots != nil {
		return []Result{r.reboot(step)}
	}
	var cache session.Cache
	for _, component := range resources {
		if _, managed := r.Stack.Versions[component]; !managed {
			continue
		}
		request := r.request(component)
		if request.Cache = &cache; !r.due(request) {
			continue
		}
		outcome, err := step(request)
		if results = append(results, Result{component, outcome, err}); err != nil {
			break
		}
	}
	return results
}

// Preview is `pulumi preview`.
func (r *Run) Preview() []Result {
	planned := map[cluster.Component]version.Version{}
	return r.each(func(request runner.Request) (runner.Outcome, error) {
		defer func() { planned[r.component] = r.Stack.Versions[r.component] }()
		request.Planned = planned
		return r.runner.Preview(r.ctx, request)
	})
}

// Up is `pulumi up`.
func (r *Run) Up() []Result {
	applied := r.Stack.applied
	maps.DeleteFunc(applied, func(component cluster.Component, _ inputs) bool {
		return r.Reboots == nil && r.Stack.Versions[component].IsZero()
	})
	return r.each(func(request runner.Request) (runner.Outcome, error) {
		outcome, err := r.runner.Apply(r.ctx, request)
		switch before, adopted := applied[r.component]; {
		case r.Killed():
			return outcome, errKilled
		case r.Reboots != nil:
		case err == nil:
			applied[r.component] = r.Stack.inputs(r.component)
		case outcome.Touched:
			if !adopted {
				before = r.Stack.inputs(r.component)
			}
			before.failed = true
			applied[r.component] = before
		}
		return outcome, err
	})
}

// UpWith is Up for any one hop, with the stack's settings.
func (r *Run) UpWith(hop plan.Hop) error {
	defer r.Interrupt()
	request := r.request(hop.Subject(embedded()).Component)
	request.Hop = hop
	_, err := r.runner.Apply(r.ctx, request)
	return err
}

// Status is `hop status`.
func (r *Run) Status() (*status.Status, error) {
	defer r.Interrupt()
	return status.Read(r.ctx, r.session, status.Pulumi)
}

// History is `hop history`.
func (r *Run) History() (cluster.History, error) {
	defer r.Interrupt()
	latest, _, progressErr := r.session.Kube.Progress(r.ctx)
	earlier, err := r.session.Kube.History(r.ctx)
	return earlier.With(latest), errors.Join(progressErr, err)
}

// Pause is `hop pause`. It returns the ID of the run that was asked.
func (r *Run) Pause() (string, error) {
	defer r.Interrupt()
	holder, err := lock.AskPause(r.ctx, r.session.Kube)
	if err != nil {
		return "", err
	}
	_, id, _ := strings.Cut(holder.Who, ", run ")
	return strings.TrimSuffix(id, ")"), nil
}
