// Package wiring turns the keys of a stack's config into ordered resources, for the root program and the component
// Cluster alike.
//
// It hands values to the provider as they were written. The provider knows every input's shape, and names a mistake
// at any depth; typed SDK structs here would drop a misspelt key before it got there.
package wiring

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
)

// adopted is what is read back from any of hop's resources.
type adopted struct {
	pulumi.CustomResourceState

	TargetVersion  pulumi.StringOutput    `pulumi:"targetVersion"`
	CurrentVersion pulumi.StringOutput    `pulumi:"currentVersion"`
	ClusterID      pulumi.StringOutput    `pulumi:"clusterId"`
	Emulated       pulumi.StringPtrOutput `pulumi:"emulatedVersion"`
}

// Register chains the resources: each runs after the one before it, and is previewed against all versions before it.
// Their names begin with the prefix. It returns what they observe, by the names of the stack's outputs.
func (c Config) Register(ctx *pulumi.Context, prefix string, options ...pulumi.ResourceOption) (pulumi.Map, error) {
	steps, warnings, err := c.Steps()
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		if path := findNull("values", step.Inputs["values"]); path != "" && step.Inputs["values"] != nil {
			return nil, fmt.Errorf("%s: %s is null, which Pulumi would drop on the way; put it in a values file", step.Name, path)
		}
	}
	if err := warn(ctx, warnings); err != nil {
		return nil, err
	}
	outputs := pulumi.Map{}
	var before []pulumi.Resource
	planned, addonVersions := pulumi.StringMap{}, pulumi.StringMap{}
	for _, step := range steps {
		inputs := pulumi.Map{}
		for name, value := range step.Inputs {
			inputs[name] = toInput(value)
		}
		if len(planned) > 0 {
			inputs["planned"] = maps.Clone(planned)
		}
		resource := &adopted{}
		if err := ctx.RegisterResource("hop:index:"+step.Kind, prefix+step.Name, inputs, resource, append(options, pulumi.DependsOn(before))...); err != nil {
			return nil, fmt.Errorf("%s: %w", step.Name, err)
		}

		if before == nil {
			outputs["clusterId"] = resource.ClusterID
		}
		before = []pulumi.Resource{resource}
		if other, twice := planned[step.Component]; twice {
			planned[step.Component] = pulumi.All(other, resource.TargetVersion).ApplyT(lowerVersion).(pulumi.StringOutput)
		} else if step.Component != "" {
			planned[step.Component] = resource.TargetVersion
		}
		if _, onTrial := step.Inputs["trial"]; onTrial {
			outputs["kubeEmulatedVersion"] = resource.Emulated
		}
		if step.Kind == addonKind {
			addonVersions[step.Name] = resource.CurrentVersion
		} else if step.VersionKey() != "" {
			outputs[step.VersionKey()] = resource.CurrentVersion
		}
	}
	if len(addonVersions) > 0 {
		outputs["addonVersions"] = addonVersions
	}
	return outputs, nil
}

// lowerVersion is what counts of two releases of one chart, when a later hop is judged.
func lowerVersion(both []any) string {
	first, _ := version.Parse(both[0].(string))
	if second, _ := version.Parse(both[1].(string)); second.Less(first) {
		return both[1].(string)
	}
	return both[0].(string)
}

func warn(ctx *pulumi.Context, warnings []string) error {
	for _, warning := range warnings {
		if err := ctx.Log.Warn(warning, nil); err != nil {
			return err
		}
	}
	return nil
}

func toInput(value any) pulumi.Input {
	switch value := value.(type) {
	case stackconfig.Secret:
		return pulumi.ToSecret(value.Value)
	case Unknown:
		return pulumi.UnsafeUnknownOutput(nil)
	case map[string]any:
		entries := pulumi.Map{}
		for key, entry := range value {
			entries[key] = toInput(entry)
		}
		return entries
	case []any:
		items := make(pulumi.Array, len(value))
		for i, item := range value {
			items[i] = toInput(item)
		}
		return items
	}
	return pulumi.Any(value)
}

// findNull gives the path of a null. To Helm that removes a default, so losing it would change the release.
func findNull(path string, value any) string {
	switch value := value.(type) {
	case nil:
		return path
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if found := findNull(path+"."+key, value[key]); found != "" {
				return found
			}
		}
	case []any:
		for i, item := range value {
			if found := findNull(fmt.Sprintf("%s[%d]", path, i), item); found != "" {
				return found
			}
		}
	}
	return ""
}
