// Command program is the root Pulumi program: stack config in, ordered resources out.
//
// It hands values to the provider as they were written. The provider knows every input's shape, and names a mistake
// at any depth; typed SDK structs here would drop a misspelt key before it got there. Pulumi compiles this program
// for every preview, so it imports nothing of the provider.
package main

import (
	"fmt"
	"maps"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/constant"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/internal/stackconfig"
	"github.com/hop-cluster/hop/program/reinstall"
)

func main() {
	// pulumi.Run would end each refusal with "an unhandled error occurred", and bury the message that matters.
	told := false
	err := pulumi.RunErr(func(ctx *pulumi.Context) error {
		err := run(ctx)
		told = err != nil && ctx.Log.Error(err.Error(), nil) == nil
		return err
	})
	if err == nil {
		return
	}
	// The engine hangs up once a step has failed, and has then said why.
	if !told && status.Code(err) != codes.Unavailable {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(constant.ExitStatusLoggedError)
}

func run(ctx *pulumi.Context) error {
	config, doubts, err := readConfig(ctx, os.Getenv(pulumi.EnvConfig))
	if err != nil {
		return err
	}
	rule, err := config.reinstallRule()
	if err != nil {
		return err
	}
	if err := reinstall.Guard(ctx, rule); err != nil {
		return err
	}
	steps, warnings, err := config.steps()
	if err != nil {
		return err
	}
	for _, warning := range append(doubts, warnings...) {
		if err := ctx.Log.Warn(warning, nil); err != nil {
			return err
		}
	}
	return register(ctx, steps)
}

// adopted is what the program reads back from any of hop's resources.
type adopted struct {
	pulumi.CustomResourceState

	TargetVersion  pulumi.StringOutput    `pulumi:"targetVersion"`
	CurrentVersion pulumi.StringOutput    `pulumi:"currentVersion"`
	ClusterID      pulumi.StringOutput    `pulumi:"clusterId"`
	Emulated       pulumi.StringPtrOutput `pulumi:"emulatedVersion"`
}

// register chains the steps: each runs after the one before it, and is previewed against all versions before it.
func register(ctx *pulumi.Context, steps []step) error {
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
		if err := ctx.RegisterResource("hop:index:"+step.kind, step.name, inputs, resource, pulumi.DependsOn(before)); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}

		if before == nil {
			ctx.Export("clusterId", resource.ClusterID)
		}
		before = []pulumi.Resource{resource}
		if step.component != "" {
			planned[step.component] = resource.TargetVersion
		}
		if _, onTrial := step.inputs["trial"]; onTrial {
			ctx.Export("kubeEmulatedVersion", resource.Emulated)
		}
		if step.kind == addonKind {
			addonVersions[step.name] = resource.CurrentVersion
		} else if step.versionKey != "" {
			ctx.Export(step.versionKey, resource.CurrentVersion)
		}
	}
	if len(addonVersions) > 0 {
		ctx.Export("addonVersions", addonVersions)
	}
	return nil
}

func toInput(value any) pulumi.Input {
	switch value := value.(type) {
	case stackconfig.Secret:
		return pulumi.ToSecret(value.Value)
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
