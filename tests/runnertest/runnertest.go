// Package runnertest runs hops against a lab inside the test's own process, for cases to which the Pulumi CLI adds
// nothing but time.
package runnertest

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/talos"
	"github.com/hop-cluster/hop/tests/lab"
)

// Settings reach the lab, and keep backups in a folder of the test's.
func Settings(t testing.TB, l *lab.Lab) spec.Settings {
	return spec.Settings{Talosconfig: l.Talosconfig, Settings: session.Settings{BackupDir: filepath.Join(t.TempDir(), "backups")}}
}

// Connect opens a session that ends with the test.
func Connect(t testing.TB, settings spec.Settings) *runner.Runner {
	t.Helper()
	s, err := settings.Connect(t.Context(), session.ToChange)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return runner.New(s)
}

// Request asks for a hop under the default policy, with timeouts that a failing test does not have to sit out.
func Request(t testing.TB, hop plan.Hop) (runner.Request, *Log) {
	log := &Log{t: t}
	request := runner.Request{Hop: hop, Policy: policy.Default(), Edit: session.Edit{Made: true}, Requester: "test", Command: "pulumi up", Log: log}
	request.Policy.Rollout.Timeouts = policy.Timeouts{Pull: time.Minute, Drain: time.Minute, Node: time.Minute, Gate: time.Minute}
	return request, log
}

// Log keeps all that a hop says, and passes it to the test's log.
type Log struct {
	t    testing.TB
	mu   sync.Mutex
	text strings.Builder
}

// Info keeps the text.
func (l *Log) Info(text string) {
	l.t.Log(text)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.WriteString(text + "\n")
}

// Warn keeps the text, marked as Pulumi marks it.
func (l *Log) Warn(text string) { l.Info("warning: " + text) }

// Status keeps the text.
func (l *Log) Status(text string) { l.Info(text) }

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// ByHand is a client for what someone other than hop does to the nodes.
func ByHand(t testing.TB, l *lab.Lab) *talos.Client {
	t.Helper()
	client, err := talos.Connect(t.Context(), l.Talosconfig, "", "operator")
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}
