package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

func TestMisuseIsNamed(t *testing.T) {
	t.Setenv("HOP_LAB_DIR", "")
	misspelt := scenarioFile(t, "{talos: v1.13.5, kubernetes: v1.35.2, worker: 1}")
	for want, args := range map[string][]string{
		"usage: hop-lab run SCENARIO.yaml -- COMMAND...": {"run", misspelt, "true"},
		"field worker not found":                         {"run", misspelt, "--", "true"},
		"absent.yaml: no such file":                      {"run", "absent.yaml", "--", "true"},
		"stop works only inside `hop-lab run`":           {"stop", "cp-1"},
	} {
		cmd := command(new(int))
		cmd.SetArgs(args)
		assert.ErrorContains(t, cmd.Execute(), want)
	}
}

func scenarioFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func runScript(t *testing.T, scenario, script string) (root, output string, status int) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	root, err := tools.Root()
	require.NoError(t, err)
	require.NoError(t, stack.Build(t.Context(), root))
	cmd := exec.CommandContext(t.Context(), filepath.Join(root, "bin", "hop-lab"), "run", scenarioFile(t, scenario), "--", "sh", "-ec", script)
	out, _ := cmd.CombinedOutput()
	t.Log(string(out))
	return root, string(out), cmd.ProcessState.ExitCode()
}

func TestRunGivesACommandItsLabAndCleansUp(t *testing.T) {
	t.Parallel()
	root, output, status := runScript(t, "{talos: v1.13.5, kubernetes: v1.35.2, workers: 1, timings: {boot: 0s}}", `
echo "in $(pwd) with $HOP_LAB_DIR and $(pulumi stack --show-name)"
echo "Talos is $(pulumi config get talosVersion)"
hop-lab stop worker-1
hop-lab start worker-1
cat "$HOP_LAB_DIR/journal.jsonl"
hop-lab stop worker-9 || echo "status $?"
trap 'exit 4' INT
kill -INT $PPID
while :; do sleep 0.05; done`)

	assert.Equal(t, 4, status, "an interrupt is passed on, and the command's status comes back")
	assert.Contains(t, output, "Talos is v1.13.5")
	assert.Contains(t, output, `"node":"worker-1","event":"boot"`)
	assert.Contains(t, output, "the lab has cp-1, worker-1\nstatus 1")
	seen := regexp.MustCompile(`(?m)^in (.+) with (.+) and (lab-.+)$`).FindStringSubmatch(output)
	require.NotNil(t, seen)
	assert.Equal(t, root, seen[1])
	assert.NoDirExists(t, seen[2])
	assert.NoFileExists(t, filepath.Join(root, "Pulumi."+seen[3]+".yaml"))
}

func TestAnObjectionFailsACommandThatSucceeded(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs the lab")
	}
	toolstest.Need(t, "talosctl")
	_, output, status := runScript(t, "{talos: v1.12.6, kubernetes: v1.35.2, workers: 2, timings: {boot: 1h}}", `
talosctl reboot --wait=false --nodes 127.0.1.1,127.0.1.2
until [ "$(grep -c '"reboot"' "$HOP_LAB_DIR/journal.jsonl")" = 2 ]; do sleep 0.05; done
echo done`)

	assert.Equal(t, 1, status)
	assert.Contains(t, output, "done\nhop-lab: the referee objects: ")
}
