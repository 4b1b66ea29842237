package harness

import (
	"cmp"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/tests/lab/stack"
)

// Stack is a scratch stack. Its commands run in its project's folder.
type Stack struct {
	scratch   *stack.Stack
	workspace *stack.Workspace
	// hopFile is set for a Project.
	hopFile string
}

// StackName is the stack's name.
func (s *Stack) StackName() string { return s.scratch.Name }

// StackFile is the path of the stack's config.
func (s *Stack) StackFile() string { return cmp.Or(s.hopFile, s.scratch.File()) }

// Set sets one config key, such as talosVersion or hop:backupDir, to any value that YAML can hold. Nil removes it.
func (s *Stack) Set(t testing.TB, key string, value any) {
	t.Helper()
	require.NoError(t, s.set(map[string]any{key: value}))
}

// SetYAML sets each key of a YAML mapping.
func (s *Stack) SetYAML(t testing.TB, config string) {
	t.Helper()
	var values map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(config), &values))
	require.NoError(t, s.set(values))
}

func (s *Stack) set(values map[string]any) error {
	if s.hopFile != "" {
		return s.setInFile(values)
	}
	return s.scratch.Set(values)
}

// Secret encrypts a string for Set, as the whole value or as a leaf of it.
func (s *Stack) Secret(t testing.TB, plain string) stack.Secret {
	t.Helper()
	secret, err := s.scratch.Encrypt(t.Context(), plain)
	require.NoError(t, err)
	return secret
}

// Preview runs `pulumi preview --diff`.
func (s *Stack) Preview(t testing.TB, args ...string) Result {
	t.Helper()
	if s.hopFile != "" {
		return s.Run(t, "hop", append([]string{"preview"}, args...)...)
	}
	return s.Pulumi(t, append([]string{"preview", "--diff"}, args...)...)
}

// Up runs `pulumi up` without its preview. Pulumi(t, "up", "--yes") has one.
func (s *Stack) Up(t testing.TB, args ...string) Result {
	t.Helper()
	return s.StartUp(t, args...).Wait(t)
}

// StartUp is Up in the background.
func (s *Stack) StartUp(t testing.TB, args ...string) *Process {
	t.Helper()
	if s.hopFile != "" {
		return s.Background(t, "hop", append([]string{"up", "--yes"}, args...)...)
	}
	return s.Background(t, "pulumi", append([]string{"up", "--yes", "--skip-preview", "--diff"}, args...)...)
}

// Refresh runs `pulumi refresh` without its preview.
func (s *Stack) Refresh(t testing.TB, args ...string) Result {
	t.Helper()
	return s.Pulumi(t, append([]string{"refresh", "--yes", "--skip-preview", "--diff"}, args...)...)
}

// Destroy runs `pulumi destroy` without its preview.
func (s *Stack) Destroy(t testing.TB, args ...string) Result {
	t.Helper()
	return s.Pulumi(t, append([]string{"destroy", "--yes", "--skip-preview"}, args...)...)
}

// Export returns the stack's state as JSON.
func (s *Stack) Export(t testing.TB, args ...string) string {
	t.Helper()
	return s.Pulumi(t, append([]string{"stack", "export"}, args...)...).Succeeds().Stdout
}

// Outputs returns the stack's outputs.
func (s *Stack) Outputs(t testing.TB) (outputs map[string]any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.Pulumi(t, "stack", "output", "--json").Succeeds().Stdout), &outputs))
	return outputs
}

// Pulumi runs the CLI with any arguments.
func (s *Stack) Pulumi(t testing.TB, args ...string) Result {
	t.Helper()
	return s.Run(t, "pulumi", args...)
}

// Run runs any program, such as hop, with this stack selected.
func (s *Stack) Run(t testing.TB, program string, args ...string) Result {
	t.Helper()
	return s.Background(t, program, args...).Wait(t)
}
