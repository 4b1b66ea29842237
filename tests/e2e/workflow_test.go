package e2e_test

import (
	"bufio"
	"fmt"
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
func TestCancellingAWorkflowReachesItsUpdate(t *testing.T) {
	for program, script := range map[string]string{"pulumi": workflowStep(t, "hop.yml", "up", "Hop"), "hop": workflowStep(t, "nightly.yml", "hop", "Hop")} {
		// The shell sets its own trap after it has started the program.
		const update = "#!/bin/bash\ntrap 'echo interrupted; exit' INT TERM\nsleep .5; echo started\nfor i in $(seq 50); do sleep .1; done\n"
		shell := stepWith(t, script, program, update)
		output, err := shell.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, shell.Start())

		lines := bufio.NewScanner(output)
		require.True(t, lines.Scan())
		require.NoError(t, shell.Process.Signal(os.Interrupt))
		lines.Scan()
		assert.Equal(t, "interrupted", lines.Text(), program)
		_ = shell.Wait() // Its status is that of the signal.
	}
}

func TestANightThatWaitsPassesItsWorkflow(t *testing.T) {
	script := workflowStep(t, "nightly.yml", "hop", "Hop")
	for status, passes := range map[int]bool{0: true, 1: false, 3: true} {
		assert.Equal(t, passes, stepWith(t, script, "hop", fmt.Sprint("#!/bin/sh\nexit ", status)).Run() == nil, status)
	}
}

// stepWith is a step's shell, with a script in the place of one program.
func stepWith(t *testing.T, step, program, script string) *exec.Cmd {
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(step), program), []byte(script), 0o700))
	return exec.CommandContext(t.Context(), "env", "--default-signal=INT", "PATH="+filepath.Dir(step)+":"+os.Getenv("PATH"), "bash", "-eo", "pipefail", step)
}
