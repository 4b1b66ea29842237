package provider_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/blang/semver"
	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/integration"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/provider"
)

// values reads YAML in which the string "?" is unknown, and a string that starts with "secret:" is a secret.
func values(t *testing.T, text string) property.Map {
	t.Helper()
	var plain map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(text), &plain))
	return resource.FromResourcePropertyMap(resource.NewPropertyMapFromMapRepl(plain, nil, func(v any) (resource.PropertyValue, bool) {
		text, _ := v.(string)
		if text == "?" {
			return resource.MakeComputed(resource.NewProperty("")), true
		}
		plain, isSecret := strings.CutPrefix(text, "secret:")
		return resource.MakeSecret(resource.NewProperty(plain)), isSecret
	}))
}

func urn(kind string) resource.URN {
	return resource.URN("urn:pulumi:test::test::hop:index:" + kind + "::it")
}

// offline is a provider whose talosconfig does not exist.
func offline(t *testing.T) integration.Server {
	t.Helper()
	server, err := integration.NewServer(t.Context(), provider.Name, semver.MustParse(provider.Version), integration.WithProvider(provider.New()))
	require.NoError(t, err)
	missing := property.New(filepath.Join(t.TempDir(), "talosconfig"))
	require.NoError(t, server.Configure(p.ConfigureRequest{Args: property.Map{}.Set("talosconfig", missing)}))
	return server
}

func check(t *testing.T, kind, inputs string) (property.Map, []string) {
	t.Helper()
	resp, err := offline(t).Check(p.CheckRequest{Urn: urn(kind), Inputs: values(t, inputs)})
	require.NoError(t, err)
	return resp.Inputs, reasons(t, resp)
}

func reasons(t *testing.T, resp p.CheckResponse) (all []string) {
	t.Helper()
	for _, failure := range resp.Failures {
		assert.Empty(t, failure.Property, "Pulumi would print the property's value")
		all = append(all, failure.Reason)
	}
	return all
}

func checked(t *testing.T, kind, inputs string) property.Map {
	t.Helper()
	result, problems := check(t, kind, inputs)
	require.Empty(t, problems)
	return result
}

func TestCheckSpellsEachInputInOneWay(t *testing.T) {
	for given, want := range map[string]string{
		`{targetVersion: " V1.13.5 ", installVersion: 1.12.6}`:                            "{targetVersion: v1.13.5, installVersion: v1.12.6}",
		`{targetVersion: 1.13.5, schematic: "", rollout: null}`:                           "{targetVersion: v1.13.5}",
		`{targetVersion: v1.13.5, rollout: {maxUnavailable: "2", drainKubelets: "true"}}`: "{targetVersion: v1.13.5, rollout: {maxUnavailable: 2, drainKubelets: true}}",
		`{targetVersion: v1.13.5, checks: [{name: a, nodeFile: {path: /a, equals: 0}}]}`:  `{targetVersion: v1.13.5, checks: [{name: a, nodeFile: {path: /a, equals: "0"}}]}`,
		`{targetVersion: v1.13.5, checks: [{name: a, nodeFile: {path: /a, equals: ""}}]}`: `{targetVersion: v1.13.5, checks: [{name: a, nodeFile: {path: /a, equals: ""}}]}`,
		`{targetVersion: v1.13.5, schematic: {customization: {extraKernelArgs: [a]}}}`:    `{targetVersion: v1.13.5, schematic: "customization:\n  extraKernelArgs:\n  - a\n"}`,
	} {
		assert.Equal(t, values(t, want), checked(t, "TalosVersion", given), given)
	}
}

func TestCheckNamesEachMistake(t *testing.T) {
	for given, want := range map[string]string{
		"targetVersion: 1.20":   `targetVersion: "1.2" is not a full version: write all three parts, such as 1.20.3 (YAML reads an unquoted 1.20 as 1.2)`,
		"targetVersion: latest": `targetVersion: "latest" is not a version: write major.minor.patch, such as 1.13.5`,
		"targetVersion: [1]":    "targetVersion: it must be a string, not a list",
		"{}":                    "targetVersion: it is required",
		"targetVerison: 1.13.5": `unknown key "targetVerison"; did you mean "targetVersion"?`,
	} {
		_, problems := check(t, "TalosVersion", given)
		assert.Equal(t, []string{want}, problems, given)
	}

	for given, want := range map[string]string{
		"rollout: {timeouts: {drian: 1m}}":                                             `rollout.timeouts: unknown key "drian"; did you mean "drain"?`,
		"rollout: {timeouts: {drain: 60}}":                                             `rollout.timeouts.drain: "60" is not a span of time: write a number above zero and its unit, such as 90s, 10m or 1h30m`,
		"rollout: {order: workerFirst}":                                                `rollout.order: unknown value "workerFirst"; did you mean "workersFirst"?`,
		"rollout: {maxUnavailable: 1.5}":                                               `rollout.maxUnavailable: it must be a whole number, not "1.5"`,
		"rollout: {maxUnavailable: 0}":                                                 "rollout.maxUnavailable: it must be at least 1, not 0",
		"rollout: {only: cp-1}":                                                        `rollout.only: it must be a list, not "cp-1"`,
		"rollout: {only: [null]}":                                                      "rollout.only[0]: it must be a string, not empty",
		"rollout: {deleteBehind: [pg]}":                                                `rollout.deleteBehind[0]: write the budget "pg" as namespace/name`,
		"nodeOverrides: {cp-1: {shematic: a}}":                                         `nodeOverrides["cp-1"]: unknown key "shematic"; did you mean "schematic"?`,
		"planned: {cilium: 1.19}":                                                      `planned.cilium: "1.19" is not a full version`,
		"planned: {Kubernetes: 1.36.2, loki: 6.0.0}":                                   `planned: unknown component "Kubernetes"; did you mean "kubernetes"?`,
		"waivers: [{guard: known-bad, component: talso, target: 1.14.0, reason: a}]":   `waivers[0].component: unknown component "talso"; did you mean "talos"?`,
		"schematic: nonsense":                                                          "schematic: ",
		"hooks: [{at: beforHop, command: [echo]}]":                                     `hooks[0].at: unknown value "beforHop"; did you mean "beforeHop"?`,
		"hooks: [{at: beforeHop, command: echo a}]":                                    `hooks[0].command: it must be a list, not "echo a"`,
		"hooks: [{at: beforeHop, command: []}]":                                        "hooks[0]: ",
		"checks: [{name: a, http: {uri: b}}]":                                          `checks[0].http: unknown key "uri"; did you mean "url"?`,
		"checks: [{name: a, object: {apiVersion: v1, kind: Pod, expression: '1 +'}}]":  `checks[0] "a": `,
		"waivers: [{guard: knownbad, component: talos, target: 1.14.0, reason: a}]":    `waivers[0].guard: unknown value "knownbad"; did you mean "known-bad"?`,
		`waivers: [{guard: known-bad, component: talos, target: 1.14.0, reason: " "}]`: "waivers[0]: the waiver of known-bad has no reason",
	} {
		_, problems := check(t, "TalosVersion", "targetVersion: v1.13.5\n"+given)
		if assert.Len(t, problems, 1, given) {
			assert.True(t, strings.HasPrefix(problems[0], want), "%s\ngave %s", given, problems[0])
		}
	}
}

func TestCheckNeverEchoesASecret(t *testing.T) {
	for _, given := range []string{
		"installVersion: secret:hunter2",
		"rollout: {drain: 'secret:hunter2'}",
		"rollout: {maxUnavailable: 'secret:hunter2'}",
		"rollout: {deleteBehind: ['secret:hunter2']}",
		"hooks: [{at: beforeHop, command: ['secret:hunter2']}]",
		"checks: [{name: a, http: {url: 'secret:://hunter2'}}]",
		"checks: secret:hunter2",
	} {
		_, problems := check(t, "TalosVersion", "targetVersion: v1.13.5\n"+given)
		require.NotEmpty(t, problems, given)
		assert.NotContains(t, strings.Join(problems, "\n"), "hunter2")
	}
}

func TestAnEditToANamedFileIsAChange(t *testing.T) {
	file := filepath.Join(t.TempDir(), "my values.yaml")
	for kind, inputs := range map[string]string{
		"CiliumChart":   "{targetVersion: 1.19.6, valuesFiles: ['" + file + "']}",
		"MachineConfig": "patches: ['" + file + "']",
	} {
		with := func(text string) property.Map {
			require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
			return checked(t, kind, inputs)
		}
		before := with("machine:\n  sysctls: {a: b}\n")
		assert.True(t, before.Get("filesDigest").Secret(), kind)
		assert.True(t, before.Equals(with("\ufeffmachine:\r\n  sysctls: {a: b}\r\n")), kind)
		assert.False(t, before.Equals(with("machine:\n  sysctls: {a: c}\n")), kind)

		require.NoError(t, os.Remove(file))
		_, problems := check(t, kind, inputs)
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0], "there is no file "+file)
	}
}

func TestCheckKeepsValuesAsTheyAre(t *testing.T) {
	const given = `{targetVersion: 1.19.6, values: {drop: null, empty: "", none: [], ipsec: {keys: [a, "secret:b"]}}}`
	inputs := checked(t, "CiliumChart", given)
	assert.True(t, values(t, given).Get("values").Equals(inputs.Get("values")))
	assert.Equal(t, values(t, `{a: ["values.ipsec.keys[1]"]}`).Get("a"), inputs.Get("__secrets"))
}

func TestMachineConfigsAreSecretUnasked(t *testing.T) {
	assert.True(t, checked(t, "MachineConfig", "patches: [{machine: {token: abc}}]").Get("patches").Secret())
}
