package project_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/spec"
)

// open writes files, each after its name, and reads the first.
func open(t *testing.T, files ...string) (project.Project, error) {
	t.Chdir(t.TempDir())
	for file := range slices.Chunk(files, 2) {
		require.NoError(t, os.WriteFile(file[0], []byte(file[1]), 0o600))
	}
	return project.Open(t.Context(), project.Ref{}, "1.2.3")
}

func specOf(t *testing.T, files ...string) *spec.Cluster {
	p, err := open(t, files...)
	require.NoError(t, err)
	c, err := p.Spec()
	require.NoError(t, err)
	return c
}

func TestAMistakeNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"talosVerison: v1.13.5":                                    `line 2: unknown key "talosVerison"; did you mean "talosVersion"?`,
		"hop:backupDir: here":                                      `line 2: unknown key "hop:backupDir"; did you mean "backupDir"?`,
		"\nciliumVersion: 1.20":                                    `line 3: ciliumVersion: "1.20" is not a full version`,
		"rollout:\n  timeouts:\n    drian: 1m":                     `line 4: rollout.timeouts: unknown key "drian"; did you mean "drain"?`,
		"rollout:\n  maxUnavailable: 0":                            "line 3: rollout.maxUnavailable: it must be at least 1",
		"addons:\n- {chart: a}\n- chart: b\n  version: x":          `line 5: addons[1].version: "x" is not a version`,
		"addons:\n- chart: a\n  vesrion: 1.0.0":                    `line 4: addons[0]: unknown key "vesrion"; did you mean "version"?`,
		"hooks:\n- {at: afterHop, command: [./none]}":              "line 3: hooks[0]: cannot run ./none",
		"ciliumVersion: 1.19.6\nciliumValuesFiles: [none.yaml]":    "line 3: ciliumValuesFiles: there is no file ",
		"machineConfigPatches:\n- none.yaml":                       "line 3: machineConfigPatches[0]: there is no file ",
		"backupKeep: 0":                                            "line 2: backupKeep must be at least 1",
		"minAge: 7d":                                               `line 2: minAge: "7d" is not a span of time`,
		"heartbeat: example.com":                                   "line 2: heartbeat must be an https://",
		"notify:\n- {fromEnv: HOP_TEST_UNSET}":                     "line 3: the environment variable HOP_TEST_UNSET is not set",
		"notify: [!env A]":                                         "line 2: hop does not know the tag !env",
		"follows: {for: 48h}":                                      "line 2: follows: name the other cluster",
		"talosInstallVersion: v1.13.5":                             "line 2: talosInstallVersion: only Pulumi's state can record it",
		"clusterId: b":                                             `line 2: mapping key "clusterId" already defined at line 1`,
		"rollout:\n\tdrain: none":                                  "(line 3: YAML is indented with spaces, not tabs)",
		"---\nkubeVersion: v1.36.2":                                "line 3: a second YAML document begins here",
		"include: none.yaml":                                       "line 2: include: there is no file ",
		"include: hop.yaml":                                        "line 2: include: an included file cannot include another",
		"include: shared.yaml\nchecks: [{name: b, command: [sh]}]": `shared.yaml, line 3: checks[0]: unknown key "htpp"; did you mean "http"?`,
	} {
		p, err := open(t, "hop.yaml", "clusterId: a\n"+text, "shared.yaml", "checks:\n- name: a\n  htpp: {}")
		if err == nil {
			err = p.Validate()
		}
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "\n", text)
		}
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	c := specOf(t, "hop.yaml", "\ufeff---\r\n"+`
kubeVersion: 1.36.2
kubeTrial: True
ciliumVersion: &cilium 1.19.6
ciliumValues: {a: null, b: 1.30, c: "1.30", d: on, e: [010x, 3]}
machineConfigPatches:
  - machine: {nodeLabels: {a: 1.30, b: "010", c: *cilium}}
checks: [{name: a, nodeFile: {path: /a, equals: 010}}]`)
	kubernetes, _ := spec.Find[spec.KubernetesVersion](c)
	assert.True(t, kubernetes.Trial)
	cilium, _ := spec.Find[spec.CiliumChart](c)
	assert.Equal(t, map[string]any{"a": nil, "b": 1.3, "c": "1.30", "d": true, "e": []any{"010x", 3.0}}, cilium.Values)
	config, _ := spec.Find[spec.MachineConfig](c)
	assert.Equal(t, "machine: nodeLabels: a: 1.30 b: \"010\" c: 1.19.6", strings.Join(strings.Fields(string(config.Patches[0])), " "))
	assert.Equal(t, "010", *c.Checks[0].NodeFile.Equals)
}

func TestAnIncludedFileLosesNoSafeguard(t *testing.T) {
	c := specOf(t, "hop.yaml", `
include: [shared.yaml]
talosVersion: v1.13.9
rollout: {timeouts: {gate: 1m}, retry: null}
checks: [{name: own, command: [sh]}]
hooks:`, "shared.yaml", `
talosVersion: v1.13.5
rollout: {window: {schedule: 0 2 * * *, duration: 1h}, timeouts: {drain: 1m}, retry: manual}
checks: [{name: shared, command: [sh]}]
hooks: [{at: beforeHop, command: [sh]}]`)
	wanted := c.Policy(c.Dir)
	assert.Equal(t, `window "0 2 * * *" for 1h0m0s (UTC), timeouts.drain 1m0s, timeouts.gate 1m0s`, wanted.Rollout.String())
	assert.Len(t, wanted.Checks, 2)
	assert.Len(t, wanted.Hooks, 1)
	talos, _ := spec.Find[spec.TalosVersion](c)
	assert.EqualValues(t, "v1.13.9", talos.TargetVersion)
}

func TestSecrets(t *testing.T) {
	t.Setenv("HOP_TEST_KEY", "planted-key")
	p, err := open(t, "hop.yaml", `
ciliumVersion: 1.19.6
ciliumValues: {ipsec: {psk: {fromFile: psk}}}
machineConfigPatches: [{machine: {env: {A: {fromEnv: HOP_TEST_KEY}}}}]
notify: [{fromEnv: HOP_TEST_UNSET}]`, "psk", "planted-psk\r\n")
	require.NoError(t, err)
	settings, err := p.Settings()
	require.NoError(t, err, "a look at the cluster needs no receiver")
	require.ErrorContains(t, settings.Unresolved, "HOP_TEST_UNSET")
	c, err := p.Spec()
	require.NoError(t, err)
	assert.Equal(t, "[secret]", c.Resources[0].Request(nil).Mask.Text("planted-key"))
	assert.Equal(t, []string{"planted-psk"}, c.Resources[1].SecretValues)
}

func TestAnEditChangesOneWord(t *testing.T) {
	for _, c := range []struct{ path, before, after string }{
		{"talosVersion", "# v1.0.0\r\ntalosVersion:   v1.0.0 # was v1.0.0\r\n\r\n", "# v1.0.0\r\ntalosVersion:   v2.0.0 # was v1.0.0\r\n\r\n"},
		{"addons[1].version", "addons: [{chart: é, version: 'v1.0.0'}, {chart: é2, version: \"v1.0.0\"}]", "addons: [{chart: é, version: 'v1.0.0'}, {chart: é2, version: \"v2.0.0\"}]"},
		{"kubeVersion", "talosVersion: &v v1.0.0\nkubeVersion: *v\n", "talosVersion: &v v1.0.0\nkubeVersion: v2.0.0\n"},
		{"hop:clusterId", "clusterId: # soon\nkubeVersion: v1.0.0\n", "clusterId: v2.0.0 # soon\nkubeVersion: v1.0.0\n"},
		{"hop:catalogFile", "# Ours.", "# Ours.\ncatalogFile: v2.0.0\n"},
		{"ciliumValuesFiles[0]", "", "ciliumValuesFiles:\n  - v2.0.0\n"},
		{path: "talosVersion", before: "talosVersion: &v v1.0.0\nkubeVersion: *v\n"},
		{path: "talosVersion", before: "{kubeVersion: v1.0.0}"},
	} {
		p, err := open(t, "hop.yaml", c.before)
		require.NoError(t, err)
		if err := p.Set(t.Context(), c.path, "v2.0.0"); c.after == "" {
			require.ErrorContains(t, err, "yourself")
		} else {
			require.NoError(t, err, c.before)
		}
		text, err := os.ReadFile("hop.yaml")
		require.NoError(t, err)
		assert.Equal(t, cmp.Or(c.after, c.before), string(text))
	}
}

func TestAFolderWithBothKindsOfProjectIsNotGuessedAt(t *testing.T) {
	_, err := open(t, "hop.yaml", "", "Pulumi.yaml", "")
	require.ErrorContains(t, err, "Pass --stack NAME or --project hop.yaml")
	_, err = project.Open(t.Context(), project.Ref{Path: "hop.yaml"}, "")
	require.NoError(t, err)
}
