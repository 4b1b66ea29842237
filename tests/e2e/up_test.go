package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/outside"
)

func TestHopUpDrivesPulumi(t *testing.T) {
	t.Parallel()
	const scenario = "{talos: v1.13.9, kubernetes: v1.36.8, timings: {boot: 300ms}, workers: 1}"
	s, dev := site{harness.Start(t, scenario)}, harness.Start(t, scenario)
	feed, receiver, monitor := outside.StartFeed(t), outside.StartReceiver(t), outside.StartReceiver(t)
	heard := func() string { return strings.Join(receiver.Heard(), "\n") }
	leader := dev.NewProject(t)
	leader.Set(t, "talosconfig", dev.Talosconfig)
	overlay := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(overlay, nil, 0o600))
	s.SetYAML(t, fmt.Sprintf("{hop:catalogFile: %q, hop:minAge: 1h, hop:notify: [%q], hop:heartbeat: %q, follows: {project: %q, for: 1s}}", overlay, receiver.URL, monitor.URL, leader.Dir))
	night := append([]string{"up", "--take", "patches", "--yes"}, feed.Flags...)
	s.Run(t, "hop", "up", "--yes").Succeeds("nothing to change in the cluster")
	s.Run(t, "hop", "preview").Succeeds("No changes.")

	t.Log("a plain preview blocks a version that the leader has not run, and the night does not take it")
	s.Set(t, "talosVersion", "v1.13.14")
	s.Preview(t).Fails("[follows]", "It has not run Talos v1.13.14 on every node")
	s.Run(t, "hop", "up", "--yes").Exits(1, "is stopped by [follows]")
	assert.Contains(t, heard(), "is stopped by [follows]")
	s.Set(t, "talosVersion", "v1.13.9")
	s.Run(t, "hop", night...).Exits(1, "Talos v1.13.14 is not taken. [follows]", "hop may have missed a patch", "502")
	assert.Len(t, monitor.Heard(), 1)
	assert.Empty(t, s.Journal.Entries())

	t.Log("in order: the first waits, so the second is not updated")
	leader.SetYAML(t, "{talosVersion: v1.13.14, rollout: {pauseAfter: [controlPlanes]}}")
	leader.Run(t, "hop", "up", "--yes", ".", leader.Dir).Exits(3, leader.Dir+" was not updated")
	leader.Up(t).Succeeds("is done")
	time.Sleep(2 * time.Second) // The leader must have run it for a second.

	t.Log("the night is killed with Pulumi, and the next one removes both locks")
	feed.Offer("v1.13.14")
	reboot := s.Journal.Hold(journal.On("worker-1", journal.Reboot))
	defer reboot.Release()
	run := s.Background(t, "hop", night...)
	_, err := reboot.Wait(run.Context(t))
	require.NoError(t, err, run.Output())
	s.Run(t, "hop", "up", "--yes").Exits(1, "the stack is currently locked")
	run.Kill()
	reboot.Release()
	result := s.Run(t, "hop", night...).Succeeds("which no longer runs", "Talos v1.13.9 -> v1.13.14 is done")
	assert.Equal(t, 1, strings.Count(result.Output, "verdict ready"), "the plan is shown once")
	assert.NotRegexp(t, "hop-event|pending operations", result.Output)
	assert.Len(t, s.Journal.Entries(journal.Reboot), 2)
	assert.Contains(t, heard(), "died with the cluster's lock")
	assert.Len(t, monitor.Heard(), 2)

	t.Log("SIGTERM to hop alone reaches the hop, a closed window waits, and an outage is told")
	s.SetYAML(t, "{follows: null, talosVersion: v1.13.15, hooks: [{at: beforeHop, command: [sleep, '600']}]}")
	run = s.Background(t, "hop", "up", "--yes")
	run.WaitFor(t, "the beforeHop hook")
	run.Terminate()
	run.Wait(t).Exits(1, "interrupted")
	s.leavesNothing(t)
	s.SetYAML(t, "{hooks: null, rollout: {"+windowUntil(time.Now().Add(-time.Minute))+"}}")
	s.Run(t, "hop", "up", "--yes", "--json").Exits(3, `"result": "waiting"`)
	s.Node("cp-1").PowerOff()
	s.Run(t, "hop", night...).Exits(1)
	assert.Contains(t, heard(), "cannot reach the Talos API")
	assert.Len(t, monitor.Heard(), 3)
}
