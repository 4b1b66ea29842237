package stories_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func TestPlatform(t *testing.T) {
	s := tell(t, "platform")
	for _, name := range []string{"identity", "portal"} {
		require.NoError(t, charts.Addon(s.Charts, name, "1.0.0", "1.1.0"))
		require.NoError(t, charts.InstallAddon(t.Context(), s.Plane.Admin(), s.Charts, name, name, "1.0.0", nil))
	}
	require.NoError(t, s.Settle(t.Context()))
	addons := s.configure(t, map[string]string{"CHARTS": s.Charts})["addons"].([]any)
	s.Up(t).Succeeds()
	setFaults := func(faults ...scenario.Fault) {
		for _, n := range s.Nodes() {
			n.SetFaults(faults...)
		}
	}

	s.chapter(t, "one command lists what is reachable", func(t *testing.T) {
		s.Run(t, "hop", "route").Succeeds("v1.12.12 -> v1.13.14", "v1.13.14 -> v1.14.9", "-> v1.37.4")
	})

	s.Set(t, "talosVersion", "v1.13.14")
	for _, addon := range addons {
		addon.(map[string]any)["version"] = "1.1.0"
	}
	s.Set(t, "addons", addons)

	s.chapter(t, "nothing changes without room, health and every image", func(t *testing.T) {
		s.Node("cp-2").SetFaults(scenario.DiskFull)
		s.stopped(t, "[headroom] cp-2")
		setFaults()

		require.NoError(t, s.StopNode("cp-3"))
		s.stopped(t, "[etcd-quorum]", "cp-3")
		require.NoError(t, s.StartNode("cp-3"))
		require.NoError(t, s.Node("cp-3").WaitReady(t.Context()))
		require.NoError(t, s.Settle(t.Context()))

		s.Node("cp-3").SetFaults(scenario.ImageMissing)
		s.Up(t).Fails("cp-3", "not found")
		setFaults()
		assert.Empty(t, s.Journal.Entries(journal.Cordon, journal.Install, journal.Reboot, journal.ApplyConfig))
	})

	s.chapter(t, "a failed upgrade rolls back by itself", func(t *testing.T) {
		setFaults(scenario.NotReadyAfterUpgrade)
		s.SetYAML(t, "rollout: {timeouts: {node: 20s}}")
		s.Up(t).Fails("v1.12.12")
		setFaults()
		s.Set(t, "rollout", nil)

		failed := s.Journal.Nodes(journal.Rollback)
		require.Len(t, failed, 1)
		assert.Equal(t, failed, s.Journal.Nodes(journal.Install), "the hop stops at that node")
		assert.Equal(t, "v1.12.12", s.Node(failed[0]).State().Version)
		assert.Equal(t, "Failed", s.progress(t)["phase"])
		assert.Contains(t, s.saved(t, "diagnostics.txt"), failed[0])
		s.uncordoned(t)
	})

	s.chapter(t, "a killed run resumes, and the components follow the nodes", func(t *testing.T) {
		reboots := 0
		second := s.Journal.Hold(func(e journal.Entry) bool {
			if e.Event == journal.Reboot {
				reboots++
			}
			return reboots == 2
		})
		up := s.StartUp(t)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		rebooting, err := second.Wait(ctx)
		require.NoError(t, err, up.Output())
		progress := s.progress(t)
		assert.Equal(t, []string{"Running", "v1.13.14"}, []string{progress["phase"], progress["targetVersion"]})
		assert.Contains(t, progress["message"], rebooting.Node)
		require.True(t, up.KillProvider())
		second.Release()
		up.Wait(t).Fails()

		upgraded := s.upgradedDeployments(t)
		s.Up(t).Succeeds()
		s.rolled(t, "v1.13.14")
		assert.Equal(t, []string{"identity", "portal"}, upgraded())
		assert.Equal(t, "Completed", s.progress(t)["phase"])
	})

	s.chapter(t, "declaring the same target again does nothing", func(t *testing.T) {
		s.Up(t, "--expect-no-changes").Succeeds()
		assert.Empty(t, s.Journal.Entries())
	})

	s.chapter(t, "a new extension needs the upgrade too", func(t *testing.T) {
		s.Set(t, "talosSchematic", s.Scenario.Schematics[0])
		s.Preview(t).Succeeds("nfsd")
		s.Up(t).Succeeds()
		s.rolled(t, "v1.13.14")
		for _, n := range s.Nodes() {
			assert.Contains(t, n.State().Extensions, "siderolabs/nfsd")
		}
	})
}

// upgradedDeployments lists the Deployments that are written from now on, in order. It fails the test if one is
// written before the last node has rebooted.
func (s story) upgradedDeployments(t *testing.T) func() []string {
	var mu sync.Mutex
	var names []string
	t.Cleanup(s.Plane.Intercept(func(w plane.Write, next func() int) {
		if _, name, isDeployment := strings.Cut(w.Path, "/deployments/"); isDeployment {
			assert.Len(t, s.Journal.Entries(journal.Boot), len(s.Nodes()), "when %s is written", name)
			mu.Lock()
			names = append(names, name)
			mu.Unlock()
		}
		next()
	}))
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Compact(names)
	}
}
