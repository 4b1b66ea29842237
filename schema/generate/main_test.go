package main

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/provider"
)

func specOf(t *testing.T) schema.PackageSpec {
	t.Helper()
	spec, err := p.GetSchema(t.Context(), provider.Name, provider.Version, provider.New())
	require.NoError(t, err)
	return spec
}

func TestGeneratedFilesAreFresh(t *testing.T) {
	files, err := generate(t.Context())
	require.NoError(t, err)
	checkout := os.DirFS("../..")
	for name, want := range files {
		got, _ := fs.ReadFile(checkout, name)
		assert.True(t, string(want) == string(got), "%s is stale: run `make schema`", name)
	}
	require.NoError(t, fs.WalkDir(checkout, sdkDir, func(name string, entry fs.DirEntry, err error) error {
		if _, generated := files[name]; err == nil && !entry.IsDir() && !generated {
			t.Errorf("%s is left over: run `make schema`", name)
		}
		return err
	}))
}

func TestEverythingIsDescribed(t *testing.T) {
	spec := specOf(t)
	described := func(owner string, sets ...properties) {
		for _, set := range sets {
			for name, property := range set {
				assert.NotEmpty(t, property.Description, "%s.%s", owner, name)
				assert.False(t, property.ReplaceOnChanges, "%s.%s", owner, name)
			}
		}
	}
	described("provider", spec.Provider.InputProperties)
	for token, resource := range spec.Resources {
		assert.NotEmpty(t, resource.Description, token)
		described(token, resource.InputProperties, resource.Properties)
	}
	for token, function := range spec.Functions {
		assert.NotEmpty(t, function.Description, token)
		described(token, function.Inputs.Properties, resultOf(function).Properties)
	}
	for token, typ := range spec.Types {
		assert.True(t, typ.Description != "" || len(typ.Enum) > 0, token)
		described(token, typ.Properties)
		for _, value := range typ.Enum {
			assert.NotEmpty(t, value.Description, "%s.%s", token, value.Name)
		}
	}
}

func TestAnAddonOfAClusterTakesWhatAnAddonChartDoes(t *testing.T) {
	spec := specOf(t)
	typesOf := func(fields properties, but ...string) map[string]schema.TypeSpec {
		found := map[string]schema.TypeSpec{}
		for name, field := range fields {
			if !slices.Contains(but, name) {
				found[name] = field.TypeSpec
			}
		}
		return found
	}
	assert.Equal(t,
		typesOf(spec.Resources["hop:index:AddonChart"].InputProperties, "targetVersion", "planned", "rollout", "checks", "hooks", "waivers", "follows"),
		typesOf(spec.Types["hop:index:Addon"].Properties, "version", "dependsOn"))
}

func TestTheSchemaGeneratesSDKs(t *testing.T) {
	pkg, err := bind(specOf(t))
	require.NoError(t, err)

	typescript, err := nodejs.GeneratePackage(tool, pkg, nil, nil, false, nil)
	require.NoError(t, err)
	assert.Contains(t, string(typescript["talosVersion.ts"]), "export class TalosVersion")
	assert.Contains(t, string(typescript["provider.ts"]), `additionalSecretOutputs: ["backupStore", "heartbeat", "kubeconfig", "talosconfig"]`)

	py, err := python.GeneratePackage(tool, pkg, nil, nil)
	require.NoError(t, err)
	assert.Contains(t, string(py["pulumi_hop/talos_version.py"]), "class TalosVersion(")
	assert.Contains(t, string(py["pulumi_hop/_enums.py"]), `WORKERS_FIRST = "workersFirst"`)
}
