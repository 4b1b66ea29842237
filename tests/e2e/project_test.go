package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/journal"
)

func TestTheProjectThatInitMakes(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2, cilium: {version: 1.19.6}}")
	hop := filepath.Join(h.Workspace.Root, "bin", "hop")
	s, dir := h.Newcomer(t, hop)
	write := func(path, text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}

	t.Run("what is missing is explained, and nothing is written", func(t *testing.T) {
		s.Run(t, "hop", "init").Fails("pulumi login --local")
		s.LogIn(t)
		s.Run(t, "/usr/bin/env", "-u", "PULUMI_CONFIG_PASSPHRASE", "hop", "init").Fails("there is no passphrase", "PULUMI_CONFIG_PASSPHRASE_FILE")
		s.Run(t, "hop", "init", "--talosconfig", "typo").Fails("typo")
		s.Run(t, "hop", "init", "--stack", "my stack").Fails("--stack")
		assert.NoFileExists(t, filepath.Join(dir, "Pulumi.yaml"))
	})

	s.Run(t, "hop", "init").Succeeds("Created and selected the stack prod", "ciliumVersion: 1.19.6")
	_, err := charts.Repository(dir, h.Scenario.PublishedCharts(), "1.19.6")
	require.NoError(t, err)
	s.SetYAML(t, "{ciliumRepository: charts}")
	s.Up(t).Succeeds(`ciliumVersion`)
	s.Preview(t, "--expect-no-changes").Succeeds().HasNoWarning()
	assert.Empty(t, h.Journal.Entries())

	t.Run("every key is read, or is an error", func(t *testing.T) {
		for key, c := range map[string]struct{ value, want string }{
			"talosVerison":     {"v1.13.9", `did you mean "talosVersion"`},
			"hop:talosVersion": {"v1.13.9", `write that key without "hop:"`},
			"checks":           {"[{name: mine, htpp: {}}]", `did you mean "http"`},
			"addons":           {"[{chart: absent, version: 1.0.0}]", "absent"},
		} {
			s.SetYAML(t, fmt.Sprintf("%q: %s", key, c.value))
			s.Preview(t).Fails(c.want)
			s.Set(t, key, nil)
		}
	})

	t.Run("paths start at the project, and drift is found", func(t *testing.T) {
		write(filepath.Join(dir, "patch.yaml"), "machine: {sysctls: {vm.swappiness: '10'}}")
		s.Set(t, "machineConfigPatches", []string{"patch.yaml"})
		assert.Equal(t, 2, s.Run(t, "hop", "drift").Fails("swappiness").Status)
		s.Preview(t).Succeeds("swappiness")
		s.Set(t, "machineConfigPatches", nil)
	})

	t.Run("an old catalog is named", func(t *testing.T) {
		write(filepath.Join(dir, "catalog.yaml"), "upstream: {read: 2026-01-01}")
		s.Set(t, "hop:catalogFile", "catalog.yaml")
		s.Preview(t).Succeeds("days old", "hop catalog update")
		s.Set(t, "hop:catalogFile", nil)
		s.Run(t, "hop", "catalog", "update", "--factory=", "--kubernetes-releases=").Succeeds("set hop:catalogFile")
		assert.NotContains(t, s.Preview(t).Succeeds().Output, "days old")
	})

	t.Run("init keeps the spelling of a version", func(t *testing.T) {
		s.Set(t, "ciliumVersion", "v1.19.6")
		s.Run(t, "hop", "init").Succeeds("ciliumVersion: v1.19.6")
		assert.Contains(t, read(s.StackFile()), "ciliumVersion: v1.19.6")
		assert.NotContains(t, read(s.StackFile()), "rollout")
	})

	t.Run("no window is lost", func(t *testing.T) {
		const window = `{window: {schedule: "0 2 29 2 *", duration: 1m, timeZone: UTC}}`
		project := filepath.Join(dir, "Pulumi.yaml")
		defer write(project, read(project))
		defer write(s.StackFile(), read(s.StackFile()))
		s.SetYAML(t, "{talosVersion: v1.13.9, rollout: {drain: none}}")

		once := read(s.StackFile())
		write(s.StackFile(), strings.Replace(once, "config:\n", "config:\n"+regexp.MustCompile(`config:\n( +)`).FindStringSubmatch(once)[1]+"rollout: "+window+"\n", 1))
		s.Up(t).Fails("has one key twice: rollout on line")
		s.Run(t, "hop", "route").Fails("has one key twice")

		write(s.StackFile(), once)
		write(project, read(project)+"config:\n  rollout: {value: "+window+"}\n")
		s.Up(t).Fails("[outside-window]", `policy  window "0 2 29 2 *" for 1m0s (UTC), drain none`)
		assert.Empty(t, h.Journal.Entries(journal.Reboot))
	})

	t.Run("a route is walked", func(t *testing.T) {
		s.SetYAML(t, "reinstall: {tasks: ['hop:index:TalosVersion']}")
		s.Run(t, "hop", "route", "--talos", "1.13.11", "--run", "--yes").Fails("[reinstall]", "Setting talosVersion to v1.13.5")
		s.Set(t, "reinstall", nil)
		s.Run(t, "hop", "route", "--talos", "1.13.11", "--run", "--yes", "--no-waivers").Succeeds("verdict ready", "The route is done")
		assert.Len(t, h.Journal.Entries(journal.Reboot), 1)
		assert.Equal(t, "v1.13.11", s.Outputs(t)["talosVersion"])
	})

	t.Run("a second stack leaves the first alone", func(t *testing.T) {
		s.Run(t, "hop", "init", "--stack", "staging").Fails("the stack prod already has this cluster")
		assert.NoFileExists(t, filepath.Join(dir, "Pulumi.staging.yaml"))
		s.Run(t, "hop", "init", "--stack", "staging", "--force").Succeeds("Created and selected the stack staging")
		assert.FileExists(t, filepath.Join(dir, "Pulumi.prod.yaml"))
	})

	t.Run("a project that would ignore the keys gets none", func(t *testing.T) {
		other := t.TempDir()
		require.NoError(t, os.CopyFS(other, os.DirFS("../../examples/yaml")))
		s := h.StackIn(t, other)
		s.Run(t, "hop", "init").Fails("does not read ciliumVersion")
		assert.NotContains(t, s.Pulumi(t, "config", "--json").Output, "v1.13")
	})

	t.Run("a project whose main lies in a clone keeps its own files", func(t *testing.T) {
		other := t.TempDir()
		write(filepath.Join(other, "Pulumi.yaml"), "name: mine\nruntime: go\nmain: "+h.Workspace.RootProgram())
		write(filepath.Join(other, "patch.yaml"), "machine: {sysctls: {vm.swappiness: '10'}}")
		s := h.StackIn(t, other)
		s.SetYAML(t, "machineConfigPatches: [patch.yaml]")
		s.Up(t).Succeeds("swappiness")
		assert.DirExists(t, filepath.Join(other, ".hop", "backups"))
	})

	t.Run("the component takes inputs that are secret or not yet known", func(t *testing.T) {
		s := h.YAMLStack(t, `
resources:
  talos: {type: hop:TalosVersion, properties: {targetVersion: 1.13.12}}
  cluster:
    type: hop:Cluster
    properties:
      useStackConfig: true
      kubeVersion: v1.35.9
      checks: [{name: first, command: [echo, {fn::secret: planted}]}]
      hooks: [{at: afterHop, command: [echo, "${talos.currentVersion}"]}]
`)
		assert.NotContains(t, s.Preview(t).Succeeds("cluster-kubernetes", "[unknown]").Output, "planted")
		s.Set(t, "kubeVersion", "v1.35.2")
		s.Preview(t).Fails("kubeVersion is both an input and in the stack config")
	})
}
