package soak_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
)

const (
	trialScenario = "talos: v1.13.11, kubernetes: v1.35.9"
	onTrial       = "{kubeVersion: v1.36.5, kubeTrial: true}"
)

func always(target string) func(int) string { return func(int) string { return target } }

func setYAML(config string) func(*testing.T, *rig, string) {
	return func(t *testing.T, r *rig, _ string) { r.SetYAML(t, config) }
}

// hopTo is a setting out that is a hop itself.
func hopTo(config string) func(*testing.T, *rig) {
	return func(t *testing.T, r *rig) {
		r.SetYAML(t, config)
		r.Up(t).Succeeds()
	}
}

// waysBack are the hops that can be made again only once they are undone.
var waysBack = []kind{
	{
		name: "trial", scenario: trialScenario, target: always("v1.36.5"), ask: setYAML(onTrial), setOut: hopTo("kubeVersion: v1.35.9"),
		runs: func(t *testing.T, r *rig, target string) {
			state := r.Node("cp-1").State()
			assert.Equal(t, []string{target, "v1.35.9"}, []string{state.Kubernetes["kube-scheduler"], state.Kubernetes["kubelet"]})
			assert.Equal(t, 3, bytes.Count(state.Config, []byte("emulated-version")))
		},
	},
	{name: "trial-back", scenario: trialScenario, target: always("v1.35.9"), ask: setKey("kubeVersion"), setOut: hopTo(onTrial), runs: runsAsItself},
	{
		name: "trial-final", scenario: trialScenario, target: always("v1.36.5"), ask: setYAML("kubeTrial: false"), runs: runsAsItself,
		setOut: func(t *testing.T, r *rig) {
			if r.hops > 1 {
				r.Run(t, "hop", "restore", r.kept, "--yes", "--force").Succeeds()
				require.NoError(t, r.Settle(t.Context()))
				return
			}
			hopTo(onTrial)(t, r)
			r.keepBackup(t)
		},
	},
	{
		name: "etcd-back", scenario: trialScenario, target: always("v1.13.11"), ask: setKey("talosVersion"),
		setOut: hopTo("{talosVersion: v1.14.2, waivers: [{guard: unexpected-downgrade, component: talos, target: v1.13.11, reason: meant}]}"),
		runs:   talosLifecycle.runs, arrives: talosLifecycle.arrives,
	},
}

func runsAsItself(t *testing.T, r *rig, target string) {
	runsKubernetes(t, r, target)
	assert.False(t, bytes.Contains(r.Node("cp-1").State().Config, []byte("emulated-version")))
}

// keepBackup puts a backup where the cases do not clear it away.
func (r *rig) keepBackup(t *testing.T) {
	r.kept = filepath.Join(r.Dir, "kept")
	require.NoError(t, os.Rename(strings.TrimSpace(r.Run(t, "hop", "backup").Succeeds().Stdout), r.kept))
}

// TestAStoppedRestoreResumes restores a backup from before a Talos minor, so that the restore has every step.
func TestAStoppedRestoreResumes(t *testing.T) {
	if !full {
		t.Skip("only make soak runs it")
	}
	t.Parallel()
	t.Run("restore", stopAndResumeRestores)
}

func stopAndResumeRestores(t *testing.T) {
	r := setup{kind{scenario: trialScenario}, size{scenario: "controlPlanes: 3, workers: 1"}}.start(t)
	r.keepBackup(t)
	restore := func(t *testing.T, point string) (*tap, *harness.Process) {
		hopTo("{talosVersion: v1.14.2, rollout: {only: [cp-1]}}")(t, r)
		require.NoError(t, r.Node("worker-1").PatchConfig("machine: {nodeLabels: {since: then}}"))
		tp := newTap(r.Lab, point)
		t.Cleanup(tp.release)
		return tp, r.Background(t, "hop", "restore", r.kept, "--yes", "--force")
	}
	restored := func(t *testing.T) {
		assert.Equal(t, "v1.13.11", r.Node("cp-1").State().Version)
		assert.NotContains(t, string(r.Node("worker-1").State().Config), "since: then")
		record, err := r.Kube().CoreV1().ConfigMaps(system).Get(t.Context(), progressRecord, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "restore", record.Data["component"])
		assert.NotContains(t, record.Data, "hop.talos", "the backup is from before any hop")
		assert.Empty(t, r.Referee.Dismiss())
		assert.Empty(t, r.leftovers(t))
		require.NoError(t, r.Settle(t.Context()))
	}

	recorded, run := restore(t, "")
	run.Wait(t).Succeeds()
	recorded.release()
	restored(t)
	for _, point := range recorded.points {
		// Pulls and boots are the nodes' own doing.
		if strings.Contains(point, "pull") || strings.Contains(point, "boot ") {
			continue
		}
		passed := t.Run("kill at "+point, func(t *testing.T) {
			tp, run := restore(t, point)
			select {
			case <-tp.reached:
				run.Kill()
				tp.release()
				r.Run(t, "hop", "restore", r.kept, "--yes", "--force").Succeeds()
			case <-run.Done():
				run.Wait(t).Succeeds()
			}
			restored(t)
		})
		require.True(t, passed, "the next case would start from a broken cluster")
	}
}
