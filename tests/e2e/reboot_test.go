package e2e_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func TestReboot(t *testing.T) {
	t.Parallel()
	s := site{harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2, controlPlanes: 3, workers: 2, timings: {boot: 300ms}}")}
	p := s.NewProject(t)
	reboot := func(t *testing.T, args ...string) *harness.Process {
		return p.Background(t, "hop", append([]string{"reboot", "--yes"}, args...)...)
	}
	until := func(t *testing.T, at journal.Match, args ...string) (*harness.Process, func()) {
		hold := s.Journal.Hold(at)
		t.Cleanup(hold.Release)
		run := reboot(t, args...)
		_, err := hold.Wait(run.Context(t))
		require.NoError(t, err, run.Output())
		return run, hold.Release
	}
	// Each part ends with hop idle, and with exactly some nodes rebooted.
	part := func(name string, rebooted []string, play func(*testing.T)) {
		s.Journal.Clear()
		if !t.Run(name, func(t *testing.T) {
			play(t)
			assert.ElementsMatch(t, rebooted, s.Journal.Nodes(journal.Reboot))
			p.Run(t, "hop", "status").Succeeds("idle")
			s.leavesNothing(t)
		}) {
			t.FailNow()
		}
	}

	part("a mistake, a no and a staged config change nothing", nil, func(t *testing.T) {
		reboot(t, "wroker-1").Wait(t).Exits(1, `did you mean "worker-1"?`)
		p.Run(t, "hop", "reboot", "cp-1").Exits(3, "Reboot these nodes of lab?", "it was not confirmed")
		worker := s.Node("worker-1")
		apply := func(raw []byte, mode machine.ApplyConfigurationRequest_Mode) {
			_, err := labtest.TalosClient(t, s.Lab).ApplyConfiguration(client.WithNode(t.Context(), worker.Address()), &machine.ApplyConfigurationRequest{Data: raw, Mode: mode})
			require.NoError(t, err)
		}
		staged, err := nodeconfig.Patch(worker.State().Config, "machine: {env: {A: b}}")
		require.NoError(t, err)
		apply(staged, machine.ApplyConfigurationRequest_STAGED)
		reboot(t, "worker-1").Wait(t).Exits(1, "[config-hazard] worker-1", "Its next boot has another machine config")
		apply(worker.State().Config, machine.ApplyConfigurationRequest_NO_REBOOT)
	})

	part("a kill and a pause reboot no node twice", []string{"cp-1", "cp-2", "worker-1"}, func(t *testing.T) {
		nodes := []string{"cp-1", "cp-2", "worker-1"}
		run, release := until(t, journal.On("", journal.Reboot), nodes...)
		run.Kill()
		release()
		run.Wait(t)
		s.deleteLock(t) // This only spares the next run its ten seconds.
		p.Run(t, "hop", "status").Succeeds("interrupted", "Next: hop reboot, with the same nodes and flags")

		run, release = until(t, journal.On("", journal.Reboot), nodes...)
		p.Run(t, "hop", "pause").Succeeds()
		release()
		run.Wait(t).Exits(3, "is paused", "The next `hop reboot cp-1 cp-2 worker-1` goes on")
		p.Run(t, "hop", "status").Succeeds("paused", "Next: hop reboot")
		assert.Len(t, s.Journal.Entries(journal.Reboot), 2)
		reboot(t, nodes...).Wait(t).Succeeds("is done")
	})

	part("a command that fails leaves the node cordoned, and one that does nothing leaves the reboot to hop", []string{"worker-2"}, func(t *testing.T) {
		reboot(t, "worker-2", "--around", "exit 7").Wait(t).Exits(1, "--around failed for worker-2, which stays cordoned", "exit status 7", "`hop reboot worker-2 --around COMMAND` again")
		assert.True(t, s.cordoned(t, "worker-2"))
		assert.Empty(t, s.Journal.Entries(journal.Reboot))
		p.Run(t, "hop", "status").Succeeds("failed: Reboot worker-2\n", "cordoned", "hop reboot --dry-run")
		reboot(t, "worker-2", "--around", `echo "$HOP_NODE $HOP_NODE_ADDRESS" >>told`).Wait(t).Succeeds()
		assert.Equal(t, "worker-2 "+s.Node("worker-2").Address()+"\n", readFile(t, filepath.Join(p.Dir, "told")))
	})

	part("a node that the command has taken down and up is not rebooted", nil, func(t *testing.T) {
		// The command ends when the test has written to this pipe.
		require.NoError(t, syscall.Mkfifo(filepath.Join(p.Dir, "off"), 0o600))
		off, err := os.OpenFile(filepath.Join(p.Dir, "off"), os.O_RDWR, 0)
		require.NoError(t, err)
		defer off.Close()
		run := reboot(t, "cp-3", "--around", "{ : >began; read -r line; } <off")
		for _, err := os.Stat(filepath.Join(p.Dir, "began")); err != nil; _, err = os.Stat(filepath.Join(p.Dir, "began")) {
			require.NoError(t, run.Context(t).Err(), run.Output())
			time.Sleep(50 * time.Millisecond)
		}
		assert.True(t, s.cordoned(t, "cp-3"))
		s.Node("cp-3").PowerOff()
		_, err = off.WriteString("\n")
		require.NoError(t, err)
		p.Run(t, "hop", "status").Succeeds("running", "does not answer")
		s.Node("cp-3").PowerOn()
		run.Wait(t).Succeeds("is done")
		assert.Equal(t, []string{"cp-3"}, s.Journal.Nodes(journal.Boot))
	})

	part("a kill in the middle of a rebalance leaves its cordons to the next run", []string{"worker-1"}, func(t *testing.T) {
		require.NoError(t, s.Workloads.Install(t.Context(), workloads.App{Name: "web", Replicas: 6, Node: "worker-1"}))
		p.SetYAML(t, "rollout: {rebalance: true}")
		run, release := until(t, journal.On("worker-2", journal.Evict), "worker-1")
		run.Kill()
		release()
		run.Wait(t)
		s.deleteLock(t)
		assert.Regexp(t, `worker-2 .*cordoned`, p.Run(t, "hop", "status").Succeeds("interrupted").Stdout)
		assert.NotContains(t, reboot(t, "worker-1").Wait(t).Succeeds("worker-2: lifted the cordon").Output, "uneven")
	})
}
