// Package upgradetest runs hops against a lab inside the test's own process, for cases to which the Pulumi CLI adds
// nothing but time.
package upgradetest

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/provider/internal/model/policy"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
	"github.com/hop-cluster/hop/tests/lab"
)

// Settings reach the lab, and keep backups in a folder of the test's.
func Settings(t testing.TB, l *lab.Lab) upgrade.Settings {
	return upgrade.Settings{Talosconfig: l.Talosconfig, BackupDir: filepath.Join(t.TempDir(), "backups")}
}

// Connect opens a session that ends with the test.
func Connect(t testing.TB, settings upgrade.Settings) *upgrade.Session {
	t.Helper()
	session, err := upgrade.Connect(t.Context(), settings)
	require.NoError(t, err)
	t.Cleanup(session.Close)
	return session
}

// Request asks for a hop under the default policy, with timeouts that a failing test does not have to sit out.
func Request(t testing.TB, hop upgrade.Hop) (upgrade.Request, *Log) {
	log := &Log{t: t}
	request := upgrade.Request{Hop: hop, Policy: policy.Default(), Log: log}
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
