package provider_test

import (
	"strings"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const talosState = "{targetVersion: v1.13.5, currentVersion: v1.13.5, clusterId: abc, nodes: {cp-1: v1.13.5}}"

func TestDiffGoesByStateWithoutACluster(t *testing.T) {
	update, add := p.PropertyDiff{Kind: p.Update, InputDiff: true}, p.PropertyDiff{Kind: p.Add, InputDiff: true}
	for inputs, want := range map[string]map[string]p.PropertyDiff{
		"{targetVersion: 1.13.5}":                             {},
		"{targetVersion: v1.13.5, planned: {cilium: 1.19.6}}": {},
		"{targetVersion: v1.13.5, planned: {cilium: '?'}}":    {},
		"{targetVersion: v1.14.9}":                            {"targetVersion": update},
		"{targetVersion: '?'}":                                {"targetVersion": update},
		"{targetVersion: 'secret:v1.13.5'}":                   {"targetVersion": update},
		"{targetVersion: v1.13.5, installVersion: v1.12.6}":   {"installVersion": add},
		"{targetVersion: v1.13.5, rollout: {drain: none}}":    {"rollout": add},
	} {
		diff, err := offline(t).Diff(p.DiffRequest{
			Urn: urn("TalosVersion"), State: values(t, talosState),
			OldInputs: values(t, "targetVersion: v1.13.5"), Inputs: checked(t, "TalosVersion", inputs),
		})
		require.NoError(t, err)
		assert.Equal(t, p.DiffResponse{HasChanges: len(want) > 0, DetailedDiff: want}, diff, inputs)
	}
}

func TestAnUnknownInputIsNotJudged(t *testing.T) {
	for _, inputs := range []string{
		"targetVersion: '?'",
		"{targetVersion: v1.13.5, planned: {cilium: '?'}}",
		"{targetVersion: v1.13.5, rollout: {skip: ['?']}}",
		"{targetVersion: v1.13.5, hooks: [{at: beforeHop, command: ['?']}]}",
	} {
		// Judging would need the cluster, and there is none.
		created, err := offline(t).Create(p.CreateRequest{Urn: urn("TalosVersion"), Properties: checked(t, "TalosVersion", inputs), DryRun: true})
		require.NoError(t, err, inputs)
		assert.True(t, created.Properties.Get("currentVersion").IsComputed(), inputs)
	}
}

func TestWithoutAClusterNothingIsSavedAndTheCauseIsToldOnce(t *testing.T) {
	server, inputs := offline(t), values(t, "targetVersion: v1.13.5")

	read, err := server.Read(p.ReadRequest{ID: "talos", Urn: urn("TalosVersion"), Inputs: inputs, Properties: values(t, talosState)})
	require.ErrorContains(t, err, "there is no file")
	assert.Nil(t, read.PartialState)

	updated, err := server.Update(p.UpdateRequest{Urn: urn("TalosVersion"), Inputs: inputs, OldInputs: inputs, State: values(t, talosState)})
	require.EqualError(t, err, `hop has no connection to the cluster, so state stays as it is; the message for "it" says why`)
	assert.Nil(t, updated.PartialState)

	assert.NoError(t, server.Delete(p.DeleteRequest{Urn: urn("TalosVersion"), Properties: values(t, talosState)}))
}

func TestSettings(t *testing.T) {
	checkSettings := func(settings string) (property.Map, []string) {
		resp, err := offline(t).CheckConfig(p.CheckRequest{Inputs: values(t, settings)})
		require.NoError(t, err)
		return resp.Inputs, reasons(t, resp)
	}

	t.Run("credentials are secret unasked, and lists are decoded", func(t *testing.T) {
		settings, problems := checkSettings(`{talosconfig: a, kubeconfig: b, backupRecipients: '["age1"]', version: 0.1.0}`)
		assert.Empty(t, problems)
		assert.True(t, settings.Equals(values(t, `{talosconfig: "secret:a", kubeconfig: "secret:b", backupRecipients: [age1], version: 0.1.0}`)))
	})

	t.Run("a misspelt one names the right one", func(t *testing.T) {
		_, problems := checkSettings("clusterID: a")
		assert.Equal(t, []string{`unknown key "clusterID"; did you mean "clusterId"?`}, problems)
	})

	t.Run("an encoded talosconfig is not taken for a path, and quoted", func(t *testing.T) {
		_, problems := checkSettings("talosconfig: " + strings.Repeat("Y29udGV4dDog", 100))
		assert.Equal(t, []string{"talosconfig: it is neither YAML nor a path; if it is base64, decode it first"}, problems)
	})

	t.Run("none replaces anything", func(t *testing.T) {
		diff, err := offline(t).DiffConfig(p.DiffRequest{
			OldInputs: values(t, `{talosconfig: "secret:a", clusterId: a, version: 0.1.0, __internal: {}}`),
			Inputs:    values(t, `{talosconfig: "secret:b", backupDir: b, version: 0.2.0}`),
		})
		require.NoError(t, err)
		assert.Equal(t, map[string]p.PropertyDiff{
			"talosconfig": {Kind: p.Update, InputDiff: true},
			"clusterId":   {Kind: p.Delete, InputDiff: true},
			"backupDir":   {Kind: p.Add, InputDiff: true},
		}, diff.DetailedDiff)
	})
}

func TestPlanRouteNeedsNoClusterForGivenVersions(t *testing.T) {
	plan := func(args string) (property.Map, error) {
		resp, err := offline(t).Invoke(p.InvokeRequest{Token: "hop:index:planRoute", Args: values(t, args)})
		return resp.Return, err
	}
	result, err := plan("{from: {talos: v1.12.12, kubernetes: v1.34.13}, to: {talos: ' 1.14.9'}}")
	require.NoError(t, err)
	var stops []string
	for _, hop := range result.Get("hops").AsArray().All {
		stops = append(stops, hop.AsMap().Get("component").AsString()+" "+hop.AsMap().Get("to").AsString())
	}
	assert.Equal(t, []string{"talos v1.13.14", "talos v1.14.9"}, stops)

	_, err = plan("{form: {talos: v1.12.12}}")
	assert.EqualError(t, err, `unknown key "form"; did you mean "from"?`)
}
