package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// Newcomer is an empty folder on a machine that has only pulumi and a hop command on PATH, no plugin of hop's, and no
// state backend. Its commands go by whichever stack is selected.
func (h *Harness) Newcomer(t testing.TB, hop string) (s *Stack, dir string) {
	t.Helper()
	home, path := t.TempDir(), t.TempDir()
	w, err := stack.NewWorkspace(t.Context(), home, h.Talosconfig, h.Kubeconfig)
	require.NoError(t, err)
	programs := []string{hop}
	for _, name := range append(h.clients(), "pulumi") {
		program, err := tools.LookPath(w.Getenv("PATH"), name)
		require.NoError(t, err)
		programs = append(programs, program)
	}
	for _, program := range programs {
		require.NoError(t, os.Symlink(program, filepath.Join(path, filepath.Base(program))))
	}
	w.Setenv("PATH", path)
	w.Setenv("HOME", home)
	w.Setenv("PULUMI_BACKEND_URL", "")
	dir = filepath.Join(home, "My cluster")
	require.NoError(t, os.Mkdir(dir, 0o700))
	return &Stack{scratch: &stack.Stack{Name: "prod", Dir: dir, Project: "my-cluster"}, workspace: w}, dir
}

// clients lists the programs that hop needs on PATH to reach the lab's nodes.
func (h *Harness) clients() []string {
	if h.Kubeadm != nil {
		return []string{"ssh"}
	}
	return nil
}

// LogIn is `pulumi login --local`, but into a folder of the test's. That flag takes the user's home, whatever HOME says.
func (s *Stack) LogIn(t testing.TB) {
	t.Helper()
	s.Pulumi(t, "login", "file://"+s.workspace.Dir).Succeeds()
}
