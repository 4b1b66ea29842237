// Package toolstest gets tools for tests.
package toolstest

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// LastRelease is the version that this checkout must stay compatible with.
const LastRelease = "0.2.0"

// Releases are all versions whose stored data must keep opening. tests/tools/get has the commit of each.
var Releases = []string{"0.1.0", LastRelease}

// Need returns the folders of tools from tests/tools/get. If one is unavailable, the test is skipped, or fails in CI.
func Need(t testing.TB, names ...string) string {
	t.Helper()
	dirs, err := tools.Get(t.Context(), names...)
	if errors.Is(err, tools.ErrUnavailable) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	require.NoError(t, err)
	return dirs
}

// Program returns the path of one program of a tool, as Need gets it.
func Program(t testing.TB, tool, program string) string {
	t.Helper()
	path, err := tools.LookPath(Need(t, tool), program)
	require.NoError(t, err)
	return path
}

// Release returns a folder with the source of a released version.
func Release(t testing.TB, version string) string {
	t.Helper()
	return Need(t, "hop-"+version)
}
