package labtest

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm"
	"github.com/hop-cluster/hop/tests/lab/realtalos"
	"github.com/hop-cluster/hop/tests/lab/rig"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// RealVariable says which real nodes the tests may use.
const RealVariable = "HOP_REAL"

// The values of RealVariable. Without it, there are no real nodes.
const (
	containers = "containers"
	all        = "all"
	// adopted is a cluster of containers that someone else has made for the tests to ruin. Its talosconfig and
	// kubeconfig are in the folder that adoptedVariable names.
	adopted         = "adopted"
	adoptedVariable = "HOP_REAL_CLUSTER"
)

// Main is the TestMain of a package whose tests can use real nodes. It runs them in a sandbox if they are to.
func Main(m *testing.M) {
	switch mode := os.Getenv(RealVariable); mode {
	case "", adopted:
	case containers, all:
		status, ran, err := rig.Enter(context.Background(), realtalos.Needs(mode == all), realkubeadm.Needs())
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		} else if ran {
			os.Exit(status)
		}
	default:
		fmt.Fprintf(os.Stderr, "%s is %q; use %s, %s or %s\n", RealVariable, mode, containers, all, adopted)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// Real reports whether this run is one on real nodes.
func Real() bool { return os.Getenv(RealVariable) != "" }

// needKubeadm skips the test unless RealVariable allows kubeadm nodes.
func needKubeadm(t testing.TB) {
	t.Helper()
	if mode := os.Getenv(RealVariable); mode != containers && mode != all {
		t.Skip("needs real nodes: make real")
	}
}

// StartReal is Start on real Talos nodes. It skips the test unless RealVariable allows those of the scenario.
func StartReal(t testing.TB, scenarioYAML string) *lab.Lab {
	t.Helper()
	s, err := scenario.Parse([]byte("engine: real\n" + scenarioYAML))
	require.NoError(t, err)
	switch mode := os.Getenv(RealVariable); {
	case mode == "" || (s.HasVM() && mode != all):
		t.Skip("needs real nodes: make real")
	case mode == adopted:
		l, err := lab.Adopt(s, t.TempDir(), os.Getenv(adoptedVariable))
		require.NoError(t, err)
		return l
	}
	l := Run(t, s)
	t.Cleanup(func() {
		for _, node := range l.Real.Nodes() {
			if t.Failed() {
				t.Logf("the console of %s ends:\n%s", node.Name, node.ConsoleTail())
			}
		}
	})
	return l
}
