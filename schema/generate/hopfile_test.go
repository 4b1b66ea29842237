package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestTheSchemaOfHopYAML(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile("../hop.schema.json")
	require.NoError(t, err)
	validate := func(text []byte) error {
		var value any
		require.NoError(t, yaml.Unmarshal(text, &value))
		return compiled.Validate(value)
	}
	for _, file := range []string{"shared.yaml", "dev/hop.yaml", "prod/hop.yaml"} {
		text, err := os.ReadFile(filepath.Join("../../examples/fleet", file))
		require.NoError(t, err)
		assert.NoError(t, validate(text), file)
	}
	assert.NoError(t, validate([]byte(`{machineConfigPatches: [a.yaml, {machine: {}}], ciliumValues: {a: null}, talosNodeOverrides: {cp-1: {schematic: {customization: {}}}}}`)))
	for _, wrong := range []string{
		"talosVerison: v1.13.5", "rollout: {order: workerFirst}", "rollout: {maxUnavailable: many}", "follows: {project: a}", "notify: [{fromEnvironment: A}]", "reinstall: {}",
	} {
		assert.Error(t, validate([]byte(wrong)), wrong)
	}
}
