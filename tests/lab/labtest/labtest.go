// Package labtest starts labs for tests.
package labtest

import (
	"context"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/queue"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// patience is generous, because the first lab of a run may have to build the control plane.
const patience = 20 * time.Minute

// Start runs a scenario, given as YAML, until the test ends. It skips the test under -short, and fails it
// if the referee objects; a test that provokes an objection collects it with Referee.Dismiss. A test on kubeadm
// nodes is skipped without RealVariable, and its package needs Main.
func Start(t testing.TB, scenarioYAML string) *lab.Lab {
	t.Helper()
	s, err := scenario.Parse([]byte(scenarioYAML))
	require.NoError(t, err)
	return Run(t, s)
}

// Run is Start for a scenario that is already loaded.
func Run(t testing.TB, s *scenario.Scenario) *lab.Lab {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the lab")
	}
	switch s.Engine {
	case scenario.Simulated:
		queue.Wait(t)
	case scenario.Kubeadm:
		needKubeadm(t)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	l, err := lab.Start(ctx, s, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, objection := range l.Objections() {
			t.Errorf("the referee objects: %s", objection)
		}
		if l.Plane != nil {
			assert.NoError(t, l.Plane.Broken())
		}
		if t.Failed() {
			t.Logf("journal: %v", l.Journal.Entries())
		}
		if t.Failed() && l.Kubeadm != nil {
			for _, node := range l.Kubeadm.Nodes() {
				t.Logf("the log of %s ends:\n%s", node.Name, node.LogTail())
			}
		}
		assert.NoError(t, l.Close())
	})
	return l
}

// TalosClient returns an administrator's client that is closed when the test ends.
func TalosClient(t testing.TB, l *lab.Lab, options ...client.OptionFunc) *client.Client {
	t.Helper()
	c, err := l.TalosClient(t.Context(), options...)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}
