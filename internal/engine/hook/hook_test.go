//go:build unix

package hook_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/model/policy"
)

func shell(at policy.Moment, script string) policy.Hook {
	return policy.Hook{At: at, Command: []string{"sh", "-c", script}}
}

// project makes a folder, and works in it.
func project(t *testing.T) string {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	return dir
}

func TestValidate(t *testing.T) {
	require.NoError(t, os.WriteFile(filepath.Join(project(t), "plain"), nil, 0o600))
	assert.EqualError(t, hook.Validate([]policy.Hook{
		shell(policy.BeforeHop, "true"),
		shell("beforeNodes", "true"),
		shell("", "true"),
		{At: policy.AfterHop},
		{At: policy.AfterHop, Command: []string{"curl -H token:marker-secret"}},
		{At: policy.AfterHop, Command: []string{"no-such-program"}},
		{At: policy.AfterHop, Command: []string{"./plain"}},
	}), `hooks[1]: unknown moment "beforeNodes"; did you mean "beforeNode"?
hooks[2]: at is missing: give one of [beforeHop beforeNode afterDrain afterNode afterHop onFailure finally]
hooks[3]: the command is empty: give a program and its arguments as a list
hooks[4]: the command's first item is no program: there is no shell, so give each argument as an item of its own
hooks[5]: cannot run no-such-program: executable file not found in $PATH
hooks[6]: cannot run ./plain: permission denied`)
}

func TestHooksRunInOrderInTheProject(t *testing.T) {
	dir := project(t)
	script := "#!/bin/sh\necho \"$1 $HOP_EVENT $HOP_COMPONENT $HOP_FROM $HOP_TO $HOP_NODE $HOP_NODE_ADDRESS $HOP_BACKUP_DIR\" >>log\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "note"), []byte(script), 0o700))
	t.Chdir(t.TempDir())
	hooks := []policy.Hook{
		{At: policy.BeforeNode, Command: []string{"./note", "$HOME; x"}},
		shell(policy.AfterNode, "echo early >>log"),
		shell(policy.BeforeNode, "echo second | tee -a log"),
	}
	for i := range hooks {
		hooks[i].Dir = dir
	}
	require.NoError(t, hook.Run(t.Context(), hooks, hook.Event{At: policy.BeforeNode, Component: "talos", From: "v1", To: "v2", Node: "cp-1", NodeAddress: "127.0.0.11", BackupDir: "/b"}))

	log, err := os.ReadFile(filepath.Join(dir, "log"))
	require.NoError(t, err)
	assert.Equal(t, "$HOME; x beforeNode talos v1 v2 cp-1 127.0.0.11 /b\nsecond\n", string(log))
	kept, err := filepath.Glob(filepath.Join(dir, "hop-hook-*"))
	require.NoError(t, err)
	assert.Empty(t, kept, "the output of a hook that passed")
}

func TestFailedHookStopsTheRestAndKeepsItsOutputPrivate(t *testing.T) {
	dir := project(t)
	err := hook.Run(t.Context(), []policy.Hook{shell(policy.AfterDrain, "echo marker-secret >&2; exit 7"), shell(policy.AfterDrain, "touch ran")},
		hook.Event{At: policy.AfterDrain, Node: "cp-1"})
	require.Error(t, err)
	assert.NoFileExists(t, filepath.Join(dir, "ran"))

	message, path, _ := strings.Cut(err.Error(), "; its output is in ")
	assert.Equal(t, "hooks[0], at afterDrain of cp-1: sh: exit status 7", message)
	output, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "marker-secret\n", string(output))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestTimeout(t *testing.T) {
	project(t)
	err := hook.Run(t.Context(), []policy.Hook{{At: policy.BeforeHop, Command: []string{"sleep", "600"}, Timeout: 50 * time.Millisecond}}, hook.Event{At: policy.BeforeHop})
	assert.EqualError(t, err, "hooks[0], at beforeHop: sleep did not end within 50ms")
}

func TestCancelEndsAScriptsChildren(t *testing.T) {
	pipe := filepath.Join(project(t), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithCancelCause(t.Context())
	done := make(chan error)
	go func() {
		done <- hook.Run(ctx, []policy.Hook{shell(policy.BeforeHop, "(trap '' TERM; sleep 60 >pipe) & wait")}, hook.Event{At: policy.BeforeHop})
	}()
	// The pipe opens once the child runs, and ends when it is gone.
	child, err := os.Open(pipe)
	require.NoError(t, err)
	defer child.Close()
	cancel(errors.New("interrupted"))
	assert.EqualError(t, <-done, "hooks[0], at beforeHop: interrupted")
	cancelled := time.Now()
	_, err = io.ReadAll(child)
	require.NoError(t, err)
	assert.Less(t, time.Since(cancelled), 30*time.Second)
}
