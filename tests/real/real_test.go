// Package real_test runs each kind of hop on real Talos nodes, through the Pulumi CLI. `make real` runs it.
package real_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// site is a cluster that a stack has adopted.
type site struct {
	*harness.Harness
	nodes, controlPlanes []lab.Member
}

func start(t *testing.T, scenario, stackConfig string) site {
	s := site{Harness: harness.On(t, labtest.StartReal(t, scenario))}
	var err error
	s.nodes, err = s.Members(t.Context())
	require.NoError(t, err)
	s.controlPlanes = slices.DeleteFunc(slices.Clone(s.nodes), func(n lab.Member) bool { return !n.ControlPlane })
	s.NeedTools(t, "talosctl", "kubectl")
	s.SetYAML(t, stackConfig)
	s.Up(t).Succeeds()
	return s
}

type step struct {
	name string
	run  func(*testing.T)
}

// inTurn stops at the first failure, since each step starts where the last one ended.
func inTurn(t *testing.T, steps ...step) {
	for _, s := range steps {
		if !t.Run(s.name, s.run) {
			t.FailNow()
		}
	}
}

func (s site) talosctl(t *testing.T, node lab.Member, args ...string) string {
	t.Helper()
	return s.Run(t, "talosctl", append([]string{"--nodes", node.Address}, args...)...).Succeeds().Stdout
}

func (s site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return s.Run(t, "kubectl", args...).Succeeds().Stdout
}

// probe fails the test if ever no API server was ready. It returns the fewest that were.
func (s site) probe(t *testing.T) (fewest func() int) {
	seen := s.Probe(t)
	t.Cleanup(func() {
		t.Logf("the API servers: %+v", seen())
		assert.Positive(t, seen().Rounds)
		assert.Positive(t, seen().Fewest, "all API servers were down at once")
	})
	return func() int { return seen().Fewest }
}
