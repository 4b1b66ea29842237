// Package wiring turns the keys of a stack's config into ordered resources, for the root program and the component
// Cluster alike.
//
// It hands values to the provider as they were written. The provider knows every input's shape, and names a mistake
// at any depth; typed SDK structs here would drop a misspelt key before it got there.
package wiring

import (
	"fmt"
	"maps"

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
	steps, warnings, err := c.steps()
	if err != nil {
		return nil, err
	}
	if err := warn(ctx, warnings); err != nil {
		return nil, err
	}
	outputs := pulumi.Map{}
	var before []pulumi.Resource
	planned, addonVersions := pulumi.StringMap{}, pulumi.StringMap{}
	for _, step := range steps {
		inputs := pulumi.Map{}
		for name, value := range step.inputs {
			inputs[name] = toInput(value)
		}
		if len(planned) > 0 {
			inputs["planned"] = maps.Clone(planned)
		}
		resource := &adopted{}
		if err := ctx.RegisterResource("hop:index:"+step.kind, prefix+step.name, inputs, resource, append(options, pulumi.DependsOn(before))...); err != nil {
			return nil, fmt.Errorf("%s: %w", step.name, err)
		}

		if before == nil {
			outputs["clusterId"] = resource.ClusterID
		}
		before = []pulumi.Resource{resource}
		if other, twice := planned[step.component]; twice {
			planned[step.component] = pulumi.All(other, resource.TargetVersion).ApplyT(lowerVersion).(pulumi.StringOutput)
		} else if step.component != "" {
			planned[step.component] = resource.TargetVersion
		}
		if _, onTrial := step.inputs["trial"]; onTrial {
			outputs["kubeEmulatedVersion"] = resource.Emulated
		}
		if step.kind == addonKind {
			addonVersions[step.name] = resource.CurrentVersion
		} else if step.versionKey != "" {
			outputs[step.versionKey] = resource.CurrentVersion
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
