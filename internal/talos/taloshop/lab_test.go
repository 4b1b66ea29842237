package taloshop_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/talos/taloshop"
	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/runnertest"
)

// bench is a lab, and a session on it.
type bench struct {
	*lab.Lab
	settings spec.Settings
	session  *runner.Runner
}

func start(t *testing.T, scenario string) bench {
	t.Helper()
	t.Parallel()
	l := labtest.Start(t, scenario+"\ntimings: {boot: 300ms}")
	settings := runnertest.Settings(t, l)
	return bench{l, settings, runnertest.Connect(t, settings)}
}

type option func(*runner.Request)

func to(target string) taloshop.Hop { return taloshop.Hop{Target: version.MustParse(target)} }

func only(nodes ...string) option {
	return func(r *runner.Request) { r.Policy.Rollout.Only = nodes }
}

func nodeTimeout(d time.Duration) option {
	return func(r *runner.Request) { r.Policy.Rollout.Timeouts.Node = d }
}

type verb func(context.Context, runner.Request) (runner.Outcome, error)

// run clears the journal first, so that it holds this run alone.
func (b bench) run(ctx context.Context, t *testing.T, do verb, hop taloshop.Hop, options ...option) (said string, err error) {
	t.Helper()
	request, log := runnertest.Request(t, hop)
	for _, set := range options {
		set(&request)
	}
	b.Journal.Clear()
	_, err = do(ctx, request)
	if err != nil {
		t.Log("error:", err)
	}
	return log.String(), err
}

func (b bench) up(t *testing.T, hop taloshop.Hop, options ...option) (said string, err error) {
	t.Helper()
	return b.run(t.Context(), t, b.session.Apply, hop, options...)
}

func (b bench) preview(t *testing.T, hop taloshop.Hop, options ...option) (said string, err error) {
	t.Helper()
	said, err = b.run(t.Context(), t, b.session.Preview, hop, options...)
	require.Empty(t, b.Journal.Entries(), "a preview changes nothing")
	return said, err
}

// upWith holds the hop at an event, and calls meanwhile there. meanwhile may end the run as Ctrl-C does.
func (b bench) upWith(t *testing.T, at journal.Match, meanwhile func(ctrlC func()), hop taloshop.Hop, options ...option) (string, error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hold := b.Journal.Hold(at)
	go func() {
		defer hold.Release()
		if _, err := hold.Wait(ctx); err == nil {
			meanwhile(cancel)
		}
	}()
	return b.run(ctx, t, b.session.Apply, hop, options...)
}

func (b bench) versions() map[string]string {
	versions := map[string]string{}
	for _, node := range b.Nodes() {
		versions[node.Name()] = node.State().Version
	}
	return versions
}

func (b bench) cordoned(t *testing.T) (names []string) {
	t.Helper()
	nodes, err := b.Kube().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, node := range nodes.Items {
		if node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	return names
}

// tidy asserts that no cordon and no lock is left, and returns the progress record.
func (b bench) tidy(t *testing.T) map[string]string {
	t.Helper()
	require.Empty(t, b.cordoned(t))
	_, err := b.Kube().CoordinationV1().Leases("kube-system").Get(t.Context(), "hop-lock", metav1.GetOptions{})
	require.True(t, apierrors.IsNotFound(err), "the lock is left: %v", err)
	return b.progress(t)
}

func (b bench) progress(t *testing.T) map[string]string {
	t.Helper()
	status, err := b.Kube().CoreV1().ConfigMaps("kube-system").Get(t.Context(), "hop-status", metav1.GetOptions{})
	require.NoError(t, err)
	return status.Data
}
