package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

func TestTheTypeScriptExampleTypeChecks(t *testing.T) {
	if testing.Short() {
		t.Skip("needs TypeScript")
	}
	tsc := toolstest.Program(t, "typescript", "tsc")

	// Node looks in the node_modules of every folder above a file: the SDK is in the nearer one, the rest in the farther.
	outer := t.TempDir()
	inner := filepath.Join(outer, "example")
	require.NoError(t, os.Symlink(filepath.Dir(filepath.Dir(tsc)), filepath.Join(outer, "node_modules")))
	pkg, err := bind(specOf(t))
	require.NoError(t, err)
	sdk, err := nodejs.GeneratePackage(tool, pkg, nil, nil, false, nil)
	require.NoError(t, err)
	for name, content := range sdk {
		path := filepath.Join(inner, "node_modules", "@hop-cluster", "hop", name)
		require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)))
	}

	require.NoError(t, os.CopyFS(inner, os.DirFS("../../examples/typescript")))
	out, err := exec.CommandContext(t.Context(), tsc, "--project", inner).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
