package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func (s site) lastReport(t *testing.T) string {
	reports, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "*", "REPORT.md"))
	require.NoError(t, err)
	require.NotEmpty(t, reports)
	return readFile(t, reports[len(reports)-1])
}

func TestOneNodeWithoutPulumi(t *testing.T) {
	t.Parallel()
	s := site{harness.Start(t, "{talos: v1.13.5, kubernetes: v1.36.2, timings: {boot: 300ms}, cilium: {version: 1.19.6}}")}
	p := s.NewProject(t)
	repository, err := charts.Repository(p.Dir, s.Scenario.PublishedCharts(), "1.19.6")
	require.NoError(t, err)
	p.Set(t, "ciliumRepository", filepath.Base(repository))
	p.Up(t).Succeeds("No changes.").HasNoWarning()

	t.Run("a mistake names its line, and changes nothing", func(t *testing.T) {
		setFor(t, p.Stack, "talosVersion", "v1.13.9")
		text := readFile(t, p.StackFile())
		require.NoError(t, os.WriteFile(p.StackFile(), []byte(text+"rollout:\n  drian: none\n"), 0o600))
		p.Up(t).Exits(1, fmt.Sprintf(`hop.yaml, line %d: rollout: unknown key "drian"; did you mean "drain"?`, strings.Count(text, "\n")+2))
		p.SetYAML(t, "{rollout: null, clusterId: null}")
		p.Up(t).Exits(1, "clusterId is missing")
		p.Set(t, "clusterId", "another")
		p.Up(t).Exits(1, "[wrong-cluster]", "but clusterId allows only another")
	})
	t.Run("a refusal speaks of hop.yaml's keys, and a no waits", func(t *testing.T) {
		setFor(t, p.Stack, "talosVersion", "v1.14.9")
		p.Set(t, "kubeVersion", "v1.38.0")
		assert.NotContains(t, p.Preview(t).Exits(1, "Cluster lab\nTalos v1.13.5 -> v1.14.9", "[minor-skip]").Output, "pulumi")
		p.Set(t, "kubeVersion", "v1.36.2")
		p.Run(t, "hop", "up").Exits(3, "Update lab? [y/N]", "it was not confirmed")
	})
	t.Run("a closed window waits, and a check goes by the policy", func(t *testing.T) {
		setFor(t, p.Stack, "talosVersion", "v1.13.9")
		p.SetYAML(t, "rollout: {"+windowUntil(time.Now().Add(-time.Minute))+"}")
		assert.Regexp(t, `lab +Talos v1.13.5 -> v1.13.9 +waiting`, p.Up(t).Exits(3, "block   [outside-window]").Stdout)
		p.Run(t, "hop", "check", "--talos", "1.13.9").Succeeds("The window is closed")
		p.Run(t, "hop", "check", "--talos", "1.13.2").Exits(1, "[unexpected-downgrade]")
		p.SetYAML(t, "waivers: [{guard: unexpected-downgrade, component: talos, target: 1.13.2, reason: A test.}]")
		p.Run(t, "hop", "check", "--talos", "1.13.2").Succeeds("waived  [unexpected-downgrade]")
	})
	assert.Empty(t, s.Journal.Entries())

	t.Run("a route edits the file, and a rollback takes a waiver", func(t *testing.T) {
		p.Setenv("TOKEN", "planted-token")
		p.SetYAML(t, `hooks: [{at: afterHop, command: [sh, -c, 'echo "$0" >seen', {fromEnv: TOKEN}]}]`)
		result := p.Run(t, "hop", "route", "--talos", "1.13.9", "--run", "--yes").Succeeds("Setting talosVersion to v1.13.9", "The route is done")
		assert.Equal(t, 1, strings.Count(result.Output, "verdict ready"), "the plan is shown once")
		assert.Equal(t, "planted-token\n", readFile(t, filepath.Join(p.Dir, "seen")))
		assert.NotContains(t, result.Output+s.lastReport(t), "planted")

		p.Set(t, "talosVersion", "v1.13.5")
		p.Up(t).Exits(1, "This is a rollback", "[unexpected-downgrade]")
		p.SetYAML(t, "waivers: [{guard: unexpected-downgrade, component: talos, target: v1.13.5, reason: The disk driver regressed.}]")
		p.Up(t).Succeeds("Talos v1.13.9 -> v1.13.5 is done")
		assert.Contains(t, s.lastReport(t), "The disk driver regressed.")
		assert.Regexp(t, `v1.13.9 -> v1.13.5 \(rollback\) +completed .*\n.*v1.13.5 -> v1.13.9 +completed`, p.Run(t, "hop", "history").Succeeds("Cluster lab").Stdout)
	})
	t.Run("it says how far behind the cluster is", func(t *testing.T) {
		result := p.Run(t, "hop", "check", "--fail-if-behind", "end-of-life").Exits(2, "holds for Talos")
		assert.Regexp(t, `Talos +9 patches, 2 minors +ended\n`, result.Stdout)
	})
}

func TestOneFrontEndFinishesTheOthersHop(t *testing.T) {
	s := adopted(t, "controlPlanes: 3, workers: 2")
	p := s.NewProject(t)
	p.Run(t, "sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm adopt").Succeeds()
	commit := strings.TrimSpace(p.Run(t, "git", "rev-parse", "--short", "HEAD").Succeeds().Stdout)

	t.Log("hop.yaml begins and is paused, and Pulumi finishes")
	p.SetYAML(t, "{talosVersion: v1.13.9, rollout: {pauseAfter: [controlPlanes]}}")
	p.Up(t).Exits(3, "is paused", "The next `hop up` goes on")
	p.Run(t, "hop", "status").Succeeds("Cluster lab\npaused", "Next: hop up, with Talos v1.13.9 in hop.yaml")
	s.Set(t, "talosVersion", "v1.13.9")
	s.Up(t).Succeeds("Talos v1.13.5 -> v1.13.9 is done", "in 2 runs")
	assert.Len(t, s.Journal.Entries(journal.Reboot), 5)
	report := s.lastReport(t)
	for _, text := range []string{"# lab: Talos v1.13.5", "in 2 runs", "Scope: 5 nodes", "| paused |", commit + "-dirty", "## Run 1", "cp-1 is back", "## Run 2", "worker-1 is back"} {
		assert.Contains(t, report, text)
	}
	p.Up(t).Succeeds("No changes.")

	t.Log("Pulumi begins and is killed, and hop.yaml finishes")
	s.Journal.Clear()
	s.Set(t, "kubeVersion", "v1.36.8")
	s.killAt(t, journal.On("cp-2", journal.ApplyConfig))
	p.Up(t).Exits(1, "[unexpected-downgrade]", "never had v1.36.8")
	p.SetYAML(t, "{kubeVersion: v1.36.8, rollout: null}")
	p.Up(t).Succeeds("resume", "Kubernetes v1.36.2 -> v1.36.8 is done")
	since := s.Mark()
	s.Run(t, "hop", "up", "--yes").Succeeds()
	assert.Empty(t, since())
	assert.Equal(t, "v1.36.8", s.Outputs(t)["kubeVersion"])
	s.leavesNothing(t)
}

func TestLookingWithoutTheKeys(t *testing.T) {
	t.Parallel()
	s := site{harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2, controlPlanes: 3, workloads: [{kind: Flux, version: 2.9.0}, {kind: Postgres, version: 1.30.0}]}")}
	reader := s.Reader(t)
	as := func(args ...string) harness.Result { return s.elsewhere(t, append(args, reader...)...) }

	result := as("check").Succeeds("Healthy: etcd, nodes, workloads, cloudnative-pg, flux", "Not read: machine configs", "Not read: Secrets")
	assert.Regexp(t, `Talos +v1.13.5 +- +v1.13.14 +not judged`, result.Stdout)
	assert.Equal(t, 2, strings.Count(result.Stdout, "Not read"), "the ClusterRole covers every gate")
	as("check", "--talos", "1.13.9").Exits(1, "not judged", "os:admin")
	as("status").Succeeds("idle", "unread  machine configs", "cp-3")
	as("history").Succeeds("no hop yet")
	as("backup").Exits(1, "[credentials]")
	s.elsewhere(t, "status", reader[0], reader[1]).Exits(1, "Pass --kubeconfig")
	s.elsewhere(t, "check", reader[2], reader[3]).Succeeds("Not read: Secrets", "not judged")

	s.Node("cp-3").PowerOff()
	as("check").Exits(1, "[node-unhealthy] cp-3")
	s.Node("cp-3").PowerOn()

	roles := s.Kube().RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), "hop-reader", metav1.GetOptions{})
	require.NoError(t, err)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "configmaps") })
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return as("status").Status != 0 }, time.Minute, 100*time.Millisecond)
	assert.NotRegexp(t, "cannot re|is back|unreachable", as("status").Exits(1, "[credentials]", "hop-status", "is forbidden").Output)
}
