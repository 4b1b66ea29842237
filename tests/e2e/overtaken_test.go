package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

func TestANodeIsReadAgainBeforeItsStep(t *testing.T) {
	s := adopted(t, "workers: 1")
	worker, api := s.Node("worker-1"), labtest.TalosClient(t, s.Lab)
	toWorker := client.WithNode(t.Context(), worker.Address())
	through := func(t *testing.T, reboot func() error) {
		boot := s.Journal.Hold(journal.On("worker-1", journal.Boot))
		require.NoError(t, reboot())
		_, err := boot.Wait(t.Context())
		require.NoError(t, err)
		boot.Release()
		require.NoError(t, worker.WaitReady(t.Context()))
	}
	upgradeByHand := func(t *testing.T, version string) {
		image := strings.TrimSuffix(worker.State().Image, worker.State().Version) + version
		through(t, func() error {
			_, err := api.UpgradeWithOptions(toWorker, client.WithUpgradeImage(image)) //nolint:staticcheck // one call does it all
			return err
		})
	}
	// The plan has been judged by the time of the backup.
	meanwhile := func(t *testing.T, version string, change func()) (harness.Result, []journal.Entry) {
		s.Set(t, "talosVersion", version)
		run, release := s.upUntil(t, journal.On("", journal.Snapshot))
		change()
		since := s.Mark()
		release()
		result := run.Wait(t)
		return result, slices.DeleteFunc(since(journal.Install, journal.Reboot), func(e journal.Entry) bool { return e.Node != "worker-1" })
	}

	_ = t.Run("one that has reached the target is not installed again", func(t *testing.T) {
		result, changes := meanwhile(t, "v1.13.6", func() { upgradeByHand(t, "v1.13.6") })
		result.Succeeds()
		assert.Empty(t, changes)
	}) && t.Run("a config staged meanwhile is not booted", func(t *testing.T) {
		apply := func(raw []byte, mode machine.ApplyConfigurationRequest_Mode) {
			_, err := api.ApplyConfiguration(toWorker, &machine.ApplyConfigurationRequest{Data: raw, Mode: mode})
			require.NoError(t, err)
		}
		staged, err := nodeconfig.Patch(worker.State().Config, "machine: {env: {A: b}}")
		require.NoError(t, err)
		result, changes := meanwhile(t, "v1.13.7", func() { apply(staged, machine.ApplyConfigurationRequest_STAGED) })
		result.Fails("worker-1 was changed by someone else", "another config staged")
		assert.Empty(t, changes)
		apply(worker.State().Config, machine.ApplyConfigurationRequest_NO_REBOOT)
	}) && t.Run("one that was power-cycled is not installed twice", func(t *testing.T) {
		since := s.Mark()
		run, release := s.upUntil(t, journal.On("", journal.Snapshot))
		worker.PowerOff()
		through(t, func() error { worker.PowerOn(); return nil })
		install := s.Journal.Hold(journal.On("worker-1", journal.Install))
		release()
		_, err := install.Wait(t.Context())
		require.NoError(t, err)
		require.True(t, run.KillProvider())
		install.Release()
		run.Wait(t).Fails()
		s.deleteLock(t)

		s.Up(t).Succeeds()
		assert.Len(t, since(journal.Install), 1)
	}) && t.Run("one that has passed the target is not downgraded", func(t *testing.T) {
		result, changes := meanwhile(t, "v1.13.9", func() { upgradeByHand(t, "v1.14.2") })
		result.Fails("worker-1 was changed by someone else", "Talos v1.14.2")
		assert.Empty(t, changes)
		s.Up(t).Fails("[unexpected-downgrade]")
	})
}
