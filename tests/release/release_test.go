// Package release_test holds the schema and the Go API to those of the last release, which it takes from git history.
package release_test

import (
	"encoding/json"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/hop-cluster/hop/tests/lab/tools"
	"github.com/hop-cluster/hop/tests/lab/tools/toolstest"
)

func checkouts(t *testing.T) (released, now string) {
	now, err := tools.Root()
	require.NoError(t, err)
	return toolstest.Release(t, toolstest.LastRelease), now
}

func TestTheGoAPIHasOnlyGrown(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the last release")
	}
	released, now := checkouts(t)
	before, after := publicAPI(t, released), publicAPI(t, now)
	require.Len(t, before.Packages, 3)
	assert.Empty(t, incompatible(before, after))

	for i, whole := range after.Packages {
		broken := *after
		broken.Packages = slices.Clone(after.Packages)
		broken.Packages[i] = types.NewPackage(whole.Path(), whole.Name())
		assert.NotEmpty(t, incompatible(before, &broken), "%s has lost its declarations", whole.Path())
	}
}

func publicAPI(t *testing.T, dir string) *apidiff.Module {
	config := &packages.Config{Context: t.Context(), Dir: dir, Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, "./schema/go/hop", "./schema/go/hop/config", "./program/reinstall")
	require.NoError(t, err)
	var api []*types.Package
	for _, p := range loaded {
		require.Empty(t, p.Errors)
		api = append(api, p.Types)
	}
	return &apidiff.Module{Path: "github.com/hop-cluster/hop", Packages: api}
}

func incompatible(before, after *apidiff.Module) []apidiff.Change {
	return slices.DeleteFunc(apidiff.ModuleChanges(before, after).Changes, func(c apidiff.Change) bool { return c.Compatible })
}

func TestTheSchemaHasOnlyGrown(t *testing.T) {
	released, now := checkouts(t)
	assert.Empty(t, breaks(schemaIn(t, released), schemaIn(t, now)))

	broken := schemaIn(t, now)
	talos := broken.Resources["hop:index:TalosVersion"]
	delete(talos.InputProperties, "schematic")
	talos.InputProperties["installVersion"] = schema.PropertySpec{TypeSpec: schema.TypeSpec{Type: "number"}}
	talos.RequiredInputs = append(talos.RequiredInputs, "rollout")
	broken.Resources["hop:index:TalosVersion"] = talos
	broken.Types["hop:index:Guard"].Enum[0].Value = "renamed"
	delete(broken.Functions, "hop:index:getDrift")
	assert.Subset(t, breaks(schemaIn(t, released), broken), []string{
		"hop:index:TalosVersion inputs: schematic is gone", "hop:index:TalosVersion inputs: installVersion has changed",
		"hop:index:TalosVersion inputs: rollout is now required", "hop:index:Guard: reinstall is gone", "hop:index:getDrift inputs is gone",
	})
}

func schemaIn(t *testing.T, checkout string) (spec schema.PackageSpec) {
	text, err := os.ReadFile(filepath.Join(checkout, "schema", "schema.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &spec))
	return spec
}

// objects names every set of fields and of choices in a schema.
func objects(spec schema.PackageSpec) map[string]schema.ComplexTypeSpec {
	all := map[string]schema.ComplexTypeSpec{}
	add := func(name string, fields map[string]schema.PropertySpec, required []string) {
		all[name] = schema.ComplexTypeSpec{ObjectTypeSpec: schema.ObjectTypeSpec{Properties: fields, Required: required}}
	}
	add("config", spec.Config.Variables, spec.Config.Required)
	add("provider", spec.Provider.InputProperties, spec.Provider.RequiredInputs)
	for token, resource := range spec.Resources {
		add(token+" inputs", resource.InputProperties, resource.RequiredInputs)
		add(token+" outputs", resource.Properties, nil)
	}
	for token, function := range spec.Functions {
		add(token+" inputs", function.Inputs.Properties, function.Inputs.Required)
		add(token+" outputs", function.ReturnType.ObjectTypeSpec.Properties, nil)
	}
	for token, typ := range spec.Types {
		all[token] = typ
	}
	return all
}

func breaks(released, now schema.PackageSpec) (found []string) {
	kept := objects(now)
	for name, before := range objects(released) {
		after, there := kept[name]
		if !there {
			found = append(found, name+" is gone")
			continue
		}
		broke := func(what any, how string) { found = append(found, fmt.Sprintf("%s: %v %s", name, what, how)) }
		for field, was := range before.Properties {
			is, there := after.Properties[field]
			if was.Description = is.Description; !there {
				broke(field, "is gone")
			} else if !reflect.DeepEqual(was, is) {
				broke(field, "has changed")
			}
		}
		for _, field := range after.Required {
			if !slices.Contains(before.Required, field) {
				broke(field, "is now required")
			}
		}
		for _, choice := range before.Enum {
			if !slices.ContainsFunc(after.Enum, func(is schema.EnumValueSpec) bool { return is.Value == choice.Value }) {
				broke(choice.Value, "is gone")
			}
		}
	}
	return found
}
