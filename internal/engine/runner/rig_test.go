package runner_test

import (
	"cmp"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/model/window"
	"github.com/hop-cluster/hop/tests/fake"
)

var (
	oldTalos, newTalos = version.MustParse("1.13.5"), version.MustParse("1.13.9")
	oldKubernetes      = version.MustParse("1.34.12")
)

// rig is a fake cluster and its stack, on a fake clock that starts on a full hour.
type rig struct {
	*fake.Cluster
	*fake.Stack
	events []fake.Event
}

func onFakes(t *testing.T, shape fake.Shape, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		shape.Talos, shape.Kubernetes, shape.Chart = cmp.Or(shape.Talos, oldTalos), oldKubernetes, version.MustParse("1.0.0")
		r := &rig{Cluster: fake.New(shape)}
		r.Stack = r.NewStack("main")
		r.Watch = func(e fake.Event) { r.events = append(r.events, e) }
		test(t, r)
		assert.Empty(t, r.Referee.Objections())
		// hop's clean-up timers must end inside the test.
		time.Sleep(time.Minute)
	})
}

// update gives the error of `pulumi up`.
func update(stack *fake.Stack) (err error) {
	for _, result := range stack.Start().Up() {
		err = result.Err
	}
	return err
}

// did lists the nodes, or the hooks, of the events of one kind since the last call.
func (r *rig) did(kind fake.Kind) (subjects []string) {
	for _, e := range r.events {
		if e.Kind == kind {
			subjects = append(subjects, cmp.Or(string(e.Moment), e.Node))
		}
	}
	r.events = nil
	return subjects
}

// at does something once, right after the first event that matches.
func (r *rig) at(matches func(fake.Event) bool, do func(fake.Event)) {
	var done atomic.Bool
	r.After = func(e fake.Event) {
		if matches(e) && !done.Swap(true) {
			do(e)
		}
	}
}

func hookAt(moment policy.Moment) func(fake.Event) bool {
	return func(e fake.Event) bool { return e.Moment == moment }
}

func (r *rig) state(t *testing.T) status.State {
	now, err := r.Start().Status()
	require.NoError(t, err)
	return now.State
}

func hourly(t *testing.T, lasts time.Duration) *window.Window {
	w, err := window.New("0 * * * *", lasts, "UTC")
	require.NoError(t, err)
	return w
}

func untilNextHour(plus time.Duration) {
	time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour + plus)))
}
