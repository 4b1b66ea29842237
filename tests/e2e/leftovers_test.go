package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

func TestNothingIsLeftBehindInSilence(t *testing.T) {
	s := adopted(t, "workers: 2")
	failOnce := func(t *testing.T, at string) (calls func() string) {
		log := filepath.Join(t.TempDir(), "calls")
		s.Set(t, "hooks", []map[string]any{{"at": at, "command": []string{"sh", "-c", `echo $HOP_NODE >> "$0"; [ $(wc -l < "$0") -gt 1 ]`, log}}})
		t.Cleanup(func() { s.Set(t, "hooks", nil) })
		return func() string {
			text, err := os.ReadFile(log)
			require.NoError(t, err)
			return string(text)
		}
	}

	_ = t.Run("a failed afterNode hook is called again", func(t *testing.T) {
		calls := failOnce(t, "afterNode")
		s.SetYAML(t, `machineConfigNodePatches: {worker-1: ["machine: {sysctls: {vm.swappiness: '10'}}"]}`)
		s.Up(t).Fails("at afterNode of worker-1")
		s.Up(t).Succeeds()
		assert.Equal(t, "worker-1\nworker-1\n", calls())
	}) && t.Run("a workload that turned red can be waived", func(t *testing.T) {
		require.NoError(t, s.Workloads.Install(t.Context(), workloads.App{Name: "web", Replicas: 1}))
		require.NoError(t, s.Settle(t.Context()))
		s.SetYAML(t, "{talosVersion: v1.13.9, rollout: {only: [worker-2], timeouts: {gate: 5s}}}")
		run, release := s.upUntil(t, journal.On("worker-2", journal.Install))
		defer s.Fleet.AddRule(kubelet.Rule{Namespace: "default", Fail: true})()
		release()
		run.Wait(t).Fails("Deployment default/web has 0 of 1 pods ready")
		s.SetYAML(t, `
rollout: {only: [worker-2]}
waivers: [{guard: workload-unhealthy, component: talos, target: v1.13.9, subject: Deployment default/web, reason: known}]`)
		s.Preview(t).Succeeds("waived  [workload-unhealthy] Deployment default/web")
		s.Up(t).Succeeds()
		s.Set(t, "waivers", nil)
	}) && t.Run("the cordon of a hop that has left the stack is named", func(t *testing.T) {
		s.SetYAML(t, `{machineConfigNodePatches: {worker-2: ["machine: {env: {A: b}}"]}}`)
		s.killAt(t, journal.On("worker-2", journal.ApplyConfig))
		s.Set(t, "machineConfigNodePatches", nil)
		said := s.Up(t).Succeeds("kubectl uncordon worker-2", "worker-2 has a config staged").Output
		assert.Equal(t, 1, strings.Count(said, "still cordoned"))
	}) && t.Run("but no secret is", func(t *testing.T) {
		program := filepath.Join(t.TempDir(), "s3cret")
		require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\nexit 1\n"), 0o700))
		s.SetYAML(t, "{kubeVersion: v1.36.5, rollout: {only: [worker-2, cp-1]}}")
		s.Set(t, "hooks", []map[string]any{{"at": "beforeNode", "command": []any{s.Secret(t, program)}}})
		s.Up(t).Fails("hooks[0]")
		assert.Contains(t, s.record(t)["message"], "[secret]")
		assert.NotContains(t, fmt.Sprint(s.record(t)), "s3cret")
		reports, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*", "REPORT.md"))
		require.NoError(t, err)
		require.NotEmpty(t, reports)
		for _, path := range reports {
			report, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.NotContains(t, string(report), "s3cret")
		}
	})
}
