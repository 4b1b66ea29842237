// Package harness drives the real Pulumi CLI against a lab.
//
//	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2}")
//	h.Up(t).Succeeds()
//	h.Set(t, "talosVersion", "v1.15.0")
//	h.Preview(t).Fails("[minor-skip]")
//
// To stop a run halfway, StartUp it, and choose the moment with Journal.Hold or, for a write to Kubernetes,
// Plane.Intercept. Plane.Front breaks a node's API server. The root program is compiled once, into bin/programs, unless
// Pulumi was found on PATH.
//
// Methods take the test that calls them, so that the subtests of one test can share a lab.
package harness

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

// Harness is a lab, and a stack of the root program that holds its versions and has not been applied.
type Harness struct {
	*lab.Lab
	*Stack
	// Workspace holds the environment of every command.
	Workspace *stack.Workspace
}

var build = sync.OnceValue(func() error {
	root, err := tools.Root()
	if err != nil {
		return err
	}
	return stack.Build(context.Background(), root)
})

// Start runs a scenario, given as YAML, until the test ends. It skips the test under -short, and fails it if the
// referee objects.
func Start(t testing.TB, scenarioYAML string) *Harness {
	t.Helper()
	return On(t, labtest.Start(t, scenarioYAML))
}

// StartFile is Start for a scenario file.
func StartFile(t testing.TB, path string) *Harness {
	t.Helper()
	s, err := scenario.Load(path)
	require.NoError(t, err)
	return On(t, labtest.Run(t, s))
}

// On adds Pulumi to a lab that runs already.
func On(t testing.TB, l *lab.Lab) *Harness {
	t.Helper()
	require.NoError(t, build())
	w, err := stack.NewWorkspace(t.Context(), l.Dir, l.Talosconfig, l.Kubeconfig)
	require.NoError(t, err)
	// Most commands are over before their garbage matters.
	w.Setenv("GOGC", "400")
	h := &Harness{Lab: l, Workspace: w}
	h.Precompile(t, w.RootProgram())
	h.Stack = h.NewStack(t)
	return h
}

// NewStack makes another stack of the root program, like the first.
func (h *Harness) NewStack(t testing.TB) *Stack {
	t.Helper()
	s, err := h.Workspace.NewRootStack(t.Context(), h.Scenario)
	return h.adopt(t, s, err)
}

// StackIn makes a stack, without config, of the project in a folder.
func (h *Harness) StackIn(t testing.TB, dir string) *Stack {
	t.Helper()
	dir, err := filepath.Abs(dir)
	require.NoError(t, err)
	s, err := h.Workspace.NewStack(t.Context(), dir)
	return h.adopt(t, s, err)
}

// YAMLStack makes a stack of a new YAML project. The program is its Pulumi.yaml from "resources:" on.
func (h *Harness) YAMLStack(t testing.TB, program string) *Stack {
	t.Helper()
	dir := t.TempDir()
	head := "name: scratch\nruntime: yaml\nplugins: {providers: [{name: hop, path: " + filepath.Join(h.Workspace.Root, "bin") + "}]}\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte(head+program), 0o600))
	return h.StackIn(t, dir)
}

func (h *Harness) adopt(t testing.TB, s *stack.Stack, err error) *Stack {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(s.Remove)
	return &Stack{scratch: s, workspace: h.Workspace}
}

// Precompile saves the seconds that Pulumi spends on linking a Go program of this checkout for every command.
func (h *Harness) Precompile(t testing.TB, dir string) {
	t.Helper()
	dir, err := filepath.Abs(dir)
	require.NoError(t, err)
	require.NoError(t, h.Workspace.Precompile(t.Context(), dir))
}

// NeedTools puts tools from tests/tools/get on PATH. If one cannot be had, the test is skipped, or fails in CI.
func (h *Harness) NeedTools(t testing.TB, names ...string) {
	t.Helper()
	h.Workspace.PrependPath(toolstest.Need(t, names...))
}

// EncryptBackups gives the stack a recipient for its backups. It returns the file of the key, which is also in $KEY.
func (h *Harness) EncryptBackups(t testing.TB) (keyFile string) {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	keyFile = filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(key.String()), 0o600))
	h.Workspace.Setenv("KEY", keyFile)
	h.Set(t, "hop:backupRecipients", []string{key.Recipient().String()})
	return keyFile
}

// Mark returns a function that gives the journal's entries from now on: those of some events, or all.
func (h *Harness) Mark() (since func(...journal.Event) []journal.Entry) {
	now := time.Now()
	return func(events ...journal.Event) []journal.Entry {
		return slices.DeleteFunc(h.Journal.Entries(events...), func(e journal.Entry) bool { return e.Time.Before(now) })
	}
}
