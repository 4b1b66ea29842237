package provider_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver"
	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/integration"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/provider"
	"github.com/hop-cluster/hop/tests/lab/labtest"
)

const planted = "planted-9f3"

// plantings gives, for each string inside a type, a value that has a secret there and the required fields around it.
func plantings(spec schema.PackageSpec, t schema.TypeSpec, path string) map[string]property.Value {
	all := map[string]property.Value{}
	named, isNamed := spec.Types[strings.TrimPrefix(t.Ref, "#/types/")]
	switch {
	case t.Type == "array":
		for path, v := range plantings(spec, *t.Items, path+"[0]") {
			all[path] = property.New([]property.Value{v})
		}
	case t.AdditionalProperties != nil:
		for path, v := range plantings(spec, *t.AdditionalProperties, path+".cp-1") {
			all[path] = property.New(map[string]property.Value{"cp-1": v})
		}
	case isNamed && named.Type == "object":
		for path, v := range plantingsIn(spec, named.Properties, named.Required, path+".") {
			all[path] = property.New(v)
		}
	case t.Type == "string" || t.Ref != "":
		all[path] = property.New(planted).WithSecret(true)
	}
	return all
}

func plantingsIn(spec schema.PackageSpec, fields map[string]schema.PropertySpec, required []string, path string) map[string]property.Map {
	around := map[string]property.Value{}
	for _, name := range required {
		around[name] = property.New("a")
		if enum := spec.Types[strings.TrimPrefix(fields[name].Ref, "#/types/")].Enum; len(enum) > 0 {
			around[name] = property.New(enum[0].Value.(string))
		} else if fields[name].Type == "array" {
			around[name] = property.New([]property.Value{property.New("true")})
		}
	}
	all := map[string]property.Map{}
	for name, field := range fields {
		for path, v := range plantings(spec, field.TypeSpec, path+name) {
			all[path] = property.NewMap(around).Set(name, v)
		}
	}
	return all
}

func TestASecretInAnyStringInputIsNeverQuoted(t *testing.T) {
	text, err := os.ReadFile("../schema/schema.json")
	require.NoError(t, err)
	var spec schema.PackageSpec
	require.NoError(t, json.Unmarshal(text, &spec))
	l := labtest.Start(t, "{talos: v1.13.5, kubernetes: v1.35.2, cilium: {version: 1.19.6}}")
	connect := func(settings property.Map) integration.Server {
		server, err := integration.NewServer(t.Context(), provider.Name, semver.MustParse(provider.Version), integration.WithProvider(provider.New()))
		require.NoError(t, err)
		require.NoError(t, server.Configure(p.ConfigureRequest{Args: settings.Set("talosconfig", property.New(l.Talosconfig))}))
		return server
	}
	// Nothing here may reach for a chart's default repository.
	charts := property.New(l.Charts)
	sound := map[string]property.Map{
		"TalosVersion":      values(t, "targetVersion: v1.13.11"),
		"KubernetesVersion": values(t, "targetVersion: v1.35.9"),
		"CiliumChart":       values(t, "targetVersion: 1.19.6").Set("repository", charts),
		"AddonChart":        values(t, "{targetVersion: 1.0.0, chart: a}").Set("repository", charts),
	}
	attempt := func(server integration.Server, kind string, inputs property.Map) string {
		checked, err := server.Check(p.CheckRequest{Urn: urn(kind), Inputs: inputs})
		if err == nil && len(checked.Failures) == 0 {
			_, err = server.Create(p.CreateRequest{Urn: urn(kind), Properties: checked.Inputs, DryRun: true})
		}
		return fmt.Sprint(checked.Failures, err)
	}

	server, masked := connect(property.Map{}), 0
	for token, resource := range spec.Resources {
		kind := strings.TrimPrefix(token, "hop:index:")
		all := plantingsIn(spec, resource.InputProperties, nil, "")
		for _, path := range slices.Sorted(maps.Keys(all)) {
			inputs := sound[kind]
			for key, v := range all[path].All {
				inputs = inputs.Set(key, v)
			}
			said := attempt(server, kind, inputs)
			assert.NotContains(t, said, planted, "%s %s", kind, path)
			masked += strings.Count(said, "[secret]")
		}
	}
	assert.Greater(t, masked, 50, "many of these messages would quote the value")

	for path, settings := range plantingsIn(spec, spec.Provider.InputProperties, nil, "") {
		// These two are secret unasked, and a message must be free to name their path.
		if path != "talosconfig" && path != "kubeconfig" {
			assert.NotContains(t, attempt(connect(settings), "TalosVersion", sound["TalosVersion"]), planted, path)
		}
	}
}
