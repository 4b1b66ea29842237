package e2e_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func TestOnlyADeliberateEditUndoesACompletedHop(t *testing.T) {
	s := adopted(t, "workers: 2")
	stale := s.NewStack(t)
	stale.Up(t).Succeeds()
	s.Set(t, "talosVersion", "v1.13.9")
	s.Up(t).Succeeds()

	_ = t.Run("a stack that was not edited is blocked, also after a refresh", func(t *testing.T) {
		since := s.Mark()
		stale.Up(t).Fails("[unexpected-downgrade]", "this stack never had v1.13.9")
		stale.Refresh(t).Succeeds()
		stale.Up(t).Fails("[unexpected-downgrade]")
		assert.Empty(t, since())
	}) && t.Run("an edit needs a waiver, unless the stack says otherwise", func(t *testing.T) {
		s.SetYAML(t, "{talosVersion: v1.13.5, rollout: {confirmRollback: false}}")
		s.Preview(t).Succeeds("policy  no window, confirmRollback false")
		s.Set(t, "rollout", nil)
		since := s.Mark()
		s.waiveAsPrinted(t, s.Up(t).Fails("[unexpected-downgrade]", "An older commit looks the same"))
		assert.Empty(t, since())
		review := s.Run(t, "sh", "-c", "pulumi preview --json | hop review").Succeeds().Stdout
		assert.Regexp(t, `^## lab · hop: this is a rollback.*\s+### Rollback\s+\S+\s+This is a rollback: Talos v1.13.9 -> v1.13.5`, review)
	}) && t.Run("a node that is left out is not forgotten", func(t *testing.T) {
		s.SetYAML(t, "rollout: {only: [worker-1]}")
		s.Up(t).Succeeds("warning: This is a rollback")
		assert.Equal(t, "done, but for cp-1, worker-2, which the rollout leaves out", s.record(t)["message"])
		s.Preview(t).Succeeds("Talos v1.13.5 does not run on cp-1, worker-2")
	}) && t.Run("and the rest of the rollback is no downgrade", func(t *testing.T) {
		s.Set(t, "rollout", nil)
		s.Up(t).Succeeds("Talos v1.13.9 -> v1.13.5 is done")
		assert.Equal(t, "v1.13.5", s.Node("worker-2").State().Version)
	})
}

var printedWaiver = regexp.MustCompile(`- (\{guard: .*reason: )""\}`)

// waiveAsPrinted makes the first waiver that a run has printed the stack's only one.
func (s site) waiveAsPrinted(t *testing.T, blocked harness.Result) {
	t.Helper()
	waiver := printedWaiver.FindStringSubmatch(blocked.Output)
	require.NotNil(t, waiver, "no waiver was printed")
	s.SetYAML(t, "waivers: ["+waiver[1]+"meant}]")
}

func TestAHopPastABrokenNode(t *testing.T) {
	s := adopted(t, "workers: 2")
	s.Set(t, "machineConfigPatches", []string{"machine: {nodeLabels: {a: b}}"})
	s.Up(t).Succeeds()
	worker := s.Node("worker-1")

	_ = t.Run("a resumed run rolls back as any other does", func(t *testing.T) {
		worker.SetFaults(scenario.NotReadyAfterUpgrade)
		defer worker.SetFaults()
		s.SetYAML(t, "{talosVersion: v1.13.9, rollout: {only: [worker-1], timeouts: {node: 6s}}}")
		s.killAt(t, journal.On("worker-1", journal.Reboot))
		s.Up(t).Fails("hop rolled it back, and it is healthy again on Talos v1.13.5")
		assert.False(t, s.cordoned(t, "worker-1"))
	}) && t.Run("one that is skipped keeps its cordon", func(t *testing.T) {
		s.SetYAML(t, `
rollout: {only: [worker-1], onFailure: stop}
checks: [{name: version, nodeFile: {path: /etc/os-release, contains: v1.13.5}}]`)
		s.Up(t).Fails("rollout.onFailure is stop")
		s.SetYAML(t, "{checks: null, rollout: {skip: [worker-1]}}")
		s.Up(t).Succeeds("worker-1 stays cordoned")
		assert.True(t, s.cordoned(t, "worker-1"))
	}) && t.Run("a rollback does not wait for one that is dead and skipped", func(t *testing.T) {
		worker.SetFaults(scenario.NeverReturns)
		s.SetYAML(t, "{talosVersion: v1.13.11, rollout: {timeouts: {node: 6s}}}")
		s.Up(t).Fails("worker-1 was not healthy again")
		s.SetYAML(t, "{talosVersion: v1.13.9, rollout: {skip: [worker-1], timeouts: {node: 7m}}}")
		assert.Less(t, s.Up(t).Succeeds("This is a rollback").Took, 5*time.Minute)
		assert.Equal(t, "v1.13.9", s.Node("cp-1").State().Version)
	})
}

func TestASilentNodeDoesNotHideOtherPlans(t *testing.T) {
	s := adopted(t, "workers: 1")
	s.Set(t, "machineConfigPatches", []string{"machine: {nodeLabels: {a: b}}"})
	s.Up(t).Succeeds()
	s.Node("worker-1").PowerOff()
	s.Set(t, "kubeVersion", "v1.36.5")
	s.Preview(t).Fails("Kubernetes v1.36.2 -> v1.36.5", "so its machine config is unknown")
}

func TestNeitherAnOlderCommitNorAnImportTurnsAPausedHopAround(t *testing.T) {
	s := adopted(t, "workers: 1")
	s.SetYAML(t, "{talosVersion: v1.13.9, rollout: {pauseAfter: [controlPlanes]}}")
	s.Up(t).Fails("is paused")

	since := s.Mark()
	s.SetYAML(t, `{talosVersion: v1.13.5, rollout: {window: {schedule: "0 2 29 2 *", duration: 1m, timeZone: UTC}}}`)
	s.Up(t).Fails("[unexpected-downgrade] This undoes the paused hop", "[outside-window]")
	assert.Empty(t, since())

	imported := s.YAMLStack(t, "resources: {talos: {type: hop:TalosVersion, properties: {targetVersion: v1.13.9}}}")
	imported.Pulumi(t, "import", "--yes", "--skip-preview", "--protect=false", "hop:index:TalosVersion", "talos", "talos").Succeeds("targetVersion: v1.13.9")
	imported.Up(t).Succeeds("Talos v1.13.5 -> v1.13.9 is done")
	assert.Equal(t, "v1.13.9", s.Node("worker-1").State().Version)
}
