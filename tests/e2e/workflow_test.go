package e2e_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// workflowStep writes the script of a step of an example workflow to a file, as GitHub does.
func workflowStep(t *testing.T, file, job, name string) string {
	text, err := os.ReadFile(filepath.Join("../../examples/pull-requests", file))
	require.NoError(t, err)
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	require.NoError(t, yaml.Unmarshal(text, &workflow))
	script := filepath.Join(t.TempDir(), "step.sh")
	for _, step := range workflow.Jobs[job].Steps {
		if step.Name == name {
			require.NoError(t, os.WriteFile(script, []byte(step.Run), 0o600))
		}
	}
	require.FileExists(t, script)
	return script
}

// GitHub cancels a step by signalling its shell alone.
func TestCancellingTheWorkflowReachesPulumi(t *testing.T) {
	script := workflowStep(t, "hop.yml", "up", "Hop")
	const pulumi = "#!/bin/bash\ntrap 'echo interrupted; exit' INT\necho started\nfor i in $(seq 50); do sleep .1; done\n"
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(script), "pulumi"), []byte(pulumi), 0o700))
	shell := exec.CommandContext(t.Context(), "env", "--default-signal=INT", "PATH="+filepath.Dir(script)+":"+os.Getenv("PATH"), "bash", "-eo", "pipefail", script)
	output, err := shell.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, shell.Start())
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	require.NoError(t, shell.Process.Signal(os.Interrupt))
	lines.Scan()
	assert.Equal(t, "interrupted", lines.Text())
	_ = shell.Wait() // Its status is that of the signal.
}
