package wiring

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func configOf(t *testing.T, text string) Config {
	t.Helper()
	var config map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(text), &config))
	return config
}

func TestStepsComeInTheOrderOfAnUpdate(t *testing.T) {
	steps, warnings, err := configOf(t, `
kubeVersion: v1.36.2
ciliumVersion: 1.19.6
talosVersion: v1.13.5
machineConfigPatches: [patch.yaml]
rollout: {drain: none}
addons:
  - {chart: cloudnative-pg, releaseName: cnpg, version: 0.26.0, dependsOn: [longhorn, cert-manager]}
  - {chart: longhorn, version: 1.11.2, dependsOn: [cilium]}
  - {chart: cert-manager}
  - {chart: kyverno, version: 3.5.0}
`).Steps()
	require.NoError(t, err)
	assert.Empty(t, warnings)

	var names []string
	for _, step := range steps {
		names = append(names, step.Name)
		assert.Equal(t, map[string]any{"drain": "none"}, step.Inputs["rollout"], step.Name)
	}
	assert.Equal(t, []string{"machine-config", "talos", "cilium", "longhorn", "cnpg", "kyverno", "kubernetes"}, names)
	assert.Equal(t, map[string]any{
		"chart": "cloudnative-pg", "releaseName": "cnpg", "targetVersion": "0.26.0", "rollout": map[string]any{"drain": "none"},
	}, steps[4].Inputs)
}

func TestAVersionLeftOutIsAComponentLeftAlone(t *testing.T) {
	steps, warnings, err := configOf(t, "{kubeVersion: v1.36.2, ciliumValuesFiles: [cilium.yaml]}").Steps()
	require.NoError(t, err)
	require.Len(t, steps, 1)
	assert.Equal(t, "KubernetesVersion", steps[0].Kind)
	assert.Equal(t, []string{"ciliumVersion is not set, so cilium is left alone and these have no effect: ciliumValuesFiles."}, warnings)
}

func TestMistakesAreNamed(t *testing.T) {
	for config, want := range map[string]string{
		"addons: {chart: a}":                               "addons: it must be a list of mappings, each with a chart and a version",
		"addons: [longhorn]":                               "addons[0]: it must be a mapping with a chart and a version",
		"addons: [{version: 1.0.0}]":                       "addons[0]: it names no chart",
		"addons: [{chart: a, targetVersion: 1.0.0}]":       `addons[0]: unknown key "targetVersion"; did you mean "version"?`,
		"addons: [{chart: a, dependsOn: b}]":               "addons[0]: dependsOn: it must be a list",
		"addons: [{chart: a}, {chart: a}]":                 `addons[1]: an earlier entry is also the release "a"; list each once`,
		"addons: [{chart: rook, dependsOn: [rok]}]":        `addons[0].dependsOn: unknown add-on "rok"; did you mean "rook"?`,
		"addons: [{chart: a, dependsOn: [a]}, {chart: b}]": "addons: dependsOn runs in a circle, so none of these can go first: a",
	} {
		_, _, err := configOf(t, config).Steps()
		assert.EqualError(t, err, want, config)
	}

	_, err := configOf(t, "{ciliumVersion: 1.19.6, ciliumValues: {a: [{b: null}]}}").Register(nil, "")
	assert.EqualError(t, err, "cilium: values.a[0].b is null, which Pulumi would drop on the way; put it in a values file")
	_, err = configOf(t, "reinstall: {alow: [a]}").ReinstallRule()
	assert.EqualError(t, err, `reinstall: unknown key "alow"; did you mean "allow"?`)
	assert.EqualError(t, unknownKey("kubernetesVersion"), `unknown key "kubernetesVersion"; did you mean "kubeVersion"?`)
	assert.EqualError(t, unknownKey("talosConfig"), `unknown key "talosConfig"; did you mean "hop:talosconfig"?`)

	assert.EqualError(t, misplaced("p", "hop", "talosVersion"), `stack config: nothing reads "hop:talosVersion"; did you mean "p:talosVersion"?`)
	assert.EqualError(t, misplaced("p", "talos", "talosconfig"), `stack config: nothing reads "talos:talosconfig"; did you mean "hop:talosconfig"?`)
	assert.NoError(t, misplaced("p", "hop", "kubeconfig"))
	assert.NoError(t, misplaced("p", "kubernetes", "kubeconfig"))
}

func TestEveryInputOfTheProviderHasAKey(t *testing.T) {
	type described struct{ InputProperties map[string]any }
	var schema struct {
		Provider  described
		Resources map[string]described
	}
	text, err := os.ReadFile("../../../schema/schema.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &schema))
	inputsOf := func(d described) []string { return slices.Collect(maps.Keys(d.InputProperties)) }

	assert.ElementsMatch(t, inputsOf(schema.Provider), providerSettings)
	shared := append([]string{"planned"}, policyKeys...)
	for _, part := range parts {
		assert.ElementsMatch(t, inputsOf(schema.Resources["hop:index:"+part.kind]), slices.Concat(shared, slices.Collect(maps.Values(part.inputs))))
	}
	assert.ElementsMatch(t, append(inputsOf(schema.Resources["hop:index:"+addonKind]), "version", "dependsOn"),
		slices.Concat(shared, addonKeys, []string{"targetVersion"}))

	manual, err := os.ReadFile("../../../docs/stack-config.md")
	require.NoError(t, err)
	for _, key := range Keys() {
		assert.Contains(t, string(manual), "`"+key+"`")
	}
}
