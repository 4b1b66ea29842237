package tools_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// The test runs itself as `go test` does when it may cache the result, and reads what the result would depend on.
func TestAResultThatUsedTheCheckoutDependsOnTheProductsSource(t *testing.T) {
	const asChild = "HOP_TEST_AS_CHILD"
	root, err := tools.Root()
	require.NoError(t, err)
	if os.Getenv(asChild) != "" {
		return
	}
	log := filepath.Join(t.TempDir(), "opened")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.testlogfile="+log)
	child.Env = append(os.Environ(), asChild+"=1")
	require.NoError(t, tools.Run(child))

	opened, err := os.ReadFile(log)
	require.NoError(t, err)
	for _, dir := range []string{".", "provider/cmd/hop", "internal/model/catalog", "program", "internal/spec/wiring", "scripts"} {
		assert.Contains(t, string(opened), "open "+filepath.Join(root, dir)+"\n")
	}
}
