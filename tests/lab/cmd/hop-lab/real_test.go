package main

import (
	"bufio"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/stack"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// hostSysctls are those that Talos, systemd and the kubelet write, or that would let traffic out.
var hostSysctls = strings.Fields(`
	kernel/panic kernel/panic_on_oops kernel/pid_max kernel/keys/root_maxkeys kernel/keys/root_maxbytes vm/overcommit_memory
	vm/panic_on_oom fs/inotify/max_user_instances fs/aio-max-nr fs/file-max fs/nr_open kernel/core_pattern net/ipv4/ip_forward`)

// hostState lists all that real nodes could leave behind.
func hostState(t *testing.T, temporary string) (state []string) {
	for _, name := range hostSysctls {
		value, err := os.ReadFile("/proc/sys/" + name)
		require.NoError(t, err)
		state = append(state, name+"="+string(value))
	}
	mounts, err := os.ReadFile("/proc/self/mounts")
	require.NoError(t, err)
	for _, pattern := range []string{"/sys/class/net/*", "/run/netns/*", filepath.Join(temporary, "*")} {
		found, _ := filepath.Glob(pattern)
		state = append(state, found...)
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasPrefix(filepath.Base(path), "hop-sandbox-") || filepath.Base(path) == "kubepods" {
			state = append(state, path)
		}
		return nil
	})
	return append(state, string(mounts))
}

func TestAKilledRealLabLeavesNothing(t *testing.T) {
	if !labtest.Real() {
		t.Skip("needs real nodes: make real")
	}
	root, err := tools.Root()
	require.NoError(t, err)
	require.NoError(t, stack.Build(t.Context(), root))
	t.Run("Talos", func(t *testing.T) { killLab(t, root, "{engine: real, talos: v1.13.9, kubernetes: v1.34.3}") })
	t.Run("kubeadm", func(t *testing.T) { killLab(t, root, "{engine: kubeadm, kubernetes: v1.34.3}") })
}

func killLab(t *testing.T, root, scenarioYAML string) {
	// t.TempDir is too long for the path of the lab's socket.
	temporary, err := os.MkdirTemp("", "killed-")
	require.NoError(t, err)
	defer os.RemoveAll(temporary)
	before := hostState(t, temporary)

	scenario := scenarioFile(t, scenarioYAML)
	cmd := exec.Command(filepath.Join(root, "bin/hop-lab"), "run", scenario, "--", "sh", "-c", "echo $(ip route); sleep 1000")
	cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+temporary), os.Stderr
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	lab, err := tools.StartChild(cmd)
	require.NoError(t, err)
	defer lab.Kill()

	routes, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "10.5.0.0/16 dev lab0 proto kernel scope link src 10.5.0.1\n", routes, "there is no way out")
	require.NotEqual(t, before, hostState(t, temporary))

	lab.Kill()
	assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, before, hostState(t, temporary)) }, time.Minute, time.Second)
}
